"""gliometry demo OUT"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_nprocs, add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_dir", type=Path, help="gets the results, and the simulated data set as bids/")
    add_option(parser, "--sample", action="store_true", help="only write the tutorial's scans and clinical sheet")
    add_nprocs(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.sample:
        from bidsapp.demo.sample import write_sample

        write_sample(arguments.output_dir)
        print(f"Wrote {arguments.output_dir / 'scans'} and {arguments.output_dir / 'sheet.csv'}")
        return 0
    from bidsapp.workflows.demo import run_demo

    return int(run_demo(arguments.output_dir, arguments.nprocs) > 0)
