"""gliometry evaluate RUN REFERENCE [OUT]"""

import argparse
import logging
from pathlib import Path

from bidsapp.cli.options import add_list
from bidsapp.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, help="the output folder of a participant run")
    parser.add_argument("reference_dir", type=Path, help="derivatives with the reference masks")
    parser.add_argument("output_dir", type=Path, nargs="?", help="for scores.tsv and summary.tsv (default: RUN/group)")
    add_list(parser, "--participant-label", metavar="LABEL", help="subjects (default: all of the run)")


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.dataset.exams import find_subjects
    from bidsapp.derivatives.columns import write_described
    from bidsapp.derivatives.layout import group_folder
    from bidsapp.derivatives.reference import (
        SCORE_COLUMNS,
        SUMMARY_COLUMNS,
        score_run,
        summarize,
        summary_text,
        unscored,
    )

    root, reference = arguments.run_dir, arguments.reference_dir
    subjects = find_subjects(root, arguments.participant_label)
    scores = score_run(root, reference, subjects)
    if not scores:
        raise InputError(f"{reference}: none of its masks is of an exam that {root} has finished")
    summary = summarize(scores)
    for name, rows, columns in (("scores.tsv", scores, SCORE_COLUMNS), ("summary.tsv", summary, SUMMARY_COLUMNS)):
        write_described((arguments.output_dir or group_folder(root)) / name, rows, columns)
    print(summary_text(summary))
    if failed := unscored(root, reference, subjects):
        logging.getLogger(__name__).error("the summary leaves out %d masks that the run did not make", len(failed))
    return int(bool(failed))
