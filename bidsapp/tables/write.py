"""The one table writer."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bidsapp.files import write_file
from bidsapp.tables.cells import NUMBER


def write_table(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    write_cells(path, columns, (map(row.get, columns) for row in rows))


def write_cells(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """A BIDS TSV file: `n/a` for what is missing, and no cell that a spreadsheet would run as a formula."""
    lines = ("\t".join(map(format_cell, cells)) + "\n" for cells in (columns, *rows))
    write_file(path, "".join(lines))


def format_cell(value: Any) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, float):
        return f"{value + 0:.8g}" if math.isfinite(value) else "n/a"
    if isinstance(value, bool):
        return str(value).lower()
    text = " ".join(str(value).replace('"', "'").split())
    if text.startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(text):
        return f"'{text}"
    return text or "n/a"
