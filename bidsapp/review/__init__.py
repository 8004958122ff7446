"""The local server of `gliometry review`."""
