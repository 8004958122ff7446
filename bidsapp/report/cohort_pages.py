"""group.html, and the page of `gliometry survival`."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from bidsapp.cohort.facts import column_title
from bidsapp.cohort.results import CohortResults
from bidsapp.cohort.survival import RATE_MONTHS, Analysis
from bidsapp.cohort.table1 import Table1Row
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.measures import NOT_VALIDATED, Measurements
from bidsapp.labels import Phase
from bidsapp.report import numbers
from bidsapp.report.cohort_figures import Figures, file_stem, readable
from bidsapp.report.methods import Methods
from bidsapp.report.pages import render
from bidsapp.report.plots import capitalized
from bidsapp.report.survival_plots import term_title

TABLE1_TITLES = {
    "residual_ml": "residual enhancing volume, mL",
    "baseline_enhancing_ml": "enhancing volume at baseline, mL",
    "baseline_nonenhancing_ml": "non-enhancing volume at baseline, mL",
    "baseline_spd_mm2": "sum of products at baseline, mm\u00b2",
}


def group_page(
    results: CohortResults,
    drawn: Figures,
    methods: Methods,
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
    return _render(
        "group.html",
        drawn,
        results=results,
        measured=measured,
        marks=marks,
        methods=methods,
        criteria=results.assessments[0].course.criteria,
        notes=notes,
        statuses=Counter(row.status for row in burden),
        zeros=Counter(row.day_zero for row in results.patients),
        confusion=confusion,
        table1=_table1_lines(results.table1),
        burden={(row.participant_id, row.session_id): row for row in burden},
        responses={(row.participant_id, row.session_id): row for one in results.assessments for row in one.rows},
    )


def survival_page(source: str, analysis: Analysis, drawn: Figures, excluded: Sequence[Mapping[str, Any]]) -> str:
    return _render("survival.html", drawn, table_name=source, analysis=analysis, excluded=excluded)


def _render(template: str, drawn: Figures, **values: Any) -> str:
    figures = {
        name: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}" for name, svg in drawn.items()
    }
    helpers = {one.__name__: one for one in (file_stem, readable, capitalized, column_title, term_title)}
    return render(template, figures=figures, numbers=numbers, rate_months=RATE_MONTHS, **helpers, **values)


def _table1_lines(rows: Sequence[Table1Row]) -> list[list[str]]:
    """With a column for each group; the first line is the headings."""
    groups = list(dict.fromkeys((row.by, row.group) for row in rows))
    cells: dict[tuple[str, str | None], dict[tuple[str | None, str], str]] = {}
    for row in rows:
        cells.setdefault((row.characteristic, row.level), {})[row.by, row.group] = row.summary
    lines, previous = [["", "", *(f"{column_title(by)}: {group}" if by else "All" for by, group in groups)]], None
    for (name, level), summaries in cells.items():
        title = "" if name == previous else capitalized(TABLE1_TITLES.get(name) or column_title(name))
        lines.append([title, level or "", *(summaries.get(group, "") for group in groups)])
        previous = name
    return lines
