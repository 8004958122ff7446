"""Table columns as variables of a survival model, as groups, and for Table 1."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from bidsapp.cohort.facts import CohortFacts
from bidsapp.cohort.survival import EVERYONE
from bidsapp.errors import InputError, shareable
from bidsapp.settings import CohortOptions
from bidsapp.tables.cells import NUMBER, Row, Table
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


def cohort_facts(rows: Mapping[str, Sequence[Row]], options: CohortOptions) -> CohortFacts:
    """From each patient's rows, which are in order of time."""
    table = next((row.table for own in rows.values() for row in own), None)
    adjust, by, describe = (
        _asked(table, option, names or ())
        for option, names in (("--adjust", options.adjust), ("--by", options.by), ("--describe", options.describe))
    )
    usual = [name for name in DEFAULT_COVARIATES if table and name in table.columns]

    def given(name: str) -> dict[str, Row]:
        return {patient: row for patient, own in rows.items() if (row := _own_row(own, name))}

    def frame(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
        return pd.DataFrame(columns, index=list(rows))

    values, notes = {}, []
    for name in dict.fromkeys([*usual, *adjust, *describe]):
        try:
            values[name] = read_covariates(given(name), [name])[name].reindex(list(rows))
        except InputError as error:
            if options.adjust is None or name in (*adjust, *describe):
                raise
            notes.append(f"{name} is not in Table 1: {shareable(str(error))}")
    for name in usual if options.adjust is None else ():
        # Nobody asked for these, so one that is mostly missing must not cost the analysis its patients.
        if values[name].notna().mean() >= 0.8:
            adjust.append(name)
        else:
            notes.append(
                f"{name} is not in the Cox models, since over a fifth of the patients lack it; --adjust puts it in"
            )
    groups = {name: read_categories(given(name), name) for name in by}
    for name in (name for name, found in groups.items() if EVERYONE in set(found)):
        raise InputError(f"--by {name}: one of its values is {EVERYONE}, which the tables use for all the patients")
    covariates = frame({name: values[name] for name in adjust})
    return CohortFacts(covariates, frame(groups), frame(values | groups), tuple(notes))


def _asked(table: Table | None, option: str, names: Sequence[str]) -> list[str]:
    """A column may be asked for by the header that it was given, or by gliometry's name for it."""
    by_header = {column_name(header): name for name, header in table.headers.items()} if table else {}
    asked = list(dict.fromkeys(by_header.get(column_name(name), column_name(name)) for name in names))
    if absent := [name for name in asked if not table or name not in table.columns]:
        raise InputError(f"{option}: {table.path if table else 'participants.tsv'} has no column {', '.join(absent)}")
    return asked


def _own_row(rows: Sequence[Row], column: str) -> Row | None:
    """The first that gives the patient's value. Only an age may change from visit to visit."""
    given = [row for row in rows if row.text(column)]
    if column != "age" and len({row.cells[column] for row in given}) > 1:
        values = read_covariates({str(row.line): row for row in given}, [column])[column].dropna()
        if values.nunique() > 1:
            raise given[-1].error(
                column, "but it differs between this patient's rows, so it is no fact about the patient"
            )
    return given[0] if given else None
