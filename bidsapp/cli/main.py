"""The entry point. Each command is a module with `add_arguments(parser)` and `run(arguments) -> exit code`."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from bidsapp.cli.logs import start_logging
from bidsapp.errors import InputError

DESCRIPTION = "Glioma MRI in BIDS -> masks, measurements, response, QC reports and survival tables. Research use only."
COMMANDS = {
    "demo": "simulate three patients and a trial, and analyze them",
    "import": "DICOM or loose image files, and a clinical sheet -> a BIDS data set",
    "review": "check and correct the masks in a browser",
    "export": "write an exam's tumor mask as a DICOM segmentation",
    "respond": "response calls from measurements made elsewhere",
    "survival": "Kaplan-Meier, log-rank and Cox on any table",
    "models": "list, install and import model folders",
    "train": "train or fine-tune a model on your own labels",
    "evaluate": "score a run against reference masks",
    "recurrence": "train and evaluate maps of recurrence risk",
    "hotspots": "responsive or progressive, from hotspot features",
    "submit": "run a cohort as a Slurm array",
}
EXIT_INPUT, EXIT_IO, EXIT_INTERRUPTED = 65, 74, 130


def make_parser(command: str | None) -> argparse.ArgumentParser:
    """The parser of a command, or with None that of the two analysis levels."""
    listing = "\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog=f"gliometry {command or ''}".strip(),
        description=COMMANDS[command] if command else DESCRIPTION,
        epilog=None if command else f"other commands (gliometry COMMAND --help):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module = import_module(f"bidsapp.cli.{command or 'levels'}")
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # A data set may well be called `demo` or `train`.
    is_command = bool(words) and words[0] in COMMANDS and words[2:3] not in (["participant"], ["group"])
    command = words.pop(0) if is_command else None
    arguments = make_parser(command).parse_args(words)
    # Work is spread over exams and registrations; BLAS would add a thread for every core of the node to each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    start_logging()
    try:
        return arguments.run(arguments)
    except (InputError, OSError) as error:
        logging.getLogger(__name__).error("%s", error)
        return EXIT_INPUT if isinstance(error, InputError) else EXIT_IO
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
