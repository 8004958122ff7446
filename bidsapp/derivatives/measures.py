"""A subject's measurement tables, and the scans that the response rules see in them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bidsapp.derivatives.columns import write_records
from bidsapp.derivatives.layout import SUBJECT_TABLES, SubjectFiles, sidecar
from bidsapp.labels import Origin
from bidsapp.measure.rows import BurdenRow, LesionRow, QualityRow
from bidsapp.response.assess import Assessment
from bidsapp.response.records import Lesion, Patient, Scan
from bidsapp.response.rows import ResponseRow
from bidsapp.tables.records import read_records

NOT_PROCESSED = "not processed, or has no anat folder"
NO_T1 = "without a pre-contrast T1, the model cannot tell early post-operative blood from tumor"
NOT_VALIDATED = (
    "the tumor model is not validated on real post-operative scans: check the mask, "
    "or load or train a model that is (--models; see docs/models.md and docs/training.md)"
)

Overlaps = dict[tuple[str, int], dict[str, tuple[int, ...]]]  # by session and lesion id


@dataclass(frozen=True)
class Measurements:
    burden: list[BurdenRow]
    lesions: list[LesionRow]
    quality: list[QualityRow]


def read_measurements(files: SubjectFiles) -> Measurements:
    lesions, quality = files.table("lesions"), files.table("qc")
    return Measurements(
        read_records(files.table("burden"), BurdenRow, participant_id=files.subject),
        read_records(lesions, LesionRow, participant_id=files.subject) if lesions.exists() else [],
        read_records(quality, QualityRow, participant_id=files.subject) if quality.exists() else [],
    )


def write_subject_tables(files: SubjectFiles, measured: Measurements, assessment: Assessment) -> None:
    omit = ("participant_id", "review", "review_note")
    write_records(files.table("qc"), measured.quality, QualityRow, omit)
    write_records(files.table("response"), shown_rows(assessment, measured), ResponseRow, omit)
    write_records(files.table("lesions"), measured.lesions, LesionRow, omit)
    write_records(files.table("burden"), measured.burden, BurdenRow, omit)


def remove_subject_outputs(files: SubjectFiles) -> None:
    """The tables and the page, which can be made again from the masks."""
    for path in map(files.table, SUBJECT_TABLES):
        path.unlink(missing_ok=True)
        sidecar(path).unlink(missing_ok=True)
    files.report.unlink(missing_ok=True)


def shown_rows(assessment: Assessment, measured: Measurements) -> list[ResponseRow]:
    """The sessions with images, and any other visit that has a call."""
    imaged = {row.session_id for row in measured.burden}
    return [row for row in assessment.rows if row.session_id in imaged or row.rano_volume or row.resection_class]


def with_scans(patient: Patient, measured: Measurements, rejected: Mapping[str, str]) -> Patient:
    """`rejected` gives the reason for each session whose scan must not count."""
    rows = {row.session_id: row for row in measured.burden if row.session_id not in rejected}
    overlaps, lesions = _overlaps(measured.lesions), defaultdict(list)
    for row in measured.lesions:
        own = overlaps[row.session_id, row.lesion_id]
        lesions[row.session_id].append(
            Lesion(row.lesion_id, row.volume_ml, row.long_mm, row.short_mm, row.measurable, own)
        )
    visits = []
    for visit in patient.visits:
        name = visit.session_id
        scan = _scan(rows[name], lesions[name]) if name in rows else Scan(absence=rejected.get(name, NOT_PROCESSED))
        visits.append(replace(visit, scan=scan))

    notes = list(patient.notes)
    skipped = [visit.session_id for visit in visits if not patient.can_be_assessed(visit)]
    if 0 < len(skipped) < len(visits):
        notes.append(f"assessed without {', '.join(skipped)}")
    untracked = [name for name, row in rows.items() if row.lesions_tracked is False]
    notes += [f"{name} could not be aligned, so its lesions are not followed" for name in untracked]
    return replace(patient, visits=tuple(visits), notes=tuple(notes))


def _overlaps(lesions: Sequence[LesionRow]) -> Overlaps:
    """Both ways, so that they hold in whatever order the sessions turn out to be."""
    pairs = []
    for index, row in enumerate(lesions):
        if row.overlaps:
            items = [item.rpartition(":") for item in row.overlaps.split() if ":" in item]
            others = [(session, int(number)) for session, _, number in items]
        else:  # a table made elsewhere may link lesions by their ids alone
            others = [
                (other.session_id, other.lesion_id) for other in lesions[:index] if other.lesion_id == row.lesion_id
            ]
        pairs += [((row.session_id, row.lesion_id), other) for other in others]
    overlaps: Overlaps = defaultdict(dict)
    for pair in pairs:
        for own, (session, number) in (pair, pair[::-1]):
            overlaps[own][session] = (*overlaps[own].get(session, ()), number)
    return overlaps


def _scan(row: BurdenRow, lesions: Sequence[Lesion]) -> Scan:
    volumes, sequences = row.volumes, (row.sequences or "").split()
    by_model = row.mask_origin == Origin.MODEL
    protocol = {"sequences": row.sequences, "slice spacing": None, "mask": row.model or row.mask_origin}
    if row.slice_mm:
        protocol["slice spacing"] = f"{max(round(row.slice_mm), 1)} mm"
    without_contrast = volumes.enhancing_ml is None
    followed = not without_contrast and row.lesions_tracked is not False and bool(lesions or not row.spd_mm2)
    return Scan(
        volumes.enhancing_ml,
        volumes.whole_ml if without_contrast else volumes.nonenhancing_ml,
        row.spd_mm2,
        tuple(lesions) if followed else None,
        absence=row.reason if without_contrast and row.reason else Scan.absence,
        without_contrast=without_contrast,
        protocol={name: str(value) for name, value in protocol.items() if value},
        residual_blocker=NO_T1 if by_model and "t1" not in sequences else None,
        caveat=NOT_VALIDATED if by_model and not row.postop_validated else None,
    )
