"""The participant level: each subject's exams, then their tables and report."""

import logging
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from functools import partial

from bidsapp import __version__
from bidsapp.dataset.clinical import NO_SESSION, read_participants, read_patient
from bidsapp.dataset.exams import check_description, find_exam, find_subjects, imaged_sessions, read_filters
from bidsapp.derivatives.layout import MASKS, SubjectFiles, exclusive, write_dataset_files
from bidsapp.derivatives.marks import mark_of, read_marks, rejections
from bidsapp.derivatives.masks import require_masks
from bidsapp.derivatives.records import (
    ExamRecord,
    mask_hashes,
    read_subject_record,
    usable_record,
    write_record,
    write_subject_record,
)
from bidsapp.derivatives.template_space import load_template
from bidsapp.errors import InputError, report_failure
from bidsapp.files import fingerprint, write_file
from bidsapp.imaging.workers import Workers
from bidsapp.inference.manifest import find_model_folders, load_model
from bidsapp.inference.runtime import Runtime
from bidsapp.progress import track
from bidsapp.report.subject_page import subject_page
from bidsapp.response.surgery import surgical_phases
from bidsapp.settings import Settings
from bidsapp.workflows.context import Context, wanted_sessions
from bidsapp.workflows.exam import process_exam
from bidsapp.workflows.finished import has_outputs, options_key
from bidsapp.workflows.studies import run_studies
from bidsapp.workflows.subject import measure_subject

logger = logging.getLogger(__name__)


def run_participant(settings: Settings) -> int:
    """Returns the number of sessions and subjects that failed."""
    subjects = find_subjects(settings.bids_dir, settings.participant_label)
    if not settings.skip_bids_validation:
        check_description(settings.bids_dir)
    subjects = [subject for subject in subjects if wanted_sessions(settings, subject)]
    _check_selection(settings, subjects)
    participants, filters = read_participants(settings.bids_dir), read_filters(settings.bids_filter_file)
    marks = read_marks(settings.output_dir)
    template = load_template(*settings.output_spaces) if settings.output_spaces else None
    folders = find_model_folders(settings.models)
    models = {task: load_model(folders[task]) for task in MASKS}
    runtime = Runtime(settings.device, settings.nprocs)
    logger.info(
        "gliometry %s: %d subjects, device %s, %d CPUs", __version__, len(subjects), runtime.device, settings.nprocs
    )

    lanes = _lanes(settings.nprocs, runtime.device)
    with closing(Workers(settings.nprocs)) as workers:
        context = Context(
            settings, filters, folders, models, runtime, workers, participants, marks, template, options_key(settings)
        )
        write_dataset_files(settings.bids_dir, settings.output_dir)
        exam_pool, subject_pool = ThreadPoolExecutor(lanes), ThreadPoolExecutor(lanes + 1)
        try:
            work = partial(_run_subject, context=context, pool=exam_pool)
            failures = sum(track(subject_pool.map(work, subjects), len(subjects), "Subjects"))
        finally:
            # On Ctrl-C, what has not begun never does.
            subject_pool.shutdown(wait=False, cancel_futures=True)
            exam_pool.shutdown(cancel_futures=True)
    if failures:
        logger.error("%d failed; the causes are above, and in each subject's tables and report", failures)
    return failures


def _lanes(nprocs: int, device: str) -> int:
    """Exams in progress at once. On the CPU the networks take half of the time and run one at a time, so few help."""
    return nprocs if device == "cuda" else min(nprocs, 2 + nprocs // 8)


def _check_selection(settings: Settings, subjects: list[str]) -> None:
    """A mistyped label or folder must not pass for a run that had nothing to do, or nothing supplied."""
    if settings.session_label:
        found = {name.removeprefix("ses-") for subject in subjects for name in wanted_sessions(settings, subject)}
        absent = [label for label in settings.session_label if label.removeprefix("ses-") not in found]
        if absent and not (found and settings.participant_label):
            raise InputError(f"{settings.bids_dir}: no chosen subject has a session {', '.join(absent)}")
    for root in settings.derivatives:
        require_masks(root)


def _run_subject(subject: str, context: Context, pool: Executor) -> int:
    files = SubjectFiles(context.settings.output_dir, subject)
    with exclusive(files.root, files.subject):
        try:
            return _process_subject(files, context, pool)
        except CancelledError:
            return 1
        except Exception as error:
            write_subject_record(files, error=report_failure(subject, error))
            return 1


def _process_subject(files: SubjectFiles, context: Context, pool: Executor) -> int:
    settings = context.settings
    patient = read_patient(settings.bids_dir, files.subject, context.participants)
    phases = surgical_phases(patient)
    jobs = {
        name: pool.submit(_run_exam, files, name, phases[name], context)
        for name in wanted_sessions(settings, files.subject)
    }
    sessions = [name or NO_SESSION for name in imaged_sessions(settings.bids_dir, files.subject)]
    found = {name: jobs[name].result() if name in jobs else usable_record(files.exam(name)) for name in sessions}
    records = {name: record for name, record in found.items() if record}

    sections, failures = run_studies(files, patient, records, context)

    state = {
        name: (asdict(record), mask_hashes(files.exam(name)), mark_of(context.marks, files.subject, name))
        for name, record in records.items()
    }
    key = fingerprint(__version__, asdict(patient), asdict(settings.criteria), settings.output_spaces, state, sections)
    if read_subject_record(files).get("key") != key or not has_outputs(files):
        files.record.unlink(missing_ok=True)
        rejected = rejections(context.marks, files.subject, list(records))
        measured = measure_subject(
            files, patient, records, settings.criteria, context.workers, context.template, rejected
        )
        write_file(files.report, subject_page(files, measured, records, settings.criteria, context.marks, sections))
    failures += sum(bool(records[name].error) for name in jobs)
    write_subject_record(
        files, key=key, options=context.options, output_spaces=settings.output_spaces, failures=failures
    )
    files.record.touch()  # `submit` takes its time as that of the last check
    return failures


def _run_exam(subject_files: SubjectFiles, session_id: str, phase: str | None, context: Context) -> ExamRecord:
    files = subject_files.exam(session_id)
    session = None if session_id == NO_SESSION else session_id
    name = f"{files.subject} {session or ''}".strip()
    try:
        exam = find_exam(context.settings.bids_dir, files.subject, session, context.filters)
        record, worked = process_exam(exam, files, phase, context)
    except Exception as error:
        record = ExamRecord(error=report_failure(name, error))
        write_record(files, record)
        return record
    masks = (
        "brain mask only: no post-contrast T1"
        if "tumor" not in record.origins
        else f"{record.origins['tumor']} tumor mask"
    )
    logger.info("%s: %s (%s; %s)", name, "done" if worked else "up to date", " ".join(record.to_reference), masks)
    return record
