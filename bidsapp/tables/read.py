"""The one table reader and the one table writer."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import dateutil.parser
import pandas as pd
from python_calamine import CalamineError

from bidsapp.errors import InputError
from bidsapp.files import write_file

MAX_BYTES = 100 * 2**20
HEADER_WITHIN_LINES = 30
SUFFIXES = (".tsv", ".csv", ".xlsx")
MISSING = frozenset(["", "n/a", "na", "nan", "#n/a", "n.a.", "null", "-", "\u2013", "\u2014", "?", "unknown"])
YES_NO = dict.fromkeys(["1", "1.0", "1,0", "yes", "y", "true"], True) | dict.fromkeys(
    ["0", "0.0", "0,0", "no", "n", "false", "none"], False
)

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Thousands separators that cannot be decimal marks: spaces, or one mark before the other.
GROUPED = re.compile(r"[+-]?\d{1,3}(?:(?P<gap>[\s'])\d{3}(?:[.,]\d+)?|(?P<mark>[.,])\d{3}(?!(?P=mark))[.,]\d+)")
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
YEAR_LAST = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{4}\b")
UNAMBIGUOUS_DATE = re.compile(
    r"\d{4}[./-]\d{1,2}[./-]\d{1,2}|\d{8}\b|(?=.*[A-Za-z]{3})(?=.*\b\d{4}\b)(?=.*\b\d{1,2}\b)"
)

Choice = TypeVar("Choice")


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    cells: dict[int, list[str]]  # by line number

    @cached_property
    def rows(self) -> list["Row"]:
        return [Row(self, line, dict(zip(self.columns, cells))) for line, cells in self.cells.items()]

    @cached_property
    def decimal_marks(self) -> dict[str, set[str]]:
        """For each column, the marks in numbers where they cannot be separating thousands."""
        return {
            name: {
                mark
                for cell in cells
                if NUMBER.fullmatch(cell) and not MAYBE_THOUSANDS.fullmatch(cell)
                for mark in ".,"
                if mark in cell
            }
            for name, cells in zip(self.columns, zip(*self.cells.values()))
        }

    @cached_property
    def signed(self) -> set[str]:
        """The columns with a cell `+`, where `-` is a negative result and not a missing one."""
        return {name for name, cells in zip(self.columns, zip(*self.cells.values())) if "+" in cells}

    @cached_property
    def day_first(self) -> set[bool]:
        """The orders of day and month that the table's dates prove."""
        dates = [match for cells in self.cells.values() for cell in cells if (match := YEAR_LAST.match(cell))]
        return {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[2])) > 12}


@dataclass(frozen=True)
class Row:
    """Each reader gives None for a missing cell or column, and names the cell that it cannot read."""

    table: Table
    line: int
    cells: dict[str, str]

    def error(self, column: str, cause: str) -> InputError:
        return InputError(f"{self.table.path}, line {self.line}: {column} is {self.cells.get(column, '')!r}, {cause}")

    def text(self, column: str) -> str | None:
        cell = self.cells.get(column, "")
        return None if cell.lower() in MISSING and not (cell == "-" and column in self.table.signed) else cell

    def required(self, column: str) -> str:
        if (cell := self.text(column)) is None:
            raise self.error(column, "but every row needs one")
        return cell

    def number(self, column: str, *, minimum: float = -math.inf) -> float | None:
        if (cell := self.text(column)) is None:
            return None
        cell = cell.replace("\u2212", "-")
        if grouped := GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["gap"] or grouped["mark"], "")
        if not NUMBER.fullmatch(cell) or not math.isfinite(value := float(cell.replace(",", "."))):
            raise self.error(column, "which is not a number; write it without units or thousands separators")
        if MAYBE_THOUSANDS.fullmatch(cell):
            marks = self.table.decimal_marks[column] or set().union(*self.table.decimal_marks.values()) or {"."}
            if cell[-4] not in marks:
                raise self.error(column, f"which could be {value:g} or {value * 1000:.0f}; remove thousands separators")
        if value < minimum:
            raise self.error(column, f"but it cannot be below {minimum:g}")
        return value

    def date(self, column: str) -> datetime | None:
        """The local date and time; a time zone is dropped."""
        if (cell := self.text(column)) is None:
            return None
        day_first = False
        if match := YEAR_LAST.match(cell):
            first, second = int(match[1]), int(match[2])
            if first != second and max(first, second) <= 12 and len(self.table.day_first) != 1:
                raise self.error(column, "an ambiguous date: day and month could be swapped; write it as YYYY-MM-DD")
            day_first = first > 12 or self.table.day_first == {True}
        elif not UNAMBIGUOUS_DATE.match(cell):
            raise self.error(column, "an ambiguous date, or none; write it as YYYY-MM-DD")
        try:
            return dateutil.parser.parse(cell, dayfirst=day_first, ignoretz=True)
        except (ValueError, OverflowError):
            raise self.error(column, "which is not a date; write it as YYYY-MM-DD") from None

    def choice(self, column: str, choices: Mapping[str, Choice]) -> Choice | None:
        """The value of the key that the cell spells, whatever its case, spaces and dashes."""
        if (cell := self.text(column)) is None:
            return None
        if (key := re.sub(r"[\s_-]", "", cell.lower())) not in choices:
            raise self.error(column, f"but must be one of: {', '.join(choices)}")
        return choices[key]

    def flag(self, column: str) -> bool | None:
        return self.choice(column, YES_NO)


def find_table(stem: Path) -> Path | None:
    """The table of this name, as TSV, else CSV, else Excel."""
    paths = (stem.with_name(stem.name + suffix) for suffix in SUFFIXES)
    return next((path for path in paths if path.exists() or path.is_symlink()), None)


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The table whose header line names the `required` columns. Column names come back as `column_name` gives them."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES // 2**20} MB")
        lines = _excel_lines(path, required) if path.suffix.lower() == ".xlsx" else _text_lines(path, required)
    except (OSError, ValueError, csv.Error, CalamineError) as error:
        raise InputError(f"{path}: cannot be read as a table: {getattr(error, 'strerror', None) or error}") from error
    start = _header_index(lines, required)
    names = [column_name(cell) for cell in lines[start]] if lines else []
    if missing := [name for name in required if name not in names]:
        found = ", ".join(filter(str.isprintable, names))[:200] or "none"
        raise InputError(
            f"{path}: no column {', '.join(missing)}; found {found}. A table is UTF-8 text or .xlsx, with a header line"
        )
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path}: more than one column is named {', '.join(sorted(twice))}")
    width = max(index for index, name in enumerate(names) if name) + 1
    cells = {}
    for number, line in enumerate(lines[start + 1 :], start + 2):
        values = [cell.strip() for cell in line]
        if any(values[width:]):
            raise InputError(f"{path}, line {number}: more cells than the header has names")
        if any(values):
            cells[number] = values[:width]
    return Table(path, names[:width], cells)


def _header_index(lines: Sequence[Sequence[str]], required: Sequence[str]) -> int:
    top = lines[:HEADER_WITHIN_LINES]
    return max(range(len(top)), key=lambda index: _likeness(top[index], required), default=0)


def _likeness(line: Sequence[str], required: Sequence[str]) -> tuple[int, bool]:
    return len(set(required) & set(map(column_name, line))), sum(map(bool, line)) > 1


def _text_lines(path: Path, required: Sequence[str]) -> list[list[str]]:
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
    if not text.strip():
        return []
    lines = text.split("\n")
    separator = max(
        "\t;,|",
        key=lambda mark: max(
            _likeness(next(csv.reader([line], delimiter=mark), []), required) for line in lines[:HEADER_WITHIN_LINES]
        ),
    )
    width = max(line.count(separator) for line in lines) + 1
    frame = pd.read_csv(
        io.StringIO(text), sep=separator, names=range(width), dtype=object, na_filter=False, skip_blank_lines=False
    )
    return frame.to_numpy().tolist()


def _excel_lines(path: Path, required: Sequence[str]) -> list[list[str]]:
    """The first sheet that has the columns."""
    frames = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    sheets = [frame.fillna("").to_numpy().tolist() for frame in frames.values() if not frame.empty]
    return max(sheets, key=lambda lines: _likeness(lines[_header_index(lines, required)], required), default=[])


def write_table(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """A BIDS TSV file: `n/a` for what is missing, and no cell that a spreadsheet would run as a formula."""
    lines = [map(format_cell, columns), *(map(format_cell, map(row.get, columns)) for row in rows)]
    write_file(path, "".join("\t".join(line) + "\n" for line in lines))


def format_cell(value: Any) -> str:
    if isinstance(value, float):
        return "n/a" if not math.isfinite(value) else f"{value + 0:.8g}"
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else " ".join(str(value).replace('"', "'").split())
    if text.startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(text):
        return f"'{text}"
    return text or "n/a"
