"""Which figures a cohort gets, and their file names."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bidsapp.cohort.agreement import bland_altman
from bidsapp.cohort.results import CohortResults
from bidsapp.cohort.scales import RANO_2D, RANO_VOLUME
from bidsapp.cohort.survival import Analysis
from bidsapp.files import fingerprint
from bidsapp.report.response_plots import spider, swimmer, waterfall
from bidsapp.report.score_plots import bland_altman_plot, roc_plot
from bidsapp.report.survival_plots import forest, kaplan_meier
from bidsapp.response.assess import Assessment
from bidsapp.response.change import AREA, NONENHANCING, VOLUME
from bidsapp.response.outcome import CallOnScale, by_diameters, by_nonenhancing, by_volume, counted_rows, outcome
from bidsapp.response.records import Rano

Figures = dict[str, str]  # SVG text by file stem

MEASURES = (
    (RANO_2D.name, "the sum of products", AREA, by_diameters),
    (RANO_VOLUME.name, "enhancing volume", VOLUME, by_volume),
    ("nonenhancing", "non-enhancing volume", NONENHANCING, by_nonenhancing),
)
READABLE = {
    "nonenhancing_ml": "non-enhancing volume (mL)",
    "enhancing_ml": "enhancing volume (mL)",
    "_ml": " volume (mL)",
    "spd_mm2": "sum of products (mm\u00b2)",
    "progression_day": "day of progression",
}


def survival_figures(analyses: Sequence[Analysis]) -> Figures:
    drawn = {}
    for analysis in (analysis for analysis in analyses if not analysis.nothing_to_show):
        name = analysis.question.name
        if analysis.curves:
            drawn[file_stem("km", name)] = kaplan_meier(analysis)
        if terms := [term for term in analysis.cox.terms if term.hr is not None]:
            drawn[file_stem("forest", name)] = forest(analysis.question, terms)
    return drawn


def cohort_figures(results: CohortResults) -> Figures:
    drawn, comparisons = dict(_changes(results.assessments)), results.comparisons
    by_area = any(row.diameters.best_response for row in results.patients)
    calls, measure = (RANO_2D, "diameters") if by_area else (RANO_VOLUME, "volume")
    if followed := [assessment for assessment in results.assessments if calls.dated_levels(assessment)]:
        drawn["swimmer"] = swimmer(followed, calls, measure)
    for name, pairs in comparisons.pairs.items():
        drawn[file_stem("agreement", name)] = bland_altman_plot(readable(name), pairs, bland_altman(*pairs.T) or ())
    if comparisons.roc:
        area, false_positive, true_positive = comparisons.roc
        drawn["agreement_roc"] = roc_plot("residual over 1 mL", {f"AUC {area:.2f}": (false_positive, true_positive)})
    return drawn


def file_stem(kind: str, name: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "_", f"{kind} {name}".lower().replace("'", "")).strip("_")
    # Two names in another alphabet, or two long ones, must not share a file.
    return stem if name.isascii() and len(stem) <= 100 else f"{stem[:100]}_{fingerprint(name)[:6]}"


def readable(comparison: str) -> str:
    for column, words in READABLE.items():
        comparison = comparison.replace(column, words)
    return comparison


def _changes(assessments: Sequence[Assessment]) -> Iterator[tuple[str, str]]:
    for name, measure, scale, on_scale in MEASURES:
        changes, courses = [], []
        for assessment in assessments:
            found, _ = outcome(assessment, on_scale)
            if found.best_response and found.best_change_percent is not None:
                changes.append((found.best_change_percent, found.best_response))
            if found.best_response and len(course := _course(assessment, on_scale)) > 1:
                courses.append((course, found.best_response))
        if changes:
            yield f"waterfall_{name}", waterfall(changes, scale, measure)
        if courses:
            yield f"spider_{name}", spider(courses, scale, measure)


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
