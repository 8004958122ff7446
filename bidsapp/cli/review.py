"""gliometry review BIDS_DIR OUT"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_nprocs, add_option
from bidsapp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", type=Path, help="the BIDS data set; it is never written to")
    parser.add_argument("output_dir", type=Path, help="its participant run")
    add_option(parser, "--port", type=_port, metavar="N", help="on 127.0.0.1 (default: 8547, or any that is free)")
    add_option(parser, "--no-browser", action="store_true", help="only print the address")
    add_nprocs(parser)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.dataset.names import find_subjects
    from bidsapp.derivatives.layout import check_output_folder
    from bidsapp.review.server import serve

    find_subjects(arguments.bids_dir)
    check_output_folder(arguments.bids_dir, arguments.output_dir)
    settings = Settings(arguments.bids_dir, arguments.output_dir, nprocs=arguments.nprocs)
    serve(settings, arguments.port, browser=not arguments.no_browser)
    return 0
