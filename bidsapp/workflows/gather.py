"""Collect the subjects' measurements for the group level, once whatever is stale has been made again."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from bidsapp.cohort.exclusions import left_out_sessions
from bidsapp.cohort.rows import ExcludedRow
from bidsapp.dataset.names import find_sessions, find_subjects, folders, imaged_sessions, label_key
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.measures import Measurements, read_measurements, shown_rows, with_scans
from bidsapp.derivatives.records import read_subject_record
from bidsapp.derivatives.staleness import Freshness, has_tables_alone, require_same_masks, subject_freshness
from bidsapp.errors import InputError
from bidsapp.labels import NO_SESSION
from bidsapp.measure.rows import BurdenRow, Status
from bidsapp.progress import track
from bidsapp.response.assess import Assessment, assess
from bidsapp.response.records import Patient
from bidsapp.response.rows import ResponseRow
from bidsapp.workflows.context import Context
from bidsapp.workflows.scheduling import exams_at_once, for_each_subject

logger = logging.getLogger(__name__)


@dataclass
class Gathered:
    assessments: list[Assessment] = field(default_factory=list)
    responses: list[ResponseRow] = field(default_factory=list)
    measured: Measurements = field(default_factory=lambda: Measurements([], [], []))
    excluded: list[ExcludedRow] = field(default_factory=list)
    failures: int = 0


def gather(context: Context) -> Gathered:
    settings, gathered = context.settings, Gathered()
    subjects = set(find_subjects(settings.bids_dir, settings.participant_label))
    if not settings.participant_label:
        subjects |= set(folders(settings.output_dir, "sub-"))

    patients, reasons, stale = {}, {}, []
    for subject in track(sorted(subjects), len(subjects), "Checking"):
        files = SubjectFiles(settings.output_dir, subject)
        if not (settings.bids_dir / subject).is_dir():
            reasons[subject] = "no longer in the input data set"
        elif not files.folder.is_dir():
            reasons[subject] = "not processed"
        else:
            try:
                patient = patients[subject] = context.clinical.patient(subject)
                freshness = subject_freshness(files, patient, context.marks, settings)
            except InputError as error:
                freshness = Freshness.STALE  # updating it meets the same fault, and takes its old tables away
                if has_tables_alone(files):
                    logger.error("%s is left out: %s", subject, error)
                    reasons[subject], gathered.failures = context.shareable(str(error)), gathered.failures + 1
                    continue
            if freshness == Freshness.NOT_PROCESSED:
                reasons[subject] = "not processed"
            elif freshness == Freshness.STALE:
                stale.append(subject)
    reasons |= _update(stale, context, gathered)

    for subject in sorted(subjects):
        try:
            if subject not in reasons:
                _add_subject(gathered, SubjectFiles(settings.output_dir, subject), patients[subject], context)
        except InputError as error:
            logger.error("%s is left out: %s", subject, error)
            reasons[subject], gathered.failures = context.shareable(str(error)), gathered.failures + 1
        if subject in reasons:
            sessions = find_sessions(settings.bids_dir, subject)
            gathered.excluded += [ExcludedRow(subject, name, "all", reasons[subject]) for name in sessions]
    if not settings.participant_label:
        imaged = set(map(label_key, subjects))
        listed = [
            rows[0].cells["participant_id"] for key, rows in context.clinical.participants.items() if key not in imaged
        ]
        gathered.excluded += [
            ExcludedRow(name, None, "all", "in participants.tsv, but has no folder") for name in listed
        ]
    return gathered


def _update(stale: Sequence[str], context: Context, gathered: Gathered) -> dict[str, str]:
    """Returns the reason for each subject that has no tables after it."""
    if not stale:
        return {}
    # Slow to import, and seldom needed.
    from bidsapp.workflows.subject import Updated, update_subject

    def one_subject(subject: str, pool: Executor) -> Updated:
        return update_subject(SubjectFiles(context.settings.output_dir, subject), context, pool)

    logger.info("%d subjects have new masks, facts or marks, so their tables and pages are made again", len(stale))
    results = for_each_subject(stale, one_subject, exams_at_once(context.settings.nprocs, "cpu"))
    gathered.failures += sum(result.failures for result in results)
    return {subject: result.error for subject, result in zip(stale, results) if result.error}


def _add_subject(gathered: Gathered, files: SubjectFiles, patient: Patient, context: Context) -> None:
    """Days, targets and calls come from today's clinical tables and marks, also for tables that came without masks."""
    stored, visits = read_measurements(files), {visit.session_id: visit for visit in patient.visits}
    imaged = imaged_sessions(context.settings.bids_dir, files.subject)
    present = [name for name in visits if name in imaged or imaged == [NO_SESSION]]
    rows = {row.session_id: row for row in stored.burden}
    burden = [rows[name] for name in present if name in rows]
    if not read_subject_record(files).key:
        require_same_masks(files, burden)
    rejected = context.marks.rejections(files.subject, (row.session_id for row in burden))
    measured = Measurements(burden, [row for row in stored.lesions if row.session_id in present], stored.quality)
    assessment = assess(with_scans(patient, measured, rejected), context.settings.criteria)

    gathered.assessments.append(assessment)
    gathered.responses += shown_rows(assessment, measured)
    gathered.excluded += left_out_sessions(assessment)
    for row in burden:
        name = row.session_id
        if name in rejected:
            row = BurdenRow(files.subject, name, status=Status.REJECTED, reason=rejected[name])
        row.day, row.day_zero = visits[name].day, patient.day_zero
        gathered.measured.burden.append(row)
    gathered.measured.lesions.extend(row for row in measured.lesions if row.session_id not in rejected)
    for quality in measured.quality:
        if quality.session_id in present:
            mark = context.marks.of(files.subject, quality.session_id)
            quality.review, quality.review_note = mark.review, mark.note
            gathered.measured.quality.append(quality)
