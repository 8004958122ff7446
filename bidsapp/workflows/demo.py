"""Write a small simulated cohort, and run both levels on it."""

import logging
from pathlib import Path

from bidsapp.demo.cohort import write_cohort
from bidsapp.derivatives.layout import check_output_folder, group_report
from bidsapp.settings import Settings
from bidsapp.workflows.group import run_group
from bidsapp.workflows.participant import run_participant

logger = logging.getLogger(__name__)


def run_demo(out: Path, nprocs: int) -> int:
    """Returns the number of failures."""
    settings = Settings(out / "bids", out, nprocs=nprocs)
    check_output_folder(settings.bids_dir, out)
    logger.info("simulating three patients in %s", settings.bids_dir)
    write_cohort(settings.bids_dir)
    if failures := run_participant(settings) or run_group(settings):
        return failures
    logger.info("open %s in a browser", group_report(out))
    return 0
