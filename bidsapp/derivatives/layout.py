"""The names of the files in the output folder, and the data set's own files."""

import glob
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from bidsapp import __version__
from bidsapp.dataset.clinical import NO_SESSION
from bidsapp.errors import InputError
from bidsapp.files import PARTIAL_SUFFIX, read_json, write_file, write_json
from bidsapp.labels import LABEL_COLORS, LABEL_TITLES, LABELS
from bidsapp.tables.read import write_table

FORMAT_VERSION = 1
DATASET_FILES = ("dataset_description.json", ".bidsignore", "dseg.tsv", "dseg.json")
MASKS = {"brain": "desc-brain_mask", "tumor": "desc-tumor_dseg"}
SPACE_NAMES = {"t1": "T1w", "t1c": "T1c", "t2": "T2w", "flair": "FLAIR"}
# Only what BIDS has no name for, so that the validator still sees every image.
IGNORED = (
    "*.html",
    "logs",
    "group",
    "figures",
    "*_xfm.*",
    "*_measures.*",
    "*_record.json",
    "review*",
    "*_parameter.*",
    "*.dcm",
    "bids",
)


@dataclass(frozen=True)
class ExamFiles:
    root: Path
    subject: str
    session_id: str

    def file(self, ending: str) -> Path:
        parts = [self.subject] if self.session_id == NO_SESSION else [self.subject, self.session_id]
        return self.root.joinpath(*parts, "anat", "_".join([*parts, ending]))

    def mask(self, kind: str, space: str | None = None) -> Path:
        return self.file(f"{f'space-{space}_' if space else ''}{MASKS[kind]}.nii.gz")

    def transform(self, source: str, target: str) -> Path:
        source, target = (SPACE_NAMES.get(name, name.replace("-", "")) for name in (source, target))
        return self.file(f"from-{source}_to-{target}_mode-image_xfm.txt")

    @property
    def record(self) -> Path:
        return self.file("desc-exam_record.json")

    @property
    def panels(self) -> Path:
        return self.file("desc-panels_record.json")

    @property
    def preview(self) -> Path:
        return self.file("desc-preview_T1w.nii.gz")


@dataclass(frozen=True)
class SubjectFiles:
    root: Path
    subject: str

    def exam(self, session_id: str) -> ExamFiles:
        return ExamFiles(self.root, self.subject, session_id)

    def table(self, name: str) -> Path:
        return self.folder / f"{self.subject}_desc-{name}_measures.tsv"

    @property
    def folder(self) -> Path:
        return self.root / self.subject

    @property
    def record(self) -> Path:
        return self.folder / f"{self.subject}_desc-subject_record.json"

    @property
    def report(self) -> Path:
        return self.root / f"{self.subject}.html"


@contextmanager
def exclusive(root: Path, name: str) -> Iterator[None]:
    """One job at a time writes a subject's files, the `group`'s or the `dataset`'s own.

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


def sidecar(path: Path) -> Path:
    return path.with_name(Path(path.name.removesuffix(".gz")).stem + ".json")


def group_folder(root: Path) -> Path:
    return root / "group"


def group_report(root: Path) -> Path:
    return root / "group.html"


def review_tables(root: Path) -> list[Path]:
    """Oldest first, so that a later mark wins."""
    paths = [path for path in root.glob("review*") if path.suffix in (".tsv", ".csv", ".xlsx")]
    return sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path.name))


def check_output_folder(bids_root: Path, root: Path) -> None:
    bids_root, root = bids_root.resolve(), root.resolve()
    if root.is_relative_to(bids_root) and not root.is_relative_to(bids_root / "derivatives"):
        raise InputError(f"{root}: the output folder may lie inside the input data set only under derivatives/")
    path = root / "dataset_description.json"
    if path.exists():
        description = read_json(path)
        if not any(maker.get("Name") == "gliometry" for maker in description.get("GeneratedBy", [])):
            raise InputError(f"{root} holds a data set that gliometry did not write; choose another output folder")
        if description.get("FormatVersion", 0) > FORMAT_VERSION:
            raise InputError(f"{root} was written by a newer gliometry; upgrade to open it")


def write_dataset_files(bids_root: Path, root: Path) -> None:
    raw = Path(os.path.relpath(bids_root.resolve(), root.resolve())).as_posix()
    description = {
        "Name": "gliometry: glioma masks and measurements",
        "BIDSVersion": "1.10.1",
        "DatasetType": "derivative",
        "FormatVersion": FORMAT_VERSION,
        "GeneratedBy": [{"Name": "gliometry", "Version": __version__}],
        "DatasetLinks": {"raw": raw},
        "SourceDatasets": [{"URL": "bids:raw:"}],
    }
    rows = [
        {"index": value, "name": name, "color": LABEL_COLORS[value], "description": LABEL_TITLES[value]}
        for name, value in LABELS.items()
    ]
    described, ignored, labels, columns = (root / name for name in DATASET_FILES)
    with exclusive(root, "dataset"):
        write_json(described, description)
        write_file(ignored, "\n".join(IGNORED) + "\n")
        write_table(labels, rows, list(rows[0]))
        write_json(columns, {"description": {"Description": "What the label marks."}})
