"""group.html, the page of `gliometry survival`, and their figures."""

import base64
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bidsapp.cohort.agreement import bland_altman
from bidsapp.cohort.cases import PREFIXES, Case
from bidsapp.cohort.comparisons import Comparisons
from bidsapp.cohort.survival import Analysis, Rows
from bidsapp.derivatives.measures import NOT_VALIDATED
from bidsapp.report import figures
from bidsapp.report.pages import render
from bidsapp.response.assess import MEASURES
from bidsapp.response.change import AREA, VOLUME
from bidsapp.response.records import Criteria

ROWS_ON_PAGE = 300

Figures = dict[str, str]  # SVG text by file stem


def survival_figures(analyses: Sequence[Analysis]) -> Figures:
    return {_stem(f"km {analysis.name}"): figures.kaplan_meier(analysis) for analysis in analyses if analysis.curves}


def cohort_figures(cases: Sequence[Case], patients: Rows, comparisons: Comparisons) -> Figures:
    drawn = {}
    for column, scale in (("rano_2d", AREA), ("rano_volume", VOLUME)):
        best, change = (PREFIXES[column] + name for name in ("best_response", "best_change_percent"))
        if changes := [(row[change], row[best]) for row in patients if row[change] is not None]:
            drawn[f"waterfall_{column}"] = figures.waterfall(changes, scale)
        if courses := [
            (course, row[best]) for case, row in zip(cases, patients) if len(course := _course(case, column)) > 1
        ]:
            drawn[f"spider_{column}"] = figures.spider(courses, scale)
    column = "rano_2d" if any(row["best_response"] for row in patients) else "rano_volume"
    if followed := [case for case in cases if case.levels(column)]:
        drawn["swimmer"] = figures.swimmer(followed, column)
    for name, pairs in comparisons.pairs.items():
        drawn[_stem(f"agreement {name}")] = figures.bland_altman_plot(name, pairs, bland_altman(*pairs.T) or ())
    if comparisons.roc:
        drawn["agreement_roc"] = figures.roc_plot(*comparisons.roc)
    return drawn


def group_page(
    tables: Mapping[str, Rows], analyses: Sequence[Analysis], drawn: Figures, criteria: Criteria, notes: Sequence[str]
) -> str:
    confusion: dict[str, dict[str, dict[str, Any]]] = {}
    for row in tables["confusion"]:
        confusion.setdefault(row["comparison"], {}).setdefault(row["reference"], {"": row["reference"]})[
            row["automatic"]
        ] = row["count"]
    unvalidated = sum(row.get("postop_validated") is False and row.get("phase") != "before" for row in tables["burden"])
    return render(
        "group.html",
        tables=tables,
        criteria=criteria,
        notes=[
            *notes,
            *[f"{unvalidated} sessions follow surgery or may do so, and {NOT_VALIDATED}"] * bool(unvalidated),
        ],
        statuses=Counter(row["status"] for row in tables["burden"]),
        zeros=Counter(row["day_zero"] for row in tables["survival"]),
        most=ROWS_ON_PAGE,
        confusion=confusion,
        analyses=_with_figures(analyses, drawn),
        response_figures=[
            _uri(svg) for name, svg in drawn.items() if name.startswith(("waterfall", "spider", "swimmer"))
        ],
        agreement_figures=[_uri(svg) for name, svg in drawn.items() if name.startswith("agreement")],
    )


def survival_page(source: str, analysis: Analysis, drawn: Figures, excluded: Rows) -> str:
    return render(
        "survival.html", source=source, analyses=_with_figures([analysis], drawn), excluded=excluded, most=ROWS_ON_PAGE
    )


def _course(case: Case, column: str) -> np.ndarray:
    rows = [row for row in case.rows if row.get(column) and row["day"] is not None]
    first = next((row["baseline_session"] for row in rows if row[column] != "baseline"), None)
    rows = [row for row in rows if row["baseline_session"] == first]
    changes = [(row["day"] - rows[0]["day"], row[f"{MEASURES[column]}_from_baseline_percent"]) for row in rows]
    return np.array([(0, 0), *(change for change in changes if change[1] is not None)], float)


def _with_figures(analyses: Sequence[Analysis], drawn: Figures) -> list[tuple[Analysis, str | None]]:
    return [(analysis, _uri(drawn[_stem(f"km {analysis.name}")]) if analysis.curves else None) for analysis in analyses]


def _stem(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower().replace("'", "")).strip("_")[:100]


def _uri(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
