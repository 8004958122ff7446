"""Write a small simulated cohort, and run both levels on it; and a simulated trial's table, for the statistics."""

import logging
from pathlib import Path

from bidsapp.demo.cohort import write_cohort
from bidsapp.demo.trial import write_trial
from bidsapp.derivatives.layout import check_output_folder, group_report
from bidsapp.settings import CohortOptions, Criteria, Settings
from bidsapp.workflows.group import run_group
from bidsapp.workflows.participant import run_participant
from bidsapp.workflows.respond import run_respond

logger = logging.getLogger(__name__)


def run_demo(out: Path, nprocs: int) -> int:
    """Returns the number of failures."""
    settings = Settings(out / "bids", out, nprocs=nprocs)
    check_output_folder(settings.bids_dir, out)
    logger.info("simulating three patients in %s", settings.bids_dir)
    write_cohort(settings.bids_dir)
    if failures := run_participant(settings) or run_group(settings):
        return failures
    trial = out / "trial"
    logger.info("simulating the measurements of a trial in %s", trial)
    write_trial(trial / "visits.tsv")
    run_respond(trial / "visits.tsv", trial / "response.tsv", Criteria(), (), trial, CohortOptions(by=("arm",)))
    logger.info("open %s and %s in a browser", group_report(out), group_report(trial))
    logger.info("to check and correct the masks: gliometry review %s %s", settings.bids_dir, out)
    return 0
