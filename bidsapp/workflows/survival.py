"""Survival analysis of any table."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bidsapp.cohort.facts import column_title, usual_reference
from bidsapp.cohort.survival import MONTHS_IN, Question, analyze
from bidsapp.derivatives.cohort_files import SURVIVAL_TABLES, write_figures, write_survival_tables
from bidsapp.derivatives.columns import write_described
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.report.cohort_figures import survival_figures
from bidsapp.report.cohort_pages import survival_page
from bidsapp.tables.cells import Table
from bidsapp.tables.clinical_columns import common_name, is_last_resort_id
from bidsapp.tables.clinical_words import EVENTS
from bidsapp.tables.covariates import read_categories, read_covariates
from bidsapp.tables.read import column_name, read_table
from bidsapp.tables.words import YES_NO, words_of

logger = logging.getLogger(__name__)

EXCLUDED = {"line": "The row's line in the input table.", "analysis": "What it is left out of.", "reason": "Why."}


def analyze_table(
    path: Path,
    out: Path,
    time: str,
    event: str,
    by: str | None,
    adjust: Sequence[str],
    reference: str | None,
    unit: str | None,
    title: str | None,
) -> None:
    if (
        path.resolve() in [(out / f"{name}.tsv").resolve() for name in (*SURVIVAL_TABLES, "excluded")]
        or (out / "qc.tsv").exists()
    ):
        raise InputError(
            f"{out}: the results would replace the input or the group level's tables; choose another folder"
        )
    time, event, by = column_name(time), column_name(event), by and column_name(by)
    adjust = [name for name in dict.fromkeys(map(column_name, adjust)) if name != by]
    needed = [time, event, *filter(None, [by])]
    table = read_table(path, [*needed, *adjust])
    _require_one_row_each(table)
    _refuse_censoring_flag(table, event)
    rows = {str(row.line): row for row in table.rows}
    excluded = []
    for line, row in list(rows.items()):
        for scope, names in (("all", needed), ("Cox model", adjust)):
            if line in rows and (missing := [name for name in names if row.text(name) is None]):
                excluded.append({"line": row.line, "analysis": scope, "reason": f"{', '.join(missing)} missing"})
                if scope == "all":
                    del rows[line]
    if not rows:
        raise InputError(f"{path}: no row has all of {', '.join(needed)}")

    frame = pd.DataFrame(
        {
            "time": {line: row.number(time, minimum=0) for line, row in rows.items()},
            "event": {line: row.choice(event, EVENTS) for line, row in rows.items()},
        }
    )
    frame["group"] = read_categories(rows, by) if by else "all"
    question = Question(
        name=f"{time} by {by}" if by else time,
        title=title or _title(time, by),
        endpoint=_endpoint(time) or time,
        by=by,
        unit=unit or _unit(time),
        reference=_reference(frame["group"], reference, path),
        term=by or "group",
    )
    if question.unit is None:
        logger.warning("%s does not name its unit, so nothing is given in months; --time-unit says it", time)
    analysis = analyze(question, frame, read_covariates(rows, adjust))

    write_survival_tables(out, [analysis])
    write_described(out / "excluded.tsv", excluded, EXCLUDED)
    figures = survival_figures([analysis])
    write_figures(out, figures)
    write_file(out / "survival.html", survival_page(path.name, analysis, figures, excluded))
    for note in filter(None, [*(test.note for test in analysis.logrank), *(term.note for term in analysis.cox.terms)]):
        logger.warning("%s", note)
    logger.info("%d patients, %d rows incomplete: wrote %s", len(frame), len(excluded), out / "survival.html")


def _unit(column: str) -> str | None:
    named = [unit for unit in MONTHS_IN if {unit, unit[:-1]} & set(words_of(column))]
    return named[0] if len(named) == 1 else None


def _endpoint(column: str) -> str | None:
    return next((word for word in words_of(column) if word in ("os", "pfs", "ttp")), None)


def _title(time: str, by: str | None) -> str:
    endpoint = _endpoint(time)
    name = column_title(endpoint) if endpoint else "survival"
    return f"{name} by {column_title(by)}" if by else name


def _refuse_censoring_flag(table: Table, event: str) -> None:
    """Under such a name, 1 means an event in some tables and none in others."""
    if "cens" in event and any(map(YES_NO.knows, table.by_column[event])):
        raise InputError(
            f"{table.path}: under {table.headers[event]!r}, 1 or yes could mean censored or not. Give a column such as "
            "`event`, in which it means an event"
        )


def _require_one_row_each(table: Table) -> None:
    """A table of visits would count each patient as often as they came."""
    named = [name for name in table.columns if common_name(name) == "participant_id"]
    ids = named or [name for name in table.columns if is_last_resort_id(name)]
    first_lines: dict[str, int] = {}
    for row in table.rows if ids else []:
        patient = row.required(ids[0]).lower().removeprefix("sub-")
        if (first := first_lines.setdefault(patient, row.line)) != row.line:
            raise row.error(ids[0], f"as it is on line {first}; each patient may have only one row")


def _reference(groups: pd.Series, named: str | None, path: Path) -> str | None:
    levels = {level.lower(): level for level in groups.unique()}
    if named is None:
        return usual_reference(groups)
    if named.lower() not in levels:
        raise InputError(f"{path}: --reference-group {named} is none of {', '.join(levels.values())}")
    return levels[named.lower()]
