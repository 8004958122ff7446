"""The names of the files in the output folder, and whether a folder may be one."""

from dataclasses import dataclass
from pathlib import Path

from bidsapp.dataset.names import MASK_ENDINGS, anat_file, session_title
from bidsapp.errors import InputError
from bidsapp.files import read_json

FORMAT_VERSION = 2
DATASET_FILES = ("dataset_description.json", ".bidsignore", "dseg.tsv", "dseg.json")
MASKS = tuple(MASK_ENDINGS)
SUBJECT_TABLES = ("burden", "lesions", "response", "qc")
SPACE_NAMES = {"t1": "T1w", "t1c": "T1c", "t2": "T2w", "flair": "FLAIR"}


@dataclass(frozen=True)
class ExamFiles:
    root: Path
    subject: str
    session_id: str

    def file(self, ending: str) -> Path:
        return anat_file(self.root, self.subject, self.session_id, ending)

    def mask(self, kind: str, space: str | None = None) -> Path:
        prefix = f"space-{space}_" if space else ""
        return self.file(f"{prefix}{MASK_ENDINGS[kind]}.nii.gz")

    def transform(self, source: str, target: str) -> Path:
        source, target = (SPACE_NAMES.get(name, name.replace("-", "")) for name in (source, target))
        return self.file(f"from-{source}_to-{target}_mode-image_xfm.txt")

    @property
    def title(self) -> str:
        return session_title(self.subject, self.session_id)

    @property
    def record(self) -> Path:
        return self.file("desc-exam_record.json")

    @property
    def panels(self) -> Path:
        return self.file("desc-panels_record.json")

    @property
    def preview(self) -> Path:
        return self.file("desc-preview_T1w.nii.gz")

    @property
    def flair_preview(self) -> Path:
        return self.file("desc-preview_FLAIR.nii.gz")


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


def sidecar(path: Path) -> Path:
    return path.with_name(Path(path.name.removesuffix(".gz")).stem + ".json")


def group_folder(root: Path) -> Path:
    return root / "group"


def group_report(root: Path) -> Path:
    return root / "group.html"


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
