"""gliometry respond VISITS.tsv OUT.tsv"""

import argparse
from pathlib import Path

from bidsapp.cli.options import (
    add_cohort_options,
    add_columns,
    add_criteria,
    add_option,
    cohort_options_from,
    criteria_from,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("visits", type=Path, help="participant_id, session_id, day and volumes; see docs/response.md")
    parser.add_argument("output", type=Path, help="the TSV file to write, with a row for each input row")
    add_columns(parser)
    add_criteria(parser)
    group = parser.add_argument_group("cohort")
    add_option(group, "--cohort", type=Path, metavar="DIR", help="also write DIR/group/*.tsv and DIR/group.html")
    add_cohort_options(group)


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.respond import run_respond

    options = cohort_options_from(arguments)
    run_respond(
        arguments.visits, arguments.output, criteria_from(arguments), arguments.column, arguments.cohort, options
    )
    return 0
