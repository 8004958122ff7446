"""gliometry export BIDS_DIR OUT SERIES DICOM_DIR"""

import argparse
import logging
from pathlib import Path

from bidsapp.cli.options import add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", type=Path, help="the BIDS data set")
    parser.add_argument("output_dir", type=Path, help="its finished participant run")
    parser.add_argument(
        "series", type=Path, help="the post-contrast T1's DICOM series: a folder that holds it, or a file of it"
    )
    parser.add_argument("dicom_dir", type=Path, help="the folder for the file, which carries the patient's identity")
    add_option(parser, "--participant-label", required=True, metavar="LABEL", help="the subject")
    add_option(parser, "--session-label", metavar="LABEL", help="the session, if the subject has several")


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.export import export_tumor

    path = export_tumor(
        arguments.bids_dir,
        arguments.output_dir,
        arguments.participant_label,
        arguments.session_label,
        arguments.series,
        arguments.dicom_dir,
    )
    logging.getLogger(__name__).info("Wrote %s", path)
    return 0
