"""Arguments in, one frozen settings object out. Imports nothing heavy, so that --help is instant."""
