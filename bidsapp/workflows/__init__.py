"""The recipes that join the other packages: one for each command."""
