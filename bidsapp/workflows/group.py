"""The group level: the subjects' measurements and the clinical tables in, cohort tables and a page out."""

import logging
from collections.abc import Sequence

from bidsapp.cohort.results import analyze_cohort
from bidsapp.cohort.scores import SCORE_COLUMNS, Score
from bidsapp.dataset.names import label_key
from bidsapp.derivatives.columns import write_described, write_records
from bidsapp.derivatives.description import write_dataset_files
from bidsapp.derivatives.layout import group_folder, group_report, sidecar
from bidsapp.derivatives.locks import exclusive
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.options import remember_options
from bidsapp.derivatives.reference import score_run
from bidsapp.errors import InputError
from bidsapp.labels import NO_SESSION
from bidsapp.measure.rows import BurdenRow, LesionRow, QualityRow
from bidsapp.report.methods import counted
from bidsapp.response.assess import Assessment
from bidsapp.settings import Settings
from bidsapp.tables.covariates import cohort_facts
from bidsapp.workflows.cohort import write_cohort
from bidsapp.workflows.context import open_context
from bidsapp.workflows.gather import Gathered, gather

logger = logging.getLogger(__name__)


def run_group(settings: Settings) -> int:
    """Returns the number of subjects and sessions whose outputs or clinical tables could not be used."""
    out, folder = settings.output_dir, group_folder(settings.output_dir)
    with exclusive(out, "group"), open_context(settings) as context:
        gathered = gather(context)
        if not gathered.assessments:
            raise InputError(f"{out}: no participant outputs that can be used; run the participant level first")
        write_dataset_files(settings.bids_dir, out)

        subjects = [assessment.patient.participant_id for assessment in gathered.assessments]
        rows = {subject: [row] if (row := context.clinical.facts(subject)) else [] for subject in subjects}
        facts = cohort_facts(rows, settings.cohort)
        notes = list(facts.notes)
        if not settings.participant_label:
            notes += _stray_marks(context.marks, gathered)
        if lapsed := sum(context.marks.lapsed(row.participant_id, row.session_id) for row in gathered.measured.burden):
            notes.append(f"new masks replace the accepted ones in {counted(lapsed, 'session')}; review those again")
        scores = _score_against_reference(settings, gathered.assessments)
        results = analyze_cohort(gathered.assessments, facts, settings.cohort.landmark_days, gathered.excluded, scores)

        measured = gathered.measured
        measured.quality.sort(key=lambda row: -(row.doubt or 0))
        write_records(folder / "burden.tsv", measured.burden, BurdenRow)
        write_records(folder / "lesions.tsv", measured.lesions, LesionRow)
        write_records(folder / "qc.tsv", measured.quality, QualityRow)
        write_cohort(out, results, gathered.responses, notes, measured, context.marks)
    remember_options(settings, "group")
    logger.info("%d subjects and %d sessions: wrote %s", len(subjects), len(measured.burden), group_report(out))
    return gathered.failures


def _stray_marks(marks: Marks, gathered: Gathered) -> list[str]:
    """A mistyped rejection, or one of a renamed session, would otherwise leave its scan in, unnoticed."""
    known = {(row.participant_id, row.session_id) for row in gathered.measured.burden}
    known |= {(row.participant_id, row.session_id or NO_SESSION) for row in gathered.excluded}
    marked = {key for key, mark in marks.by_session.items() if mark.review}
    stray = sorted(marked - {(label_key(subject), label_key(session)) for subject, session in known})
    return [
        f"a review mark names subject {subject}, session {session}, which does not exist" for subject, session in stray
    ]


def _score_against_reference(settings: Settings, assessments: Sequence[Assessment]) -> list[Score]:
    path = group_folder(settings.output_dir) / "reference.tsv"
    if settings.reference is None:
        path.unlink(missing_ok=True)
        sidecar(path).unlink(missing_ok=True)
        return []
    patients = [assessment.patient for assessment in assessments]
    counted = {
        (patient.participant_id, visit.session_id)
        for patient in patients
        for visit in patient.visits
        if visit.scan.enhancing_ml is not None or visit.scan.nonenhancing_ml is not None
    }
    subjects = [patient.participant_id for patient in patients]
    scores, _ = score_run(settings.output_dir, settings.reference, subjects, settings.mask_labels)
    scores = [row for row in scores if (row["participant_id"], row["session_id"]) in counted]
    write_described(path, scores, SCORE_COLUMNS)
    return scores
