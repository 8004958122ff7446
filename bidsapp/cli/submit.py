"""gliometry submit BIDS_DIR OUT [Slurm options] [options of the analysis levels]"""

import argparse
from pathlib import Path

from bidsapp.cli import levels
from bidsapp.cli.options import add_list, add_option, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    levels.add_folders(parser)
    group = parser.add_argument_group("Slurm")
    add_option(group, "--partition", metavar="NAME", help="to run the jobs in")
    add_option(group, "--account", metavar="NAME", help="to charge them to")
    add_option(group, "--minutes", type=positive, default=60, metavar="N", help="time limit of a job (default: 60)")
    add_option(group, "--mem-gb", type=positive, default=8, metavar="N", help="memory of a job (default: 8)")
    add_option(group, "--gpus", type=positive, metavar="N", help="GPUs for each participant job (default: none)")
    add_option(group, "--subjects-per-job", type=positive, default=1, metavar="N", help="(default: 1)")
    add_option(group, "--max-running", type=positive, default=100, metavar="N", help="jobs at once (default: 100)")
    add_list(group, "--sbatch", type=_pair, metavar="NAME=VALUE", help="more sbatch options, such as qos=long")
    add_option(group, "--apptainer", type=Path, metavar="IMAGE", help="run each job in this .sif image")
    add_option(group, "--dry-run", action="store_true", help="print the jobs' commands, and submit nothing")
    levels.add_options(parser)
    parser.set_defaults(nprocs=2)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def run(arguments: argparse.Namespace) -> int:
    from bidsapp.workflows.slurm import Resources, submit_cohort

    resources = Resources(**{name: getattr(arguments, name) for name in Resources.__annotations__})
    submit_cohort(levels.settings_from(arguments), resources, dry_run=arguments.dry_run)
    return 0
