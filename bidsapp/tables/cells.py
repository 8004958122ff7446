"""A table that has been read, and its cells as text, numbers, dates and words."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import dateutil.parser

from bidsapp.errors import InputError
from bidsapp.tables.words import DITTO_MARKS, MISSING, SPREADSHEET_ERRORS, YES_NO, Vocabulary

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Thousands separators that cannot be decimal marks: spaces, or one mark before the other.
GROUPED = re.compile(r"[+-]?\d{1,3}(?:(?P<gap>[\s'])\d{3}(?:[.,]\d+)?|(?P<mark>[.,])\d{3}(?!(?P=mark))[.,]\d+)")
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
YEAR_LAST = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{4}\b")
UNAMBIGUOUS_DATE = re.compile(
    r"\d{4}[./-]\d{1,2}[./-]\d{1,2}|\d{8}\b|(?=.*[A-Za-z]{3})(?=.*\b\d{4}\b)(?=.*\b\d{1,2}\b)"
)
YEARS = range(1800, 2201)  # wide, since de-identification shifts dates by up to a century

Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class Table:
    path: Path | str  # or words for a table that is no file
    columns: list[str]
    cells: dict[int, list[str]]  # by line number
    headers: dict[str, str] = field(default_factory=dict)  # each column's header as it was typed
    separator: str = "\t"

    @cached_property
    def rows(self) -> list["Row"]:
        return [Row(self, line, dict(zip(self.columns, cells))) for line, cells in self.cells.items()]

    @cached_property
    def by_column(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(self.columns, ()) | dict(zip(self.columns, zip(*self.cells.values())))

    @cached_property
    def decimal_marks(self) -> dict[str, set[str]]:
        """For each column, the marks that surely set off decimals in a number such as 1.250."""
        proven = {name: _proven_marks(cells) for name, cells in self.by_column.items()}
        # Tables with semicolons come from countries where a point sets off thousands.
        elsewhere = set().union(*proven.values()) or (set() if self.separator == ";" else {"."})
        marks = {}
        for name, cells in self.by_column.items():
            counts = "day" in name or any(cell.isdecimal() and len(cell) > 2 for cell in cells)
            marks[name] = proven[name] or (set() if counts else elsewhere)
        return marks

    @cached_property
    def signed(self) -> set[str]:
        """The columns with a cell `+`, where `-` is a negative result and not a missing one."""
        return {name for name, cells in self.by_column.items() if "+" in cells}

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
        header = self.table.headers.get(column, column)
        return InputError(f"{self.table.path}, line {self.line}: {header} is {self.cells.get(column, '')!r}, {cause}")

    def text(self, column: str) -> str | None:
        if not (cell := self.cells.get(column)):
            return None
        lower = cell.lower()
        if lower in MISSING:
            return cell if cell == "-" and column in self.table.signed else None
        if lower in DITTO_MARKS:
            raise self.error(column, "a ditto mark; write the value out")
        if cell[0] == "#" and (lower in SPREADSHEET_ERRORS or cell.startswith("###")):
            raise self.error(column, "a spreadsheet's error; mend the cell, or empty it if the value is unknown")
        return cell

    def required(self, column: str) -> str:
        if (cell := self.text(column)) is None:
            raise self.error(column, "but every row needs one")
        return cell

    def number(self, column: str, *, minimum: float = -math.inf) -> float | None:
        if (cell := self.text(column)) is None:
            return None
        cell = cell.replace("\u2212", "-")
        if not NUMBER.fullmatch(cell):
            if not (grouped := GROUPED.fullmatch(cell)):
                raise self.error(column, "which is not a number; write it without units or thousands separators")
            cell = cell.replace(grouped["gap"] or grouped["mark"], "")
        if not math.isfinite(value := float(cell.replace(",", "."))):
            raise self.error(column, "which is too large a number")
        if MAYBE_THOUSANDS.fullmatch(cell) and cell[-4] not in self.table.decimal_marks[column]:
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
            date = dateutil.parser.parse(cell, dayfirst=day_first, ignoretz=True)
        except (ValueError, OverflowError):
            raise self.error(column, "which is not a date; write it as YYYY-MM-DD") from None
        # The parser would make 2020 of the year 0020.
        if date.year not in YEARS or str(date.year) not in cell:
            raise self.error(column, f"whose year is not from {YEARS[0]} to {YEARS[-1]}")
        return date

    def choice(self, column: str, vocabulary: Vocabulary[Meaning]) -> Meaning | None:
        if (cell := self.text(column)) is None:
            return None
        try:
            return vocabulary.meaning(cell)
        except KeyError:
            raise self.error(column, f"but must be one of: {vocabulary.examples}") from None

    def flag(self, column: str) -> bool | None:
        return self.choice(column, YES_NO)


def _proven_marks(cells: tuple[str, ...]) -> set[str]:
    numbers = [cell for cell in set(cells) if NUMBER.fullmatch(cell) and not MAYBE_THOUSANDS.fullmatch(cell)]
    return {mark for mark in ".," if any(mark in cell for cell in numbers)}
