"""Faults, and how they reach the user."""

import importlib.util
import logging
from concurrent.futures import BrokenExecutor


class InputError(ValueError):
    """Bad input. The message names the file and the cause, and is shown without a traceback."""


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InputError(f"this needs {', '.join(missing)}: in gliometry's source folder, run pip install '.[{extra}]'")


def report_failure(name: str, error: Exception) -> str:
    """Log a failure, with its traceback only if it is this program's own fault, and return its cause."""
    own_fault = False
    if isinstance(error, BrokenExecutor):
        cause = "a worker process died, perhaps for lack of memory; run again"
    elif isinstance(error, MemoryError):
        cause = "out of memory"
    elif isinstance(error, InputError | OSError):
        cause = str(error)
    else:
        cause, own_fault = f"internal error: {error!r}", True
    logging.getLogger(__name__).error("%s failed: %s", name, cause, exc_info=error if own_fault else None)
    return cause
