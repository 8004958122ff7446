"""What a run remembers of each exam, so that a rerun can skip it."""

from dataclasses import asdict, dataclass, field
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp import __version__
from bidsapp.derivatives.layout import FORMAT_VERSION, MASKS, ExamFiles, SubjectFiles, sidecar
from bidsapp.errors import InputError
from bidsapp.files import read_json, sha256, write_file, write_json
from bidsapp.imaging.transforms import itk_text
from bidsapp.labels import SEQUENCES


@dataclass(frozen=True)
class ExamRecord:
    error: str | None = None
    key: str = ""  # a hash of all that the exam was made from
    phase: str | None = None
    reference: str = ""
    sources: dict[str, str] = field(default_factory=dict)  # by sequence, relative to the input data set
    to_reference: dict[str, list[list[float]]] = field(default_factory=dict)  # of the sequences that were used
    origins: dict[str, str] = field(default_factory=dict)  # by mask: model, supplied or edited
    drawn_on: str = ""  # the hash of the reference image that the masks were drawn on
    mask_hashes: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)  # by mask, if a model drew it
    device: str | None = None
    space_code: int = 1
    slice_mm: float | None = None
    flair_usable: bool = False
    quality: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    version: str = __version__
    format_version: int = FORMAT_VERSION


def read_record(files: ExamFiles) -> ExamRecord | None:
    """None if there is none that can be trusted; the exam is then done again."""
    try:
        return ExamRecord(**read_json(files.record))
    except (InputError, TypeError):
        return None


def usable_record(files: ExamFiles) -> ExamRecord | None:
    """The record of a failed exam, or of one that still has all its files."""
    record = read_record(files)
    if record is None or record.error:
        return record
    masks = [files.mask(kind) for kind in record.origins]
    transforms = [files.transform(name, record.reference) for name in record.to_reference if name != record.reference]
    needed = [files.preview, files.panels, *masks, *map(sidecar, masks), *transforms]
    return record if all(path.exists() for path in needed) else None


def forget_exam(files: ExamFiles) -> None:
    """Remove the record, and what would go stale with new masks. An exam killed after this is done again."""
    files.record.unlink(missing_ok=True)
    stale = [files.transform(*pair) for pair in permutations(SEQUENCES, 2)]
    for kind in MASKS:
        for path in files.record.parent.glob(files.mask(kind, "*").name):
            stale += [path, sidecar(path)]
    for path in stale:
        path.unlink(missing_ok=True)


def write_record(files: ExamFiles, record: ExamRecord) -> None:
    write_json(files.record, asdict(record))


def read_subject_record(files: SubjectFiles) -> dict[str, Any]:
    """What a finished subject was made from, or its `error`; empty if there is no record to trust."""
    try:
        return read_json(files.record)
    except InputError:
        return {}


def write_subject_record(files: SubjectFiles, **fields: Any) -> None:
    write_json(files.record, fields | {"format_version": FORMAT_VERSION})


def mask_hashes(files: ExamFiles) -> dict[str, str]:
    return {kind: sha256(files.mask(kind)) for kind in MASKS if files.mask(kind).exists()}


def write_transforms(files: ExamFiles, source: str, target: str, source_to_target: np.ndarray) -> None:
    write_file(files.transform(source, target), itk_text(source_to_target))
    write_file(files.transform(target, source), itk_text(np.linalg.inv(source_to_target)))


def write_sidecar(path: Path, description: str, sources: list[str], **fields: Any) -> None:
    """The JSON file beside a derivative. `sources` are BIDS URIs."""
    made_by = {"SoftwareName": "gliometry", "SoftwareVersion": __version__, "FormatVersion": FORMAT_VERSION}
    write_json(sidecar(path), {"Description": description, "Sources": sources, **fields, **made_by})


def own_uri(files: ExamFiles, path: Path) -> str:
    return f"bids::{path.relative_to(files.root).as_posix()}"


def write_exam_sidecars(files: ExamFiles, record: ExamRecord, supplied: dict[str, list[Path]]) -> None:
    reference = f"bids:raw:{record.sources[record.reference]}"
    used = [f"bids:raw:{record.sources[name]}" for name in record.to_reference]
    kinds = {
        "brain": ("Brain mask.", [reference], {"Type": "Brain"}),
        "tumor": ("Tumor labels; dseg.tsv names them.", used, {}),
    }
    for kind, origin in record.origins.items():
        description, sources, fields = kinds[kind]
        if supplied[kind]:
            fields |= {"SuppliedFile": supplied[kind][0].name, "SuppliedSHA256": sha256(supplied[kind][0])}
        made_by = {"Model": record.models[kind], "Device": record.device} if kind in record.models else {}
        write_sidecar(
            files.mask(kind), description, sources, SpatialReference=reference, Origin=origin, **fields, **made_by
        )
    description = "The brain at 1.5 mm and 8 bits, for reports and for aligning sessions."
    write_sidecar(files.preview, description, [reference], SkullStripped=True)
