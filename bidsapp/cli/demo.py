"""gliometry demo OUT"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_nprocs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_dir", type=Path, help="gets the results, and the simulated data set as bids/")
    add_nprocs(parser)


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.demo import run_demo

    return int(run_demo(arguments.output_dir, arguments.nprocs) > 0)
