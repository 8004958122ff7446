"""Jobs that share an output folder take turns."""

import glob
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bidsapp.derivatives.layout import DATASET_FILES
from bidsapp.files import PARTIAL_SUFFIX


@contextmanager
def exclusive(root: Path, name: str) -> Iterator[None]:
    """One job at a time writes a subject's files, or those of the `group`, the `review` or the `dataset`.

    The system frees the lock of a job that is killed, and the next holder removes what it left half written.
    """
    lock = FileLock(root / "logs" / "locks" / f"{name}.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logging.getLogger(__name__).info("%s: waiting for another job that is working on it", name)
        lock.acquire()
    try:
        owned = DATASET_FILES if name == "dataset" else [f"{name}.html"]
        leftovers = [path for file in owned for path in root.glob(f".{glob.escape(file)}.*{PARTIAL_SUFFIX}")]
        for path in [*leftovers, *(root / name).rglob(f".*{PARTIAL_SUFFIX}")]:
            path.unlink()
        yield
    finally:
        lock.release()
