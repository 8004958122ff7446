"""Gather a run's hotspot features, or call its sessions with a fitted model."""

from pathlib import Path

from bidsapp.derivatives.columns import PARTICIPANT, SESSION, write_described
from bidsapp.errors import InputError
from bidsapp.studies.hotspots.model import read_model
from bidsapp.studies.hotspots.tables import CALL, FEATURES, feature_rows, sessions_of
from bidsapp.tables.cells import Row


def write_features(source: Path, table: Path) -> None:
    write_described(table, [row.cells for row in _rows(source, table)], PARTICIPANT | SESSION | FEATURES)


def write_calls(source: Path, model_folder: Path, table: Path) -> None:
    sessions, model = sessions_of(_rows(source, table)).values(), read_model(model_folder)
    write_described(table, [vars(session) | model.call(session) for session in sessions], PARTICIPANT | SESSION | CALL)


def _rows(source: Path, table: Path) -> list[Row]:
    if table.resolve() == source.resolve():
        raise InputError(f"{table}: the result would replace its own input")
    return feature_rows(source)
