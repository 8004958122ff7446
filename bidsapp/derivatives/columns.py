"""Write a table with the JSON sidecar that gives each column's meaning and unit."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from bidsapp import __version__
from bidsapp.columns import ParticipantId, SessionId, unit_of
from bidsapp.derivatives.layout import FORMAT_VERSION, sidecar
from bidsapp.files import write_json
from bidsapp.tables.records import chosen_columns, record_cells
from bidsapp.tables.write import write_cells, write_table

Record = TypeVar("Record")
Columns = Mapping[str, str]  # each one's meaning, by its name

PARTICIPANT = {"participant_id": get_args(ParticipantId)[1]}
SESSION = {"session_id": get_args(SessionId)[1]}


def write_records(path: Path, records: Iterable[Record], record_type: type[Record], omit: Collection[str] = ()) -> None:
    columns = chosen_columns(record_type, omit)
    write_cells(path, [column.name for column in columns], record_cells(records, columns))
    _write_meanings(path, {column.name: column.meaning for column in columns})


def write_described(path: Path, rows: Iterable[Mapping[str, Any]], columns: Columns) -> None:
    """For a table whose rows are mappings."""
    write_table(path, rows, list(columns))
    _write_meanings(path, columns)


def _write_meanings(path: Path, columns: Columns) -> None:
    described: dict[str, Any] = {}
    for name, meaning in columns.items():
        described[name] = {"Description": meaning}
        if unit := unit_of(name):
            described[name]["Units"] = unit
    described["GeneratedBy"] = {"Description": f"gliometry {__version__}", "FormatVersion": FORMAT_VERSION}
    write_json(sidecar(path), described)
