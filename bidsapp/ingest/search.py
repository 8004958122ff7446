"""Find every scan under a folder."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from bidsapp.errors import InputError
from bidsapp.ingest.dicom import Damaged, Instance, group_instances, read_instance, read_series, sources_of
from bidsapp.ingest.file_names import EXTENSION
from bidsapp.ingest.loose import file_series, loose_series
from bidsapp.ingest.records import Kind, Series, Verdict
from bidsapp.progress import track

logger = logging.getLogger(__name__)

FILES_FOR_A_POOL = 3000  # below this, starting the workers takes longer than the work
UNOPENED = {
    (".zip", ".tar", ".tgz", ".tar.gz", ".7z", ".rar", ".iso", ".dcm.gz"): "an archive; unpack it",
    (".hdr", ".mgz", ".mnc", ".par"): "an image format that is not read; save it as NIfTI",
}


def find_series(root: Path, pattern: str | None, nprocs: int) -> list[Series]:
    paths = list(walk(root))
    images = [path for path in paths if EXTENSION.search(path.name)]
    others = [path for path in paths if not EXTENSION.search(path.name)]
    logger.info("reading the headers of %d files", len(paths))
    found = loose_series(root, images, pattern) + dicom_series(root, others, nprocs)
    for endings, reason in UNOPENED.items():
        unopened = [path for path in others if path.name.lower().endswith(endings)]
        found += [file_series(root, path, Verdict(Kind.UNSURE, reason)) for path in unopened]
    if not images and not any(series.dicom for series in found):
        hint = f"; {found[0].source}: {found[0].verdict.reason}" if found and found[0].verdict else ""
        raise InputError(f"{root}: no DICOM, NIfTI, NRRD or MHA image among its {len(paths)} files{hint}")
    return found


def dicom_series(root: Path, paths: list[Path], nprocs: int) -> list[Series]:
    with _mapper(nprocs if len(paths) > FILES_FOR_A_POOL else 1) as run:
        read = list(track(run(read_instance, paths), len(paths), "Reading headers"))
        if others := read.count(None):
            logger.info("%d files are no images", others)
        groups = group_instances([one for one in read if isinstance(one, Instance)])
        found = list(track(run(read_series, zip(sources_of(root, groups), groups)), len(groups), "Reading series"))
    for path, cause in (one for one in read if isinstance(one, Damaged)):
        found.append(replace(file_series(root, path, Verdict(Kind.UNSURE, f"cannot be read: {cause}")), damaged=True))
    return found


@contextmanager
def _mapper(nprocs: int) -> Iterator[Callable[..., Iterable[Any]]]:
    if nprocs == 1:
        yield map
        return
    # Ctrl-C is the main process's to handle.
    with multiprocessing.get_context("spawn").Pool(nprocs, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield lambda function, items: pool.imap(function, items, chunksize=64)


def walk(root: Path) -> Iterator[Path]:
    """Links to folders are followed, each folder once. Hidden files are the operating system's."""

    def stop(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed: {error.strerror}")

    seen = set()
    for folder, folders, names in os.walk(root, onerror=stop, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() or not path.exists())
