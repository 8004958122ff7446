"""The one place that decides whether a stored result still holds. Both levels, `submit` and the studies ask here."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from bidsapp import __version__
from bidsapp.dataset.names import find_sessions, imaged_sessions, listing
from bidsapp.derivatives.layout import SUBJECT_TABLES, ExamFiles, SubjectFiles, sidecar
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.masks import mask_hashes, stray_masks
from bidsapp.derivatives.records import ExamInputs, ExamRecord, SubjectRecord, read_record, read_subject_record
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, sha256
from bidsapp.labels import Phase
from bidsapp.measure.rows import BurdenRow
from bidsapp.response.records import Patient
from bidsapp.response.surgeries import find_surgeries
from bidsapp.settings import Criteria, Settings

INPUT_FIELDS = [field.name for field in fields(ExamInputs)]


@dataclass(frozen=True)
class Reusable:
    """What an earlier run's work is still good for, so long as the brain mask stays as it is."""

    brain: bool = False  # as the network drew it
    alignment: bool = False
    tumor: bool = False  # as the network drew it


class Freshness(Enum):
    NOT_PROCESSED = auto()
    STALE = auto()
    CURRENT = auto()


# An exam


def file_stat(path: Path) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def recorded_inputs(record: ExamRecord, bids_root: Path, phase: Phase | None) -> ExamInputs:
    """The same images, masks and models as before, as they are today. An image that is gone is taken on trust."""
    hashes = dict(record.source_hashes)
    for name in hashes:
        path = bids_root / record.sources[name]
        if path.exists() and file_stat(path) != record.source_stats.get(name):
            hashes[name] = sha256(path)
    inputs = ExamInputs(**{name: getattr(record, name) for name in INPUT_FIELDS})
    return replace(inputs, phase=phase, source_hashes=hashes)


def exam_is_current(files: ExamFiles, record: ExamRecord, inputs: ExamInputs) -> bool:
    if record.error or any(getattr(record, name) != getattr(inputs, name) for name in INPUT_FIELDS):
        return False
    needed = [files.preview, files.panels, *(sidecar(files.mask(kind)) for kind in record.origins)]
    needed += [files.transform(name, record.reference) for name in record.to_reference if name != record.reference]
    return {path.name for path in needed} <= set(listing(files.record.parent)) and masks_are_current(files, record)


def masks_are_current(files: ExamFiles, record: ExamRecord) -> bool:
    return record.mask_hashes == mask_hashes(files)


def same_images(record: ExamRecord, inputs: ExamInputs) -> bool:
    """Format 1 kept the hash of the reference alone."""
    known = record.source_hashes.items() <= inputs.source_hashes.items()
    return known and (record.reference, record.sources.keys()) == (inputs.reference, inputs.sources.keys())


def reusable(record: ExamRecord, inputs: ExamInputs, hashes: Mapping[str, str]) -> Reusable:
    """`hashes` are those of the masks on disk."""
    if record.version != inputs.version or not record.to_reference or not same_images(record, inputs):
        return Reusable()

    def as_drawn(kind: str) -> bool:
        same_model = kind in record.models and record.models[kind]["Digest"] == inputs.digests.get(kind)
        return same_model and kind in hashes and hashes[kind] == record.mask_hashes.get(kind)

    return Reusable(as_drawn("brain"), True, as_drawn("tumor") and record.phase == inputs.phase and not record.outdated)


def study_state(exam: ExamFiles, record: ExamRecord, outputs: Sequence[Path], format_version: int) -> str:
    """A study's result holds while this hash does: of the exam's images, its masks, and the study's own files."""
    return fingerprint(format_version, record.key, mask_hashes(exam), {path.name: sha256(path) for path in outputs})


# A subject


def subject_freshness(files: SubjectFiles, patient: Patient, marks: Marks, settings: Settings) -> Freshness:
    """Given the images, masks and models that it was made from."""
    if has_tables_alone(files):
        return Freshness.CURRENT
    if (records := current_records(files, patient, settings.bids_dir)) is None:
        return Freshness.STALE
    if not records:
        return Freshness.NOT_PROCESSED
    stored = read_subject_record(files)
    key = subject_key(files, patient, records, marks, settings.criteria, stored.output_spaces)
    return Freshness.CURRENT if subject_is_current(files, stored, key) else Freshness.STALE


def has_tables_alone(files: SubjectFiles) -> bool:
    """Measurement tables that were copied without their images cannot be made again, and stand as they are."""
    if not files.table("burden").exists():
        return False
    exams = [files.exam(name) for name in find_sessions(files.root, files.subject)]
    if any(exam.preview.exists() for exam in exams):
        return False
    records = [read_record(exam) for exam in exams]
    return not all(record and record.error for record in records)


def require_same_masks(files: SubjectFiles, burden: Sequence[BurdenRow]) -> None:
    for row in burden:
        hashes = mask_hashes(files.exam(row.session_id)) if row.masks_sha256 else {}
        if hashes and fingerprint(hashes) != row.masks_sha256:
            raise InputError(
                f"the masks of {row.session_id} are not those in its tables; run the participant level again"
            )


def current_records(files: SubjectFiles, patient: Patient, bids_root: Path) -> dict[str, ExamRecord] | None:
    """The records of the processed sessions, if none of them needs any work without new inputs."""
    phases, records = find_surgeries(patient).phases, {}
    for name in imaged_sessions(bids_root, files.subject):
        exam = files.exam(name)
        if (record := read_record(exam)) is None:
            continue
        records[name] = record
        if record.error and record.failed_on_inputs:
            continue
        if stray_masks(exam) or not exam_is_current(exam, record, recorded_inputs(record, bids_root, phases.get(name))):
            return None
    return records


def subject_key(
    files: SubjectFiles,
    patient: Patient,
    records: Mapping[str, ExamRecord],
    marks: Marks,
    criteria: Criteria,
    output_spaces: Sequence[str],
) -> str:
    """A hash of all that a subject's tables and page are made from."""
    exams: dict[str, Any] = {}
    for name, record in records.items():
        exam = files.exam(name)
        studies = [one for one in listing(exam.record.parent) if one.endswith("_record.json")]
        own = (exam.record.name, exam.panels.name)
        results = {one: sha256(exam.record.with_name(one)) for one in studies if one not in own}
        exams[name] = vars(record) | {"source_stats": None}, marks.of(files.subject, name), results, stray_masks(exam)
    return fingerprint(__version__, repr(patient), repr(criteria), list(output_spaces), exams)


def subject_is_current(files: SubjectFiles, record: SubjectRecord, key: str) -> bool:
    return record.key == key and all(path.exists() for path in (files.report, *map(files.table, SUBJECT_TABLES)))


def options_key(settings: Settings, model_manifests: Mapping[str, Path]) -> str:
    """A hash of the options that decide a subject's masks and studies."""

    def place(path: Path) -> str:
        return os.path.relpath(path.resolve(), settings.output_dir.resolve())

    roots = (settings.bids_dir, *settings.derivatives, *settings.parameter_maps)
    # What a subject's files inherit; the clinical tables are in its own key.
    shared = [
        (place(path), file_stat(path))
        for root in roots
        for path in map(root.joinpath, listing(root))
        if path.suffix in (".json", ".tsv", ".csv", ".xlsx", ".bval", ".bvec") and path.stem != "participants"
        if path.exists()
    ]
    return fingerprint(
        __version__,
        {task: sha256(path) for task, path in model_manifests.items()},
        [list(map(place, paths)) for paths in (settings.derivatives, settings.parameter_maps)],
        settings.bids_filter_file and sha256(settings.bids_filter_file),
        (settings.session_label, settings.mask_labels, settings.hotspots, shared),
    )


def checked_key(settings: Settings, options: str, subject: str) -> str:
    """That hash, with the sizes and times of the subject's input files: a login node must not hash a cohort."""
    stats = []
    for root in (settings.bids_dir, *settings.derivatives, *settings.parameter_maps):
        paths = sorted(path for path in (root / subject).rglob("*") if path.is_file())
        stats.append([(path.relative_to(root).as_posix(), file_stat(path)) for path in paths])
    return fingerprint(options, stats)
