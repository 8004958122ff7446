"""gliometry respond VISITS.tsv OUT.tsv"""

import argparse
import logging
from pathlib import Path

from bidsapp.cli.options import add_criteria, criteria_from
from bidsapp.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "visits", type=Path, help="participant_id, session_id, day and enhancing_ml; see docs/response.md"
    )
    parser.add_argument("output", type=Path, help="the TSV file to write, with a row for each input row")
    add_criteria(parser)


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.dataset.visits import read_visits
    from bidsapp.derivatives.columns import PARTICIPANT, RESPONSE, write_described
    from bidsapp.response.assess import assess

    if arguments.output.resolve() == arguments.visits.resolve():
        raise InputError(f"{arguments.output}: the output would replace the input")
    if arguments.output.suffix.lower() in (".csv", ".xlsx", ".json"):
        raise InputError(f"{arguments.output}: the output is tab-separated; name it .tsv")
    results = {
        rows[result["session_id"]].line: result
        for patient, rows in read_visits(arguments.visits)
        for result in assess(patient, criteria_from(arguments))
    }
    write_described(arguments.output, [results[line] for line in sorted(results)], PARTICIPANT | RESPONSE)
    logging.getLogger(__name__).info("%d visits: wrote %s", len(results), arguments.output)
    return 0
