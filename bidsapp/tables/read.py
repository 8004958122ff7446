"""The one table reader: TSV, CSV and Excel files as people save them."""

import csv
import io
import logging
import re
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from zipfile import BadZipFile

from bidsapp.errors import InputError
from bidsapp.tables.cells import NUMBER, Table
from bidsapp.tables.words import words_of

MAX_BYTES = 100 * 2**20
HEADER_WITHIN_LINES = 30
SUFFIXES = (".tsv", ".csv", ".xlsx")
SEPARATORS = "\t;,|"
RULE = re.compile(r"[-=:+|_ ]*(--|==)[-=:+|_ ]*")  # under the header of a Markdown or plain-text table
SUMMARY_WORDS = frozenset(
    [
        *("total", "totals", "subtotal", "sum", "mean", "average", "avg", "median", "sd", "stdev", "std"),
        *("min", "minimum", "max", "maximum", "count", "summe", "gesamt", "mittelwert", "moyenne", "totale", "totaal"),
    ]
)

Lines = dict[int, list[str]]  # the cells of each line that has any, by its number in the file
Namer = Callable[[str], str]


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def find_table(stem: Path) -> Path | None:
    """The table of this name, as TSV, CSV or Excel, in any letter case."""
    names = {f"{stem.name}{suffix}".lower() for suffix in SUFFIXES}
    paths = sorted(path for path in stem.parent.glob("*.*") if path.name.lower() in names)
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1].name} both exist, and only one can count; move the other away")
    return paths[0] if paths else None


def read_table(path: Path, required: Sequence[str], name: Namer = column_name) -> Table:
    """The table whose header line has the `required` columns, once `name` has turned each header into a name."""
    separator = "\t"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES // 2**20} MB")
        if path.suffix.lower() == ".xlsx":
            lines = _excel_lines(path, required, name)
        else:
            lines, separator = _text_lines(path, required, name)
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read as a table: {getattr(error, 'strerror', None) or error}") from error
    return make_table(path, lines, required, name, separator)


def make_table(source: Path | str, lines: Lines, required: Sequence[str], name: Namer, separator: str = "\t") -> Table:
    start = _header_line(lines, required, name)
    header = lines.get(start, [])
    names = [name(cell) for cell in header]
    if missing := [column for column in required if column not in names]:
        found = ", ".join(cell for cell in header if cell and cell.isprintable())[:200] or "none"
        raise MissingColumn(
            f"{source}: no column {', '.join(missing)}; found {found}. "
            "A table is UTF-8 text or .xlsx, with a header line"
        )
    if twice := {column for column in names if column and names.count(column) > 1}:
        raise InputError(f"{source}: more than one column is named {', '.join(sorted(twice))}")
    width = max((index + 1 for index, column in enumerate(names) if column), default=0)
    cells = {}
    for number, values in lines.items():
        if number <= start or values == header or RULE.fullmatch("".join(values)):
            continue
        if any(values[width:]):
            raise InputError(f"{source}, line {number}: more cells than the header has names")
        cells[number] = values[:width] + [""] * (width - len(values))
    _refuse_summaries(source, cells)
    return Table(source, names[:width], cells, dict(zip(names, header)), separator)


class MissingColumn(InputError):
    """A table lacks a column that it must have."""


def _refuse_summaries(source: Path | str, cells: Lines) -> None:
    """A line of totals or means would pass for a patient. A word that many rows begin with, as Total may, is data."""
    firsts = {number: next(filter(None, values), "") for number, values in cells.items()}
    labels = [first.lower() for first in firsts.values()]
    for number in list(firsts)[-len(SUMMARY_WORDS) :]:
        words = [word for word in words_of(firsts[number]) if word not in ("grand", "n") and not NUMBER.fullmatch(word)]
        if words and set(words) <= SUMMARY_WORDS and labels.count(firsts[number].lower()) == 1:
            raise InputError(f"{source}, line {number}: {firsts[number]!r} begins a line of totals; remove that line")


def _header_line(lines: Lines, required: Collection[str], name: Namer) -> int:
    best, best_likeness = 0, (-1, False)
    for number, cells in lines.items():
        if (likeness := _likeness(cells, required, name)) > best_likeness:
            best, best_likeness = number, likeness
        if likeness == (len(required), True) or number >= HEADER_WITHIN_LINES:
            break
    return best


def _likeness(cells: Sequence[str], required: Collection[str], name: Namer) -> tuple[int, bool]:
    return len(set(required) & set(map(name, cells))), sum(map(bool, cells)) > 1


def _text_lines(path: Path, required: Sequence[str], name: Namer) -> tuple[Lines, str]:
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace") + "\n"
    top = text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]

    def likeness(mark: str) -> tuple[int, bool]:
        lines = {number: next(csv.reader([line], delimiter=mark), []) for number, line in enumerate(top, 1)}
        return _likeness(lines[_header_line(lines, required, name)], required, name)

    separator = max((mark for mark in SEPARATORS if mark in text), key=likeness, default="\t")
    lines = _split(text, separator)
    if '"' in text and any(cell.startswith((separator, "\n")) for cells in lines.values() for cell in cells):
        # A cell that is one quotation mark is a ditto mark, and opens no quoted text.
        mark = re.escape(separator)
        lines = _split(re.sub(rf'(?m)(^|{mark}) *" *(?={mark}|$)', r'\1""""', text), separator)
    width = max(map(len, lines.values()), default=0)
    for number, cells in lines.items():
        if any("\n" in cell and cell.count(separator) >= width - 1 for cell in cells):
            raise ValueError(f"a quotation mark on line {number} is not closed, and swallows the line after it")
    return _filled(lines), separator


def _split(text: str, separator: str) -> Lines:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t")
    lines, number = {}, 1
    for cells in reader:
        lines[number], number = cells, reader.line_num + 1
    return lines


def _filled(lines: Lines) -> Lines:
    stripped = {number: [cell.strip() for cell in cells] for number, cells in lines.items()}
    return {number: cells for number, cells in stripped.items() if any(cells)}


def _excel_lines(path: Path, required: Sequence[str], name: Namer) -> Lines:
    """Of the one sheet that has the columns."""
    sheets = {title: lines for title, lines in _read_sheets(path).items() if lines}
    headers = {title: lines[_header_line(lines, required, name)] for title, lines in sheets.items()}
    if not sheets:
        return {}
    chosen = max(sheets, key=lambda title: _likeness(headers[title], required, name))
    for title in (title for title in sheets if title != chosen):
        if required and required[0] in map(name, headers[title]):
            raise ValueError(f"the sheets {chosen!r} and {title!r} both have {required[0]}; keep all in one sheet")
        logging.getLogger(__name__).info("%s: read the sheet %r, and not %r", path.name, chosen, title)
    return sheets[chosen]


def _read_sheets(path: Path) -> dict[str, Lines]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = openpyxl.load_workbook(path, data_only=True)
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError("it is not an Excel workbook") from error
    sheets = {}
    for sheet in book.worksheets:
        values = sheet.iter_rows(min_row=1, min_col=1, values_only=True)
        lines = {number: ["" if cell is None else str(cell) for cell in row] for number, row in enumerate(values, 1)}
        # A cell that is merged down over several rows holds for each of them.
        for span in sheet.merged_cells.ranges:
            for number in range(span.min_row + 1, span.max_row + 1):
                lines[number][span.min_col - 1] = lines[span.min_row][span.min_col - 1]
        sheets[sheet.title] = _filled(lines)
    return sheets
