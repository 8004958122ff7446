"""gliometry import SOURCE BIDS_DIR"""

import argparse
import shlex
from pathlib import Path

from bidsapp.cli.options import add_columns, add_list, add_mask_labels, add_nprocs, add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a folder of DICOM, NIfTI, NRRD or MHA files; it is never written to")
    parser.add_argument("bids_dir", type=Path, help="the data set to write, or to add to")
    add_option(parser, "--dry-run", action="store_true", help="write only the plan")
    add_option(
        parser, "--plan", type=Path, metavar="PLAN.tsv", help="the plan to obey and update (default: BIDS_DIR_plan.tsv)"
    )
    add_nprocs(parser)

    group = parser.add_argument_group("image files")
    example = "where the files lie, such as '{patient}/{date}/{sequence}.nii.gz'; also {session}, {day}, {week} and *"
    add_option(group, "--pattern", help=example)
    add_mask_labels(group)
    add_option(
        group, "--keep-ids", action="store_true", help="the source's patient ids are pseudonyms already; keep them"
    )

    group = parser.add_argument_group("clinical facts")
    add_option(
        group, "--clinical", type=Path, metavar="TABLE", help="a sheet with a row for each patient or each visit"
    )
    add_columns(group)
    add_list(group, "--keep-column", metavar="HEADER", help="also copy these columns, which gliometry does not know")


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.importing import ImportSettings, run_import

    settings = ImportSettings(
        source=arguments.source,
        bids_dir=arguments.bids_dir,
        plan=arguments.plan,
        dry_run=arguments.dry_run,
        pattern=arguments.pattern,
        mask_labels=arguments.mask_labels or "",
        keep_ids=arguments.keep_ids,
        clinical=arguments.clinical,
        columns=tuple(arguments.column),
        keep_columns=tuple(arguments.keep_column),
        nprocs=arguments.nprocs,
    )
    outcome = run_import(settings)
    print("\n".join(outcome.summary))
    if arguments.dry_run:
        print("Next: correct the plan where it is wrong, and run this again without --dry-run")
    elif outcome.next_arguments:
        print(f"Next: {shlex.join(['gliometry', *outcome.next_arguments])}")
    return int(outcome.failed)
