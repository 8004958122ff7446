"""Table 1: who the patients are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd

from bidsapp.cohort.facts import CohortFacts, in_natural_order
from bidsapp.cohort.patients import PatientRow
from bidsapp.cohort.survival import EVERYONE
from bidsapp.response.assess import Assessment
from bidsapp.response.records import Scan

MISSING = "missing"


@dataclass(frozen=True, kw_only=True)
class Table1Row:
    characteristic: Annotated[str, "What is described."]
    level: Annotated[str | None, "Its category, or missing; n/a for a number."] = None
    group: Annotated[str, "all, or one value of the column in by."]
    summary: Annotated[str, "As a paper prints it: the count and percent, or the median and quartiles."] = ""
    n: Annotated[int, "Patients in the group with a value."]
    count: Annotated[int | None, "Patients in this category."] = None
    percent: Annotated[float | None, "count over n."] = None
    median: Annotated[float | None, "The median."] = None
    q1: Annotated[float | None, "The lower quartile, interpolated as in R and NumPy."] = None
    q3: Annotated[float | None, "The upper quartile."] = None
    minimum: Annotated[float | None, "The smallest value."] = None
    maximum: Annotated[float | None, "The largest."] = None
    by: Annotated[str | None, "The column that the groups are values of."] = None


def table1(assessments: Sequence[Assessment], patients: Sequence[PatientRow], facts: CohortFacts) -> list[Table1Row]:
    derived = pd.DataFrame(list(map(_derived, assessments, patients)), [row.participant_id for row in patients])
    given = facts.characteristics.reindex(derived.index)
    values = given.join(derived.drop(columns=given.columns, errors="ignore")).dropna(axis=1, how="all")
    splits: list[tuple[str | None, str, np.ndarray]] = [(None, EVERYONE, np.ones(len(values), bool))]
    for by, groups in facts.groups.reindex(values.index).items():
        splits += [(by, group, (groups == group).to_numpy()) for group in in_natural_order(set(groups.dropna()))]

    rows = []
    for by, group, own in splits:
        size = int(own.sum())
        everyone = Table1Row(characteristic="patients", group=group, summary=str(size), n=size, count=size, by=by)
        rows.append(everyone)
        for name, column in values.items():
            if name != by:
                known = int(column[own].notna().sum())
                rows += _described(replace(everyone, characteristic=name, n=known, count=None), column, own)
    return rows


def _derived(assessment: Assessment, row: PatientRow) -> dict[str, object]:
    patient = assessment.patient
    baseline = next((one.baseline_session for one in assessment.periods if one.in_endpoints), None)
    scan = next((visit.scan for visit in patient.visits if visit.session_id == baseline), Scan())
    return {
        "procedure": patient.procedure and str(patient.procedure),
        "resection_class": row.resection_class and str(row.resection_class),
        "residual_ml": row.residual_ml,
        "baseline_enhancing_ml": scan.enhancing_ml,
        "baseline_nonenhancing_ml": scan.nonenhancing_ml,
        "baseline_spd_mm2": scan.spd_mm2,
        "measured_scans": sum(map(patient.can_be_assessed, patient.visits)),
    }


def _described(blank: Table1Row, column: pd.Series, own: np.ndarray) -> Iterator[Table1Row]:
    """Every group gets the same rows, so that they line up."""
    known = column[own].dropna()
    if not pd.api.types.is_numeric_dtype(column):
        for level in in_natural_order(set(column.dropna())):
            count = int((known == level).sum())
            percent = 100 * count / blank.n if blank.n else None
            summary = "0" if percent is None else f"{count} ({percent:.0f}%)"
            yield replace(blank, level=level, summary=summary, count=count, percent=percent)
    elif known.empty:
        yield replace(blank, summary="n/a")
    else:
        least, q1, median, q3, most = np.percentile(known, [0, 25, 50, 75, 100]).tolist()
        summary = f"{_figure(median)} ({_figure(q1)} to {_figure(q3)})"
        yield replace(blank, summary=summary, median=median, q1=q1, q3=q3, minimum=least, maximum=most)
    if column.isna().any():
        missing = int(own.sum()) - blank.n
        yield replace(blank, level=MISSING, summary=str(missing), count=missing)


def _figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
