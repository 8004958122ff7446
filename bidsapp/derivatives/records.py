"""What a run remembers of each exam and each subject. staleness.py judges them."""

from dataclasses import dataclass, field
from typing import Any

from bidsapp import __version__
from bidsapp.derivatives.layout import FORMAT_VERSION, ExamFiles, SubjectFiles, sidecar
from bidsapp.errors import InputError
from bidsapp.files import read_json, write_json
from bidsapp.inference.tissues import unknown_tissues
from bidsapp.labels import LABELS, Origin, Phase

SuppliedFrom = dict[str, str]  # as the mask's sidecar gives it: the file's name and hash, and its labels


@dataclass(frozen=True, kw_only=True)
class ExamInputs:
    """All that an exam's outputs are made from, but for a person's edits."""

    version: str = __version__
    phase: Phase | None = None
    reference: str = ""
    sources: dict[str, str] = field(default_factory=dict)  # by sequence, relative to the input data set
    source_hashes: dict[str, str] = field(default_factory=dict)
    offered: dict[str, SuppliedFrom] = field(default_factory=dict)  # by mask: what --derivatives holds
    digests: dict[str, str] = field(default_factory=dict)  # of the models, by mask
    input_notes: list[str] = field(default_factory=list)
    input_warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ExamRecord(ExamInputs):
    """A failure keeps the rest of the record: it still tells who drew the masks on disk, and on which image."""

    error: str | None = None
    failed_on_inputs: bool = False  # so only the participant level, which has them all, can try again
    key: str = ""  # changes with the images; the studies' results hang on it
    source_stats: dict[str, list[int]] = field(default_factory=dict)  # size and time, which spare hashing an image
    to_reference: dict[str, list[list[float]]] = field(default_factory=dict)  # of the sequences that were used
    origins: dict[str, Origin] = field(default_factory=dict)  # by mask
    drawn_on: str = ""  # the hash of the reference image that the masks were drawn on
    mask_hashes: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)  # by mask, if a model drew it
    supplied_from: dict[str, SuppliedFrom] = field(default_factory=dict)  # by mask, also once it is edited
    mask_notes: dict[str, list[str]] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)  # the tissues that the tumor mask cannot show, and why
    unknown_as_drawn: dict[str, str] = field(default_factory=dict)  # the same before any edit
    outdated: bool = False  # the network should draw the tumor again, but could not
    device: str | None = None
    space_code: int = 1
    slice_mm: float | None = None
    quality: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    @property
    def has_t1c_and_tumor(self) -> bool:
        return not self.error and self.reference == "t1c" and "tumor" in self.origins


@dataclass(frozen=True)
class SubjectRecord:
    key: str = ""  # a hash of all that the tables and the page were made from
    output_spaces: list[str] = field(default_factory=list)
    # By session and target: a hash of the two images, the matrix, the motion and the sharpness.
    alignments: dict[str, dict[str, Any]] = field(default_factory=dict)
    checked: str = ""  # a hash of the options and input files with which the participant level last succeeded
    format_version: int = FORMAT_VERSION


def read_record(files: ExamFiles) -> ExamRecord | None:
    """None if there is none that can be trusted; the exam is then done again."""
    try:
        fields = read_json(files.record)
        if fields.get("format_version", 1) == 1:
            fields = _from_format_1(fields, files)
        fields["phase"] = Phase(fields["phase"]) if fields.get("phase") else None
        fields["origins"] = {kind: Origin(origin) for kind, origin in fields.get("origins", {}).items()}
        return ExamRecord(**fields)
    except (KeyError, TypeError, ValueError):
        return None


def write_record(files: ExamFiles, record: ExamRecord) -> None:
    write_json(files.record, vars(record))


def read_subject_record(files: SubjectFiles) -> SubjectRecord:
    try:
        fields = read_json(files.record)
        if fields.get("format_version") == 1:
            return SubjectRecord(output_spaces=fields.get("output_spaces", []))
        return SubjectRecord(**fields)
    except (InputError, TypeError):
        return SubjectRecord()


def write_subject_record(files: SubjectFiles, record: SubjectRecord) -> None:
    write_json(files.record, vars(record))


def _from_format_1(old: dict[str, Any], files: ExamFiles) -> dict[str, Any]:
    """Format 1 kept the hash of the reference image alone, and told warnings from notes by their wording."""
    fields = {name: value for name, value in old.items() if name != "flair_usable"}
    if old.get("error"):
        return fields | {"failed_on_inputs": True}
    models, notes = old["models"], old["notes"]
    fields["digests"] = {kind: model["Digest"] for kind, model in models.items()}
    fields["warnings"] = [note for note in notes if "disagree" in note]
    fields["notes"] = [note for note in notes if "disagree" not in note]
    fields["input_notes"] = [note for note in notes if ": chose " in note]
    if not any("has changed since" in note for note in notes) and old.get("drawn_on"):
        fields["source_hashes"] = {old["reference"]: old["drawn_on"]}
    fields["supplied_from"] = {kind: found for kind in old["origins"] if (found := _supplied_from_sidecar(files, kind))}
    if old["origins"].get("tumor") == Origin.MODEL:
        model = models.get("tumor", {"Labels": LABELS, "Sequences": old["to_reference"]})
        seen = set(old["to_reference"]) & set(model["Sequences"]) - (set() if old["flair_usable"] else {"flair"})
        fields["unknown"] = fields["unknown_as_drawn"] = unknown_tissues(model["Labels"], seen | {"t1c"})
    return fields


def _supplied_from_sidecar(files: ExamFiles, kind: str) -> SuppliedFrom:
    path = sidecar(files.mask(kind))
    fields = read_json(path) if path.exists() else {}
    return {name: fields[name] for name in ("SuppliedFile", "SuppliedSHA256") if name in fields}
