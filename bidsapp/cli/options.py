"""Pieces that the commands' parsers share."""

import argparse
from typing import Any

from bidsapp.cpus import allocated_cpus
from bidsapp.settings import CohortOptions, Criteria, RanoVersion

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
    add_option(
        parser, "--rano", choices=["2.0", "2010"], default=Criteria.version.value, help="the criteria (default: 2.0)"
    )
    add_option(
        parser,
        "--confirmation-days",
        type=float,
        default=Criteria.confirmation_days,
        metavar="DAYS",
        help="progression up to this long after radiotherapy needs a repeat scan (default: 84)",
    )


def add_columns(parser: Group) -> None:
    purpose = 'which column of a clinical table is NAME, as in idh="IDH status"; NAME=none for none. May be repeated'
    add_option(parser, "--column", action="append", default=[], metavar="NAME=HEADER", help=purpose)


def add_mask_labels(parser: Group) -> None:
    schemes = "gliometry, brats2021, brats2023, brats2024, hd-glio, or such as 1=enhancing,2=flair"
    add_option(parser, "--mask-labels", metavar="SCHEME", help=f"the labels of supplied tumor masks: {schemes}")


def add_cohort_options(parser: Group) -> None:
    add_list(parser, "--by", metavar="COLUMN", help="also give Table 1, response and survival by these, such as arm")
    add_list(parser, "--describe", metavar="COLUMN", help="more columns for Table 1, such as mgmt or kps")
    covariates = "Cox covariates (default: age, sex and idh, if given)"
    add_option(parser, "--adjust", nargs="*", metavar="COLUMN", help=covariates)
    add_option(
        parser,
        "--landmark-days",
        type=float,
        default=CohortOptions.landmark_days,
        metavar="DAYS",
        help="survival by response counts from this day (default: 183)",
    )


def cohort_options_from(arguments: argparse.Namespace) -> CohortOptions:
    adjust = None if arguments.adjust is None else tuple(arguments.adjust)
    return CohortOptions(adjust, arguments.landmark_days, tuple(arguments.by), tuple(arguments.describe))


def criteria_from(arguments: argparse.Namespace) -> Criteria:
    return Criteria(RanoVersion(arguments.rano), arguments.confirmation_days)
