"""Typed records to a table's cells, and back."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import is_dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

from bidsapp.columns import Column, columns_of
from bidsapp.errors import InputError
from bidsapp.labels import NO_SESSION
from bidsapp.tables.read import read_table
from bidsapp.tables.words import YES_NO

Record = TypeVar("Record")


def record_cells(records: Iterable[Any], columns: Sequence[Column]) -> list[tuple[Any, ...]]:
    return list(map(attrgetter(*(column.attribute for column in columns)), records))


def chosen_columns(record_type: type, omit: Collection[str] = ()) -> list[Column]:
    return [column for column in columns_of(record_type) if column.name not in omit]


def read_records(path: Path, record_type: type[Record], **given: Any) -> list[Record]:
    """From a table that gliometry wrote, now or in an earlier release. `given` are the fields that it leaves out."""
    table = read_table(path, ["session_id"])
    known = {column.name: column for column in chosen_columns(record_type)}
    readers = [(index, known[name]) for index, name in enumerate(table.columns) if name in known]
    parts, records = _inner_records(cast(type, record_type)), []
    for line, cells in table.cells.items():
        values: dict[str, Any] = {"session_id": NO_SESSION, **given}
        inner: dict[str, dict[str, Any]] = {name: {} for name in parts}
        try:
            for index, column in readers:
                if cells[index] not in ("n/a", ""):
                    outer, _, name = column.attribute.rpartition(".")
                    (inner[outer] if outer else values)[name] = _parser(column.kind)(cells[index])
            records.append(record_type(**values, **{name: parts[name](**inner[name]) for name in parts}))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path}, line {line}: not as gliometry wrote it ({error}); delete it, and run again"
            ) from None
    return records


@cache
def _inner_records(record_type: type) -> dict[str, Any]:
    return {name: kind for name, kind in get_type_hints(record_type).items() if is_dataclass(kind)}


def _parser(kind: type) -> Callable[[str], Any]:
    return YES_NO.meaning if kind is bool else kind
