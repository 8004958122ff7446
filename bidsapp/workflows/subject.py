"""One subject on disk: bring the tables and the page up to date. Both levels do it here, so they cannot differ."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, replace

from bidsapp.dataset.names import imaged_sessions
from bidsapp.derivatives.layout import ExamFiles, SubjectFiles
from bidsapp.derivatives.locks import exclusive
from bidsapp.derivatives.masks import orphans, persons_masks
from bidsapp.derivatives.measures import remove_subject_outputs, with_scans, write_subject_tables
from bidsapp.derivatives.records import (
    ExamRecord,
    SubjectRecord,
    read_record,
    read_subject_record,
    write_record,
    write_subject_record,
)
from bidsapp.derivatives.staleness import subject_is_current, subject_key
from bidsapp.errors import report_failure
from bidsapp.files import write_file
from bidsapp.labels import Phase
from bidsapp.report.subject_page import SubjectResults, subject_page
from bidsapp.response.assess import assess
from bidsapp.response.records import Patient
from bidsapp.response.surgeries import find_surgeries
from bidsapp.workflows.context import Context
from bidsapp.workflows.exam import refresh_exam
from bidsapp.workflows.measure import measure_subject
from bidsapp.workflows.sessions import place_sessions
from bidsapp.workflows.studies import Section, run_studies

logger = logging.getLogger(__name__)

REMOVED = "no longer in the input data set"


@dataclass(frozen=True)
class NewWork:
    """What the participant level asks for. Without it, a subject is brought up to date with the inputs that it had."""

    sessions: Collection[str]
    run_exam: Callable[[ExamFiles, Phase | None, Sequence[ExamFiles]], ExamRecord]  # also given the orphans
    checked: str  # see SubjectRecord


@dataclass(frozen=True)
class Updated:
    failures: int = 0  # of sessions and studies, or 1 for the subject
    error: str | None = None  # why the subject has no tables


def update_subject(files: SubjectFiles, context: Context, pool: Executor, new: NewWork | None = None) -> Updated:
    with exclusive(files.root, files.subject):
        stored = read_subject_record(files)
        if new:
            stored = replace(stored, output_spaces=list(context.settings.output_spaces))
        try:
            return Updated(_update(files, stored, context, pool, new))
        except CancelledError:
            return Updated(1)
        except Exception as error:
            cause = context.shareable(report_failure(files.subject, error))
            write_subject_record(files, replace(stored, key="", checked=""))
            remove_subject_outputs(files)
            return Updated(1, cause)


def _update(files: SubjectFiles, stored: SubjectRecord, context: Context, pool: Executor, new: NewWork | None) -> int:
    patient = context.clinical.patient(files.subject)
    records = _update_exams(files, patient, context, pool, new)
    wanted = new.sessions if new else ()
    sections, failed_studies = run_studies(files, patient, records, context, wanted)
    failed_exams = [name for name, one in records.items() if one.error and (name in wanted or not one.failed_on_inputs)]

    key = subject_key(files, patient, records, context.marks, context.settings.criteria, stored.output_spaces)
    if failed_studies or not subject_is_current(files, stored, key):
        write_subject_record(files, replace(stored, key=""))
        stored = _write_tables_and_page(files, patient, records, sections, stored, context)
    failures = failed_studies + len(failed_exams)
    checked = new.checked if new else stored.checked
    write_subject_record(files, replace(stored, key="" if failed_studies else key, checked="" if failures else checked))
    return failures


def _update_exams(
    files: SubjectFiles, patient: Patient, context: Context, pool: Executor, new: NewWork | None
) -> dict[str, ExamRecord]:
    """The records of the processed sessions, in order of time."""
    sessions, phases = imaged_sessions(context.settings.bids_dir, files.subject), find_surgeries(patient).phases
    left_behind = orphans(files, sessions)
    jobs = {
        name: pool.submit(new.run_exam, files.exam(name), phases.get(name), left_behind)
        if new and name in new.sessions
        else pool.submit(refresh_exam, files.exam(name), phases.get(name), context)
        for name in sessions
    }
    found = {name: record for name, job in jobs.items() if (record := job.result())}
    for exam in left_behind:
        _retire(exam)
    order = [visit.session_id for visit in patient.visits]
    return {name: found[name] for name in [*order, *found] if name in found}


def _retire(files: ExamFiles) -> None:
    """The files of a session that has left the input stay, but count no longer."""
    if (record := read_record(files)) and not record.error:
        write_record(files, replace(record, error=REMOVED, failed_on_inputs=False))
    for kind in persons_masks(files):
        logger.warning("%s is a person's mask, but its session is %s", files.mask(kind), REMOVED)


def _write_tables_and_page(
    files: SubjectFiles,
    patient: Patient,
    records: Mapping[str, ExamRecord],
    sections: Mapping[str, list[Section]],
    stored: SubjectRecord,
    context: Context,
) -> SubjectRecord:
    rejected = context.marks.rejections(files.subject, records)
    template = context.template(*stored.output_spaces) if stored.output_spaces else None
    placement = place_sessions(files, records, rejected, template, stored.alignments, context.workers)
    measured, tumors = measure_subject(files, patient, records, placement, rejected)
    assessment = assess(with_scans(patient, measured, rejected), context.settings.criteria)
    write_subject_tables(files, measured, assessment)

    to_first = {name: fit.moving_to_fixed for name, fit in placement.to_first.items()}
    results = SubjectResults(assessment, measured, records, placement.previews, tumors, to_first, sections)
    write_file(files.report, subject_page(files, results, context.marks))
    return replace(stored, alignments=placement.remembered)
