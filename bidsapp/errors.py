"""Faults, and how they reach the user."""

import errno
import importlib.util
import logging
import re
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the file and the cause, and is shown without a traceback."""


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InputError(f"this needs {', '.join(missing)}: in gliometry's source folder, run pip install '.[{extra}]'")


def report_failure(name: str, error: Exception) -> str:
    """Log a failure, with its traceback only if it is this program's own fault, and return its cause.

    A full disk would fail all that follows, so it is raised again and ends the run.
    """
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error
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


def shareable(text: str, folders: Mapping[str, Path] | None = None) -> str:
    """A message without what only the log may hold: where the files lie, and cells that may be dates.

    Each of the `folders` gives way to its name. Of any other absolute path, the file's name is left.
    """
    spellings = {str(path): name for name, given in (folders or {}).items() for path in (given, given.resolve())}
    for spelling in sorted(spellings.keys() - {"."}, key=len, reverse=True):
        ending = r"(?![\w-])" if "/" in spelling else r"(?=[/:])"
        text = re.sub(rf"(?<![\w/.-]){re.escape(spelling)}{ending}", spellings[spelling].replace("\\", ""), text)
    text = re.sub(r"(?<![^\s'\"(])/(?:[^/\s:]+/)+", "", text)
    return re.sub(r" is ('[^']*'|\"[^\"]*\"),", _without_date, text)


def _without_date(cell: re.Match[str]) -> str:
    return " has a value that the log shows," if sum(map(str.isdigit, cell[1])) >= 4 else cell[0]
