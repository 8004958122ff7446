"""group.html, the page of `gliometry survival`, and their figures."""

import base64
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bidsapp.cohort.agreement import bland_altman
from bidsapp.cohort.results import CohortResults
from bidsapp.cohort.scales import RANO_2D, RANO_VOLUME
from bidsapp.cohort.survival import Analysis
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.measures import NOT_VALIDATED, Measurements
from bidsapp.labels import Phase
from bidsapp.report import figures
from bidsapp.report.pages import render
from bidsapp.response.assess import Assessment
from bidsapp.response.change import AREA, VOLUME
from bidsapp.response.outcome import CallOnScale, by_diameters, by_volume, counted_rows
from bidsapp.response.records import Rano
from bidsapp.settings import Criteria

ROWS_ON_PAGE = 300

Figures = dict[str, str]  # SVG text by file stem


def survival_figures(analyses: Sequence[Analysis]) -> Figures:
    return {_stem(f"km {analysis.name}"): figures.kaplan_meier(analysis) for analysis in analyses if analysis.curves}


def cohort_figures(results: CohortResults) -> Figures:
    drawn, comparisons = {}, results.comparisons
    for name, scale, on_scale, outcomes in (
        (RANO_2D.name, AREA, by_diameters, [row.diameters for row in results.patients]),
        (RANO_VOLUME.name, VOLUME, by_volume, [row.volume for row in results.patients]),
    ):
        changes, courses = [], []
        for assessment, outcome in zip(results.assessments, outcomes):
            if outcome.best_response and outcome.best_change_percent is not None:
                changes.append((outcome.best_change_percent, outcome.best_response))
            if outcome.best_response and len(course := _course(assessment, on_scale)) > 1:
                courses.append((course, outcome.best_response))
        if changes:
            drawn[f"waterfall_{name}"] = figures.waterfall(changes, scale)
        if courses:
            drawn[f"spider_{name}"] = figures.spider(courses, scale)
    calls = RANO_2D if any(row.diameters.best_response for row in results.patients) else RANO_VOLUME
    if followed := [assessment for assessment in results.assessments if calls.dated_levels(assessment)]:
        drawn["swimmer"] = figures.swimmer(followed, calls)
    for name, pairs in comparisons.pairs.items():
        drawn[_stem(f"agreement {name}")] = figures.bland_altman_plot(name, pairs, bland_altman(*pairs.T) or ())
    if comparisons.roc:
        drawn["agreement_roc"] = figures.roc_plot(*comparisons.roc)
    return drawn


def group_page(
    results: CohortResults,
    drawn: Figures,
    criteria: Criteria,
    notes: Sequence[str],
    measured: Measurements | None,
    marks: Marks,
) -> str:
    confusion: dict[str, dict[str, dict[str, Any]]] = {}
    for cell in results.comparisons.confusion:
        line = confusion.setdefault(cell.comparison, {}).setdefault(cell.reference, {"": cell.reference})
        line[cell.automatic] = cell.count
    burden = measured.burden if measured else []
    if unvalidated := sum(row.postop_validated is False and row.phase != Phase.BEFORE for row in burden):
        notes = [*notes, f"{unvalidated} sessions follow surgery or may do so, and {NOT_VALIDATED}"]
    return render(
        "group.html",
        results=results,
        measured=measured,
        marks=marks,
        criteria=criteria,
        notes=notes,
        statuses=Counter(row.status for row in burden),
        zeros=Counter(row.day_zero for row in results.patients),
        most=ROWS_ON_PAGE,
        confusion=confusion,
        analyses=_with_figures(results.analyses, drawn),
        response_figures=[
            _uri(svg) for name, svg in drawn.items() if name.startswith(("waterfall", "spider", "swimmer"))
        ],
        agreement_figures=[_uri(svg) for name, svg in drawn.items() if name.startswith("agreement")],
    )


def survival_page(source: str, analysis: Analysis, drawn: Figures, excluded: Sequence[Mapping[str, Any]]) -> str:
    return render(
        "survival.html", source=source, analyses=_with_figures([analysis], drawn), excluded=excluded, most=ROWS_ON_PAGE
    )


def _course(assessment: Assessment, on_scale: CallOnScale) -> np.ndarray:
    """The days and percent changes from the first baseline that has a follow-up."""
    assessed = [found for row in counted_rows(assessment) if (found := on_scale(row)) and row.day is not None]
    number = next((visit.row.period for visit in assessed if visit.call != Rano.BASELINE), None)
    start_day = next((period.baseline_day for period in assessment.periods if period.period == number), None) or 0
    changes = [
        ((visit.row.day or 0) - start_day, visit.change_percent)
        for visit in assessed
        if visit.row.period == number and visit.change_percent is not None
    ]
    return np.array([(0, 0), *changes], float)


def _with_figures(analyses: Sequence[Analysis], drawn: Figures) -> list[tuple[Analysis, str | None]]:
    return [(analysis, _uri(drawn[_stem(f"km {analysis.name}")]) if analysis.curves else None) for analysis in analyses]


def _stem(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower().replace("'", "")).strip("_")[:100]


def _uri(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
