"""Faults that the user can put right."""


class InputError(ValueError):
    """Bad input. The message names the file and the cause, and is shown without a traceback."""
