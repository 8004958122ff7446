"""One subject: saved masks in, measurement rows out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from nibabel.affines import apply_affine

from bidsapp.derivatives.layout import ExamFiles, SubjectFiles
from bidsapp.derivatives.masks import read_saved, stray_masks
from bidsapp.derivatives.measures import Measurements
from bidsapp.derivatives.records import ExamRecord
from bidsapp.files import fingerprint
from bidsapp.imaging.image import Image, cropped, volume_ml
from bidsapp.inference.tissues import NO_CONTRAST
from bidsapp.labels import Origin
from bidsapp.measure.burden import measure_tumor
from bidsapp.measure.lesions import Finding
from bidsapp.measure.location import locate
from bidsapp.measure.quality import QualityMeasures, doubts
from bidsapp.measure.rows import BurdenRow, LesionRow, QualityRow, Status, lesion_row
from bidsapp.measure.tracking import track_lesions
from bidsapp.response.records import Patient, Visit
from bidsapp.workflows.sessions import Placement

FAILED_DOUBT = 100.0
OUTDATED = "the tumor mask was drawn before its brain mask or time point changed: run the participant level again"


@dataclass(frozen=True)
class MeasuredExam:
    burden: BurdenRow
    findings: list[Finding]
    tumor: Image | None = None  # cropped


def measure_subject(
    files: SubjectFiles,
    patient: Patient,
    records: Mapping[str, ExamRecord],
    placement: Placement,
    rejected: Collection[str],
) -> tuple[Measurements, dict[str, Image]]:
    """The rows, and each session's tumor mask."""
    exams = {
        visit.session_id: _measure_exam(
            files.exam(visit.session_id), visit, patient, records[visit.session_id], placement
        )
        for visit in patient.visits
        if visit.session_id in records
    }
    lesions = _follow_lesions(files.subject, exams, placement, rejected)
    quality = [_quality_row(files.exam(name), exam.burden, records[name], placement) for name, exam in exams.items()]
    tumors = {name: exam.tumor for name, exam in exams.items() if exam.tumor}
    return Measurements([exam.burden for exam in exams.values()], lesions, quality), tumors


def _measure_exam(
    files: ExamFiles, visit: Visit, patient: Patient, record: ExamRecord, placement: Placement
) -> MeasuredExam:
    row = BurdenRow(
        files.subject, files.session_id, visit.day, Status.FAILED, reason=record.error, day_zero=patient.day_zero
    )
    if record.error:
        return MeasuredExam(row, [])
    row.status, row.reason = Status.BRAIN_ONLY, NO_CONTRAST
    row.brain_ml = round(volume_ml(read_saved(files.mask("brain"), "brain").image), 4)
    row.sequences, row.slice_mm, row.phase = " ".join(record.to_reference), record.slice_mm, record.phase
    row.masks_sha256 = fingerprint(record.mask_hashes)
    if "tumor" not in record.origins:
        return MeasuredExam(row, [])

    tumor = cropped(read_saved(files.mask("tumor"), "tumor").image)
    found = measure_tumor(tumor, record.unknown)
    row.status, row.reason = Status.OK, "; ".join(dict.fromkeys(record.unknown.values())) or None
    row.volumes, row.spd_mm2, row.flair = found.volumes, found.spd_mm2, found.flair
    row.mask_origin, row.lesions_tracked = record.origins["tumor"], not placement.to_first[files.session_id].failed
    if model := record.models.get("tumor"):
        row.model, row.postop_validated = f"{model['Name']} {model['Digest'][:8]}", model["ValidatedAfterSurgery"]
        row.sequences = " ".join(name for name in record.to_reference if name in model["Sequences"])
    return MeasuredExam(row, found.lesions, tumor.with_data(tumor.data.copy()))


def _follow_lesions(
    subject: str, exams: Mapping[str, MeasuredExam], placement: Placement, rejected: Collection[str]
) -> list[LesionRow]:
    points_mm = {
        name: [apply_affine(placement.to_first[name].moving_to_fixed, finding.points_mm) for finding in exam.findings]
        for name, exam in exams.items()
        if exam.burden.spd_mm2 is not None
    }
    left_out = {name for name in points_mm if name in rejected or not exams[name].burden.lesions_tracked}
    rows = []
    for name, tracks in track_lesions(points_mm, left_out).items():
        for finding, track in zip(exams[name].findings, tracks):
            rows.append(row := lesion_row(subject, name, finding, track))
            if placement.template:
                row.side, row.lobe = locate(finding.points_mm, placement.to_template[name], placement.template.atlas)
    return rows


def _quality_row(files: ExamFiles, burden: BurdenRow, record: ExamRecord, placement: Placement) -> QualityRow:
    row = QualityRow(files.subject, files.session_id, burden.status)
    if record.error:
        return replace(row, doubt=FAILED_DOUBT, warnings=record.error)
    measures = replace(QualityMeasures(**record.quality), brain_ml=burden.brain_ml)
    if files.session_id != placement.first:
        measures = replace(measures, session_registration=round(placement.to_first[files.session_id].sharpness, 4))
    if burden.mask_origin != Origin.MODEL:
        measures = replace(measures, uncertainty=None)

    warnings = [
        *record.warnings,
        *(f"{name} lies beside the masks, but is not measured" for name in stray_masks(files)),
    ]
    if record.outdated:
        warnings.append(OUTDATED)
    if burden.mask_origin == Origin.MODEL and record.phase is None and (burden.volumes.cavity_ml or 0) >= 1:
        warnings.append("a cavity was found, but it is not known whether there was surgery: give a timepoint")
    found = doubts(measures) + [(1.0, warning) for warning in warnings]
    row.doubt = round(min(max(found)[0], FAILED_DOUBT - 1), 2)
    row.warnings = "; ".join(warning for doubt, warning in found if doubt >= 1) or None
    row.notes, row.measures = "; ".join(record.notes) or None, measures
    return row
