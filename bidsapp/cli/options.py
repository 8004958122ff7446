"""Pieces that the commands' parsers share."""

import argparse
import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from bidsapp.response.records import Criteria

Group = argparse.ArgumentParser | argparse._ArgumentGroup


def add_option(parser: Group, *names: str, **details: Any) -> None:
    """A flag in both of its spellings, `--a-b` and `--a_b`."""
    spellings = [spelling for name in names for spelling in (name, name[:2] + name[2:].replace("-", "_"))]
    parser.add_argument(*dict.fromkeys(spellings), **details)


def add_list(parser: Group, *names: str, **details: Any) -> None:
    """A flag that takes one or more values, and may be repeated."""
    add_option(parser, *names, **{"nargs": "+", "action": "extend", "default": []} | details)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_nprocs(parser: Group) -> None:
    names = ("--nprocs", "--n-cpus", "--nthreads")
    add_option(
        parser,
        *names,
        type=positive,
        default=allocated_cpus(),
        metavar="N",
        help="CPUs to use (default: those allocated)",
    )


def add_criteria(parser: Group) -> None:
    add_option(parser, "--rano", choices=["2.0", "2010"], default=Criteria.version, help="the criteria (default: 2.0)")
    add_option(
        parser,
        "--confirmation-days",
        type=float,
        default=Criteria.confirmation_days,
        metavar="DAYS",
        help="progression up to this long after radiotherapy needs a repeat scan (default: 84)",
    )


def criteria_from(arguments: argparse.Namespace) -> Criteria:
    return Criteria(arguments.rano, arguments.confirmation_days)


def allocated_cpus() -> int:
    """The least of what the CPU affinity, Slurm and a container's quota allow."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    return max(min(limits), 1)
