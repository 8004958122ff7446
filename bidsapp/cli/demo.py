"""gliometry demo OUT"""

import argparse
import logging
from pathlib import Path

from bidsapp.cli.options import add_nprocs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_dir", type=Path, help="gets the results, and the simulated data set as bids/")
    add_nprocs(parser)


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.cli.main import main
    from bidsapp.demo.cohort import write_cohort
    from bidsapp.derivatives.layout import check_output_folder, group_report

    logger, out = logging.getLogger(__name__), arguments.output_dir
    check_output_folder(out / "bids", out)
    logger.info("simulating three patients in %s", out / "bids")
    write_cohort(out / "bids")
    for level in ("participant", "group"):
        if code := main([str(out / "bids"), str(out), level, "--nprocs", str(arguments.nprocs)]):
            return code
    logger.info("open %s in a browser", group_report(out))
    return 0
