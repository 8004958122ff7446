"""The patients' own columns that a cohort's analyses use."""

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
