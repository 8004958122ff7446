"""Table columns as variables of a survival model."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from bidsapp.tables.read import NUMBER, Row

MAX_LEVELS = 12


def read_covariates(rows: Mapping[str, Row], columns: Sequence[str]) -> pd.DataFrame:
    """A column of mostly numbers must be all numbers; any other is a category. Indexed by the keys of `rows`."""
    variables = {}
    for column in columns:
        cells = [cell for row in rows.values() if (cell := row.text(column))]
        if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
            variables[column] = pd.Series({key: row.number(column) for key, row in rows.items()}, dtype=float)
        else:
            variables[column] = read_categories(rows, column)
    return pd.DataFrame(variables, index=list(rows))


def read_categories(rows: Mapping[str, Row], column: str) -> pd.Series:
    """Cells that differ only in case, Unicode form, a final period or how a number is written are one category."""
    cells = {
        key: f"{row.number(column):g}" if NUMBER.fullmatch(cell) else cell
        for key, row in rows.items()
        if (cell := row.text(column))
    }
    spellings = {_spoken(cell): cell for cell, _ in reversed(Counter(cells.values()).most_common())}
    if len(spellings) > MAX_LEVELS:
        cause = f"one of {len(spellings)} different values; a category may have at most {MAX_LEVELS}"
        raise rows[next(iter(cells))].error(column, cause)
    return pd.Series({key: spellings[_spoken(cell)] for key, cell in cells.items()}, index=list(rows), dtype=object)


def _spoken(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
