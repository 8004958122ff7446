"""The participant level.

For each session, exam.py chooses and reads the images, and segment.py strips the skull, aligns the sequences and draws
the tumor. For each subject, subject.py then measures the saved masks, assesses response, and writes tables and a page.
"""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor

from bidsapp import __version__
from bidsapp.derivatives.description import write_dataset_files
from bidsapp.derivatives.layout import ExamFiles, SubjectFiles
from bidsapp.derivatives.options import remember_options
from bidsapp.derivatives.records import ExamRecord
from bidsapp.derivatives.staleness import checked_key, options_key
from bidsapp.labels import Phase
from bidsapp.settings import Settings
from bidsapp.workflows.context import open_context
from bidsapp.workflows.exam import run_exam
from bidsapp.workflows.scheduling import exams_at_once, for_each_subject
from bidsapp.workflows.selection import select
from bidsapp.workflows.subject import NewWork, update_subject

logger = logging.getLogger(__name__)


def run_participant(settings: Settings) -> int:
    """Returns the number of sessions and subjects that failed."""
    selection = select(settings)
    with open_context(settings) as context:
        # What can stop the whole run does so before any work.
        for space in settings.output_spaces:
            context.template(space)
        networks, device = context.networks, context.networks.runtime.device
        names = " and ".join(model.name for model in networks.models.values())
        logger.info(
            "gliometry %s: %d subjects, device %s, %d CPUs, %s",
            __version__,
            len(selection.sessions),
            device,
            settings.nprocs,
            names,
        )
        write_dataset_files(settings.bids_dir, settings.output_dir)
        remember_options(settings, "participant")
        options = options_key(settings, networks.manifests)

        def one_exam(files: ExamFiles, phase: Phase | None, orphans: Sequence[ExamFiles]) -> ExamRecord:
            return run_exam(files, phase, selection.filters, selection.supplied, orphans, context)

        def one_subject(subject: str, pool: Executor) -> int:
            work = NewWork(selection.sessions[subject], one_exam, checked_key(settings, options, subject))
            return update_subject(SubjectFiles(settings.output_dir, subject), context, pool, work).failures

        failures = sum(for_each_subject(list(selection.sessions), one_subject, exams_at_once(settings.nprocs, device)))
    if failures:
        logger.error("%d failed; the causes are above, and in each subject's tables and report", failures)
    return failures
