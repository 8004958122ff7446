"""The patients' own columns that a cohort's analyses use."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd

TITLES = {
    "idh": "IDH status",
    "mgmt": "MGMT status",
    "kps": "KPS",
    "eor": "extent of resection",
    "os": "overall survival",
    "pfs": "progression-free survival",
    "ttp": "time to progression",
}


@dataclass(frozen=True)
class CohortFacts:
    """Each frame is indexed by patient. A column is all numbers, or else a category."""

    covariates: pd.DataFrame
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)  # categories to split by
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)  # for Table 1
    notes: tuple[str, ...] = ()


def column_title(name: str) -> str:
    return TITLES.get(name, name.replace("_", " "))


def in_natural_order(names: Collection[str]) -> list[str]:
    """With 2 before 10."""
    return sorted(names, key=lambda name: re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(12), name))


def usual_reference(groups: pd.Series) -> str | None:
    """The lowest of groups that are numbers, and else the largest."""
    known = groups.dropna()
    if known.empty:
        return None
    numbers = pd.to_numeric(known, errors="coerce")
    return str(known.iloc[numbers.argmin()] if numbers.notna().all() else known.mode()[0])
