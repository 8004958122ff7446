"""gliometry survival TABLE OUT --time COLUMN --event COLUMN --by COLUMN"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_list, add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help="a row for each patient, as TSV, CSV or .xlsx")
    parser.add_argument("output_dir", type=Path, help="the folder for the tables, figures and page")
    parser.add_argument("--time", required=True, metavar="COLUMN", help="the time to the event or to censoring")
    parser.add_argument("--event", required=True, metavar="COLUMN", help="1 for an event, 0 if censored")
    parser.add_argument("--by", metavar="COLUMN", help="the groups to compare")
    add_list(parser, "--adjust", metavar="COLUMN", help="covariates for the Cox model")
    add_option(
        parser,
        "--reference-group",
        metavar="VALUE",
        help="for hazard ratios (default: the lowest number, or else the largest group)",
    )
    units = ["days", "weeks", "months", "years"]
    add_option(parser, "--time-unit", choices=units, help="of --time (default: the one in its name, as in os_days)")
    add_option(parser, "--title", metavar="TEXT", help="of the figures (default: from the columns' names)")


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.survival import analyze_table

    analyze_table(
        arguments.table,
        arguments.output_dir,
        arguments.time,
        arguments.event,
        arguments.by,
        arguments.adjust,
        arguments.reference_group,
        arguments.time_unit,
        arguments.title,
    )
    return 0
