"""The optional radiomics studies at the participant level."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from bidsapp import __version__
from bidsapp.derivatives.finished import SegmentedExam
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.records import ExamRecord
from bidsapp.errors import report_failure
from bidsapp.files import fingerprint
from bidsapp.labels import Phase
from bidsapp.response.records import Patient
from bidsapp.response.surgeries import find_surgeries
from bidsapp.studies.files import StudyFiles, read_result, remove_results, write_result
from bidsapp.workflows.context import Context

logger = logging.getLogger(__name__)

TITLES = {"recurrence": "Recurrence risk", "hotspots": "Enhancement hotspot"}
Section = dict[str, Any]


@dataclass(frozen=True)
class Job:
    inputs: Callable[[], list[Any]]  # what the result depends on, besides the exam and its masks
    run: Callable[[], tuple[str, list[Any]]]  # writes the files, and returns the report's text and panels


def run_studies(
    files: SubjectFiles, patient: Patient, records: Mapping[str, ExamRecord], context: Context, wanted: Collection[str]
) -> tuple[dict[str, list[Section]], int]:
    """For each session its report sections (`title`, `text`, `panels`), and the number of failures.

    Only the `wanted` sessions get new results. An earlier run's stay while the exam and its masks are the same.
    """
    sections: dict[str, list[Section]] = {}
    failures = 0
    for session_id, record in records.items():
        if record.error:
            continue
        exam = SegmentedExam(context.settings.bids_dir, files.exam(session_id), record)
        for study, plan in (("recurrence", _recurrence), ("hotspots", _hotspots)):
            results = StudyFiles(exam.files, study)
            job = plan(exam, results, patient, context) if session_id in wanted and record.has_t1c_and_tumor else None
            try:
                section = _current_section(results, record, job)
            except Exception as error:
                failures += 1
                section = {"text": f"Failed: {context.shareable(report_failure(results.name, error))}", "panels": []}
                # A mistyped folder is no reason to lose a finished result.
                if not read_result(results, record):
                    remove_results(results)
            if section:
                sections.setdefault(session_id, []).append({"title": TITLES[study], **section})
    return sections, failures


def _current_section(files: StudyFiles, record: ExamRecord, job: Job | None) -> Section | None:
    stored = read_result(files, record)
    if job is None:
        if stored is None and files.outputs():
            logger.warning("%s: removed, since the exam or its masks have changed", files.name)
            remove_results(files)
        return stored and stored["section"]
    key = fingerprint(__version__, job.inputs())
    if stored and stored["key"] == key:
        return stored["section"]
    remove_results(files)
    section = dict(zip(("text", "panels"), job.run()))
    write_result(files, record, key=key, section=section)
    logger.info("%s: done", files.name)
    return section


def _recurrence(exam: SegmentedExam, files: StudyFiles, patient: Patient, context: Context) -> Job | None:
    early = exam.files.session_id in find_surgeries(patient).early_sessions
    if not (folder := context.networks.folders.get("recurrence")) or (exam.record.phase == Phase.AFTER and not early):
        return None
    from bidsapp.studies.recurrence.exam import inputs, predict_exam

    operated = early if exam.record.phase else None
    run = partial(predict_exam, exam, files, folder, operated, context.workers)
    return Job(partial(inputs, exam, folder, operated), run)


def _hotspots(exam: SegmentedExam, files: StudyFiles, _patient: Patient, context: Context) -> Job | None:
    folder, roots = context.networks.folders.get("hotspots"), context.settings.parameter_maps
    if not (folder or roots or context.settings.hotspots):
        return None
    from bidsapp.studies.hotspots.exam import describe_exam, inputs

    return Job(
        partial(inputs, exam, roots, folder), partial(describe_exam, exam, files, roots, folder, context.workers)
    )
