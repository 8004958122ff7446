"""The data set's folder: where it may lie, and its own files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bidsapp import __version__
from bidsapp.errors import InputError
from bidsapp.files import PARTIAL_SUFFIX, write_file, write_json
from bidsapp.ingest.receipts import FOLDER

DESCRIPTION = "dataset_description.json"
GENERATED_BY = [{"Name": "gliometry import", "Version": __version__}]
README = """Glioma MRI, imported with `gliometry import`.

Names, record numbers and dates were left out, and each patient's `day` counts from one day of their own.
Faces were not removed from the images.
"""
IGNORED = "perf\n"  # BIDS has no name for DSC perfusion


def check_places(source: Path, root: Path, plan: Path) -> None:
    if not source.is_dir():
        cause = "it is a file; give a folder, and unpack an archive first" if source.exists() else "no such folder"
        raise InputError(f"{source}: {cause}")
    if (source / FOLDER).is_dir():
        raise InputError(f"{source} is an imported data set; the order is: gliometry import SOURCE BIDS_DIR")
    for path in (root, plan):
        if path.is_relative_to(source):
            raise InputError(f"{path} lies inside {source}, which is never written to; choose a place outside it")
    if plan.is_relative_to(root):
        raise InputError(f"{plan}: the plan names the patients, so it must lie outside {root}")
    occupied = root.is_file() or any(path.name != "code" for path in root.glob("[!.]*"))
    if occupied and not (root / FOLDER).is_dir():
        raise InputError(f"{root} holds files that `import` did not write; choose a new or empty folder")


@contextmanager
def only_writer(root: Path) -> Iterator[None]:
    try:
        with FileLock(root / FOLDER / ".lock", timeout=0):
            for leftover in list(root.rglob(f".*{PARTIAL_SUFFIX}")):
                if leftover.relative_to(root).parts[0] != "derivatives" or "imported" in leftover.parts:
                    leftover.unlink()
            yield
    except Timeout:
        raise InputError(f"{root}: another import is writing to it; wait for that to end") from None


def mark_unfinished(root: Path) -> None:
    """Without its description, nothing takes half an import for a data set."""
    if (root / DESCRIPTION).exists():
        (root / DESCRIPTION).replace(root / FOLDER / DESCRIPTION)


def mark_finished(root: Path) -> None:
    """Files that are there already stay as they are: a person may have added to them."""
    if not any(root.glob("README*")):
        write_file(root / "README", README)
    if not (root / ".bidsignore").exists():
        write_file(root / ".bidsignore", IGNORED)
    if (root / FOLDER / DESCRIPTION).exists():
        (root / FOLDER / DESCRIPTION).replace(root / DESCRIPTION)
    elif not (root / DESCRIPTION).exists():
        description = {"Name": "Glioma MRI", "BIDSVersion": "1.10.1", "DatasetType": "raw", "GeneratedBy": GENERATED_BY}
        write_json(root / DESCRIPTION, description)
