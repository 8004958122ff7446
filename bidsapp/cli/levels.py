"""gliometry BIDS_DIR OUT participant|group"""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from bidsapp import __version__
from bidsapp.cli.logs import log_to_folder
from bidsapp.cli.options import (
    add_cohort_options,
    add_columns,
    add_criteria,
    add_list,
    add_mask_labels,
    add_nprocs,
    add_option,
    cohort_options_from,
    criteria_from,
)
from bidsapp.settings import Settings

NATIVE_SPACES = ["anat", "T1w", "native"]
TEMPLATE = "MNI152NLin2009cAsym"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders(parser)
    parser.add_argument("analysis_level", choices=["participant", "group"], help="each subject, or the cohort")
    parser.add_argument("--version", action="version", version=f"gliometry {__version__}")
    add_option(parser, "--dry-run", action="store_true", help="show what was understood, and write nothing")
    add_options(parser)


def add_folders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", type=Path, help="the BIDS data set; it is never written to")
    parser.add_argument("output_dir", type=Path, help="the folder for the derivatives")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing inputs")
    add_list(group, "--participant-label", metavar="LABEL", help="subjects, with or without sub- (default: all)")
    add_list(group, "--session-label", metavar="LABEL", help="sessions, with or without ses- (default: all)")
    add_option(
        group, "--bids-filter-file", type=Path, metavar="JSON", help="entities that pick t1c, t1w, t2w and flair"
    )
    add_option(
        group,
        "--skip-bids-validation",
        "--skip-bids-validator",
        action="store_true",
        help="read a folder without dataset_description.json",
    )
    add_list(
        group, "--derivatives", "-d", type=_derivatives, metavar="DIR", help="masks to use in place of the networks'"
    )
    add_mask_labels(group)
    add_columns(group)

    group = parser.add_argument_group("analysis")
    add_list(group, "--models", type=Path, metavar="DIR", help="model folders to use in place of the bundled ones")
    add_list(
        group,
        "--output-spaces",
        choices=[TEMPLATE, *NATIVE_SPACES],
        metavar="SPACE",
        help=f"{TEMPLATE} adds template masks, and each lesion's side and lobe",
    )
    add_criteria(group)
    add_option(group, "--save-aligned", action="store_true", help="also write each sequence on the masks' grid")
    add_option(group, "--hotspots", action="store_true", help="also write hotspot regions and their features")
    add_list(group, "--parameter-maps", type=Path, metavar="DIR", help="derivatives with more maps; implies --hotspots")

    group = parser.add_argument_group("group level")
    add_option(group, "--reference", type=Path, metavar="DIR", help="reference masks to measure agreement with")
    add_cohort_options(group)

    group = parser.add_argument_group("resources")
    add_option(
        group,
        "--device",
        choices=["auto", "cpu", "cuda"],
        default="auto",
        help="auto takes CUDA if it runs; cuda fails if it does not",
    )
    add_nprocs(group)
    add_option(group, "--work-dir", "-w", type=Path, metavar="DIR", help="for temporary files (default: the system's)")


def _derivatives(text: str) -> Path:
    """fMRIPrep's NAME=PATH works too."""
    return Path(text if Path(text).exists() else text.partition("=")[2] or text)


def settings_from(arguments: argparse.Namespace) -> Settings:
    values = vars(arguments) | {
        "criteria": criteria_from(arguments),
        "cohort": cohort_options_from(arguments),
        "output_spaces": [TEMPLATE] if TEMPLATE in arguments.output_spaces else [],
    }
    plain: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
    return Settings(**{field.name: plain[field.name] for field in fields(Settings)})


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.dataset.names import find_subjects
    from bidsapp.derivatives.layout import check_output_folder

    settings = settings_from(arguments)
    find_subjects(settings.bids_dir, settings.participant_label)
    check_output_folder(settings.bids_dir, settings.output_dir)
    if arguments.dry_run:
        from bidsapp.workflows.dry_run import show_understanding

        return int(show_understanding(settings) > 0)
    log_to_folder(settings.output_dir / "logs", arguments.analysis_level)
    if arguments.analysis_level == "participant":
        from bidsapp.workflows.participant import run_participant

        return int(run_participant(settings) > 0)
    from bidsapp.workflows.group import run_group

    return int(run_group(settings) > 0)
