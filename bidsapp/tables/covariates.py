"""Table columns as variables of a survival model."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from bidsapp.errors import InputError
from bidsapp.tables.cells import NUMBER, Row
from bidsapp.tables.clinical_columns import common_name
from bidsapp.tables.clinical_words import SEXES, read_age, read_idh_mutant
from bidsapp.tables.read import column_name

MAX_LEVELS = 12
DEFAULT_COVARIATES = ("age", "sex", "idh")


def _idh(row: Row, column: str) -> str | None:
    return {True: "mutant", False: "wild type", None: None}[read_idh_mutant(row, column)]


CLOSED_CATEGORIES: dict[str, Callable[[Row, str], str | None]] = {
    "sex": lambda row, column: row.choice(column, SEXES),
    "idh": _idh,
}


def read_covariates(rows: Mapping[str, Row], columns: Sequence[str]) -> pd.DataFrame:
    """A column of mostly numbers must be all numbers; any other is a category. Indexed by the keys of `rows`."""
    variables = {}
    for column in columns:
        cells = [cell for row in rows.values() if (cell := row.text(column))]
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        if common_name(column) == "age" and numbers:
            variables[column] = pd.Series({key: read_age(row, column) for key, row in rows.items()}, dtype=float)
        elif 2 * numbers > len(cells):
            variables[column] = pd.Series({key: row.number(column) for key, row in rows.items()}, dtype=float)
        else:
            variables[column] = read_categories(rows, column)
    return pd.DataFrame(variables, index=list(rows))


def read_categories(rows: Mapping[str, Row], column: str) -> pd.Series:
    """Cells that differ only in case, spacing, Unicode form or how a number is written are one category.

    So are all the words for one sex, or for one IDH status.
    """
    cells = {key: _written(row, column) for key, row in rows.items() if row.text(column)}
    read = CLOSED_CATEGORIES.get(common_name(column))
    if read and not all(map(NUMBER.fullmatch, cells.values())):
        meanings = {key: meaning for key in cells if (meaning := read(rows[key], column))}
        one_word_each = len({_plain(cells[key]) for key in meanings}) == len(set(meanings.values()))
        cells = {key: cells[key] for key in meanings} if one_word_each else meanings
    spellings = {_plain(cell): cell for cell, _ in reversed(Counter(cells.values()).most_common())}
    if len(spellings) > MAX_LEVELS:
        cause = f"one of {len(spellings)} different values; a category may have at most {MAX_LEVELS}"
        raise rows[next(iter(cells))].error(column, cause)
    return pd.Series({key: spellings[_plain(cell)] for key, cell in cells.items()}, index=list(rows), dtype=object)


def _written(row: Row, column: str) -> str:
    cell = row.required(column)
    return f"{row.number(column):g}" if NUMBER.fullmatch(cell) else cell


def _plain(cell: str) -> str:
    return "".join(unicodedata.normalize("NFKC", cell).casefold().rstrip(".").split())


def cohort_covariates(
    facts: Mapping[str, Sequence[Row]], named: Sequence[str] | None
) -> tuple[pd.DataFrame, list[str]]:
    """The Cox models' covariates, indexed by patient, and notes on them. A patient's rows are in order of time."""
    table = next((row.table for rows in facts.values() for row in rows), None)
    columns = table.columns if table else []
    # A column may be asked for by the header that it was given, or by gliometry's name for it.
    by_header = {column_name(header): name for name, header in table.headers.items()} if table else {}
    asked = [by_header.get(column_name(name), column_name(name)) for name in named or ()]
    if absent := [name for name in asked if name not in columns]:
        raise InputError(f"--adjust: {table.path if table else 'participants.tsv'} has no column {', '.join(absent)}")

    covariates, notes = pd.DataFrame(index=list(facts)), []
    for name in [name for name in DEFAULT_COVARIATES if name in columns] if named is None else asked:
        rows = {patient: row for patient, own in facts.items() if (row := _own_row(own, name))}
        values = read_covariates(rows, [name])[name].reindex(list(facts))
        # Nobody asked for these, so one that is mostly missing must not cost the analysis its patients.
        if named is None and values.notna().mean() < 0.8:
            notes.append(
                f"{name} is not in the Cox models, since over a fifth of the patients lack it; --adjust puts it in"
            )
        else:
            covariates[name] = values
    return covariates, notes


def _own_row(rows: Sequence[Row], column: str) -> Row | None:
    """The first that gives the patient's value. Only an age may change from visit to visit."""
    given = [row for row in rows if row.text(column)]
    if column != "age" and len({row.cells[column] for row in given}) > 1:
        values = read_covariates({str(row.line): row for row in given}, [column])[column].dropna()
        if values.nunique() > 1:
            raise given[-1].error(column, "but it differs between this patient's rows, so it cannot be a covariate")
    return given[0] if given else None
