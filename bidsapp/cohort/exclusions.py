"""Who is left out of which analysis, and why. Every patient is in a curve, or here."""

from collections.abc import Iterator, Sequence

from bidsapp.cohort.facts import CohortFacts
from bidsapp.cohort.patients import PatientRow
from bidsapp.cohort.rows import ExcludedRow
from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import overall_survival, timing_fault

NO_CALL = "no dated scan with a call from day zero on"


def left_out_sessions(assessment: Assessment) -> Iterator[ExcludedRow]:
    patient, unplaced = assessment.patient, assessment.course.surgeries.unplaced
    for visit, row in zip(patient.visits, assessment.rows):
        if not patient.can_be_assessed(visit):
            analysis = "imaging response" if row.rano_volume else "all"
            reason = visit.scan.absence if visit.scan.nonenhancing_ml is None else row.rano_volume_reason
            yield ExcludedRow(patient.participant_id, visit.session_id, analysis, reason)
        elif visit.session_id in unplaced:
            yield ExcludedRow(patient.participant_id, visit.session_id, "response", unplaced[visit.session_id])


def left_out_patients(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], facts: CohortFacts, landmark_days: float
) -> Iterator[ExcludedRow]:
    covariates, ungrouped = facts.covariates, {name: set(one.index[one.isna()]) for name, one in facts.groups.items()}
    lacking = dict(zip(covariates.index, (covariates.columns[row] for row in covariates.isna().to_numpy(bool))))
    any_class = any(row.resection_extent for row in patients)
    for assessment, row in zip(assessments, patients):
        reasons = dict(_reasons(assessment, row, landmark_days))
        if len(missing := lacking.get(row.participant_id, [])):
            reasons["Cox models"] = f"{', '.join(missing)} missing"
        for name in (name for name, patients in ungrouped.items() if row.participant_id in patients):
            reasons[f"analyses by {name}"] = f"{name} missing"
        if any_class and row.resection_class is None:
            reasons["survival by resection class"] = row.resection_reason or ""
        yield from (ExcludedRow(row.participant_id, None, analysis, reason) for analysis, reason in reasons.items())


def _reasons(assessment: Assessment, row: PatientRow, landmark_days: float) -> Iterator[tuple[str, str]]:
    fault = timing_fault(assessment.patient)
    if not (row.diameters.best_response or row.volume.best_response):
        yield "best response", "no follow-up scan could be assessed"
    if row.os_days is None or row.os_event is None:
        yield "overall survival", overall_survival(assessment.patient).contradiction or "os_days or os_event is missing"
    if row.diameters.pfs_days is None:
        no_diameters = "no diameters" if row.volume.pfs_days is not None else NO_CALL
        yield "progression-free survival", fault or no_diameters
    if row.volume.pfs_days is None:
        yield "progression-free survival by volume", fault or NO_CALL
    if row.os_days is not None and row.os_event is not None:
        if row.os_days <= landmark_days:
            yield "landmark", "follow-up ended by the landmark"
        elif not row.worst_rano_volume and not row.worst_btrads:
            yield "landmark", fault or "no call by the landmark"
