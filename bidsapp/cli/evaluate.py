"""gliometry evaluate RUN REFERENCE [OUT]"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_list, add_mask_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, help="the output folder of a participant run")
    parser.add_argument("reference_dir", type=Path, help="derivatives with the reference masks")
    parser.add_argument("output_dir", type=Path, nargs="?", help="for scores.tsv and summary.tsv (default: RUN/group)")
    add_list(parser, "--participant-label", metavar="LABEL", help="subjects (default: all of the run)")
    add_mask_labels(parser)


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.evaluate import evaluate_run

    folders = arguments.run_dir, arguments.reference_dir, arguments.output_dir
    summary, unscored = evaluate_run(*folders, arguments.participant_label, arguments.mask_labels)
    print(summary)
    return int(unscored > 0)
