"""The import plan: a row for each series, which a person may correct in a spreadsheet."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from pydantic import BaseModel, ValidationError

from bidsapp.errors import InputError
from bidsapp.files import fingerprint
from bidsapp.ingest.file_names import named_kind
from bidsapp.ingest.records import Kind, Origin
from bidsapp.tables.cells import Row
from bidsapp.tables.read import read_table
from bidsapp.tables.write import write_table

REQUIRED = ("source", "participant_id", "session_id", "sequence")
COLUMNS = (*REQUIRED, "reason", "problem", "description", "patient", "visit", "record")
SPREADSHEETS = (".csv", ".xlsx")
LEFT_OUT = ("skip", "ignore", "exclude", "no", "none")


class Record(BaseModel, frozen=True):
    """gliometry's own notes on a row. They share one cell, where no spreadsheet reformats a date or an id."""

    key: str
    token: str  # the row's name inside the data set
    signature: str
    source: str  # a hash of the cell as it was written
    batch: str  # a hash of all that SOURCE held
    number: int | None = None
    # What gliometry proposed. A cell that differs is a person's correction.
    participant_id: str = ""
    session_id: str = ""
    kind: Kind | None = None
    origin: Origin = Origin()


@dataclass(frozen=True)
class PlanRow:
    source: str
    participant_id: str  # empty until the row's study has something to import
    session_id: str
    kind: Kind
    reason: str
    record: Record | None = None  # None in a row that a person wrote
    description: str = ""
    problem: str = ""
    notes: Mapping[str, str] = field(default_factory=dict)  # columns that a person added

    @property
    def origin(self) -> Origin:
        return self.record.origin if self.record else Origin()

    @property
    def token(self) -> str:
        return self.record.token if self.record else ""

    @property
    def session(self) -> tuple[str, str]:
        return self.participant_id, self.session_id

    @property
    def wanted(self) -> bool:
        return self.kind.imported and all(self.session) and self.record is not None


def default_plan(bids_root: Path) -> Path:
    return bids_root.with_name(f"{bids_root.name}_plan.tsv")


def own_copy(path: Path) -> Path:
    """The plan is written as TSV, also when it was read from a spreadsheet's file."""
    return path.with_suffix(".tsv") if path.suffix.lower() in SPREADSHEETS else path


def read_plan(path: Path) -> list[PlanRow]:
    """Empty if there is none yet."""
    own = own_copy(path)
    if path == own:
        _refuse_unread_copy(own)
        return _read(own) if own.exists() else []
    rows = _read(path)
    # Scans that were added after the spreadsheet was saved keep their pseudonyms.
    batches, tokens = {row.record.batch for row in rows if row.record}, {row.token for row in rows}
    later = _read(own) if own.exists() and batches else []
    return rows + [row for row in later if row.record and row.record.batch not in batches and row.token not in tokens]


def write_plan(path: Path, rows: Sequence[PlanRow]) -> None:
    added = list(dict.fromkeys(name for row in rows for name in row.notes))
    write_table(own_copy(path), map(_cells, rows), [*COLUMNS[:-1], *added, COLUMNS[-1]])
    if path != own_copy(path):
        own_copy(path).touch()


def _refuse_unread_copy(own: Path) -> None:
    for copy in (own.with_suffix(suffix) for suffix in SPREADSHEETS):
        if copy.exists() and (not own.exists() or copy.stat().st_mtime_ns > own.stat().st_mtime_ns):
            raise InputError(f"{copy} is newer than {own.name}: pass it as --plan, or move it away")


def _read(path: Path) -> list[PlanRow]:
    return [_row(row) for row in read_table(path, REQUIRED).rows]


def _row(row: Row) -> PlanRow:
    return PlanRow(
        row.cells["source"],
        _label(row, "participant_id", "sub-"),
        _label(row, "session_id", "ses-"),
        _kind(row),
        row.text("reason") or "",
        _record(row),
        row.text("description") or "",
        notes={name: cell for name, cell in row.cells.items() if name and name not in COLUMNS},
    )


def _label(row: Row, column: str, prefix: str) -> str:
    if (cell := row.text(column)) is None:
        return ""
    if not (match := re.fullmatch(rf"(?:{prefix})?([a-z0-9]{{1,64}})", cell, re.IGNORECASE | re.ASCII)):
        raise row.error(column, f"but after {prefix} it may have only letters and digits")
    return prefix + match[1]


def _kind(row: Row) -> Kind:
    word = row.cells.get("sequence", "").strip().lower()
    if word in list(Kind):
        return Kind(word)
    if verdict := named_kind(word):
        return verdict.kind
    if word in LEFT_OUT:
        return Kind.OTHER
    raise row.error("sequence", f"but must be one of: {', '.join(Kind)}")


def _record(row: Row) -> Record | None:
    if (cell := row.text("record")) is None:
        return None
    fields, _, check = cell.rpartition("&check=")
    values = dict(parse_qsl(fields))
    try:
        if check == fingerprint(fields)[:4]:
            origin = {name.removeprefix("_"): value for name, value in values.items() if name.startswith("_")}
            return Record.model_validate(values | {"origin": origin})
    except ValidationError:
        pass
    raise InputError(f"{row.table.path}, line {row.line}: its record was changed; restore that cell, or empty it")


def _packed(record: Record) -> str:
    values = record.model_dump(mode="json", exclude_defaults=True)
    origin = {f"_{name}": value for name, value in values.pop("origin", {}).items()}
    fields = urlencode(values | origin)
    return f"{fields}&check={fingerprint(fields)[:4]}"


def _cells(row: PlanRow) -> dict[str, str | None]:
    origin = row.origin
    return {
        **row.notes,
        "source": row.source,
        "participant_id": row.participant_id,
        "session_id": row.session_id,
        "sequence": row.kind.value,
        "reason": row.reason,
        "problem": row.problem,
        "description": row.description,
        "patient": origin.patient,
        "visit": origin.time.date().isoformat() if origin.time else origin.visit,
        "record": _packed(row.record) if row.record else None,
    }
