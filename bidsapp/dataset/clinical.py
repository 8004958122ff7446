"""The clinical tables of a BIDS data set."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path

from bidsapp.dataset.days import EVENT_DATES
from bidsapp.dataset.names import find_sessions, folders, label_key, session_folder
from bidsapp.dataset.timeline import build_patient
from bidsapp.errors import InputError
from bidsapp.labels import NO_SESSION
from bidsapp.response.records import Patient
from bidsapp.tables.cells import Row, Table
from bidsapp.tables.clinical_columns import (
    COURSE_COLUMNS,
    PATIENT_COLUMNS,
    SESSION_COLUMNS,
    describe_columns,
    parse_renames,
    read_clinical_table,
    require_renamed,
)
from bidsapp.tables.read import find_table, read_table

logger = logging.getLogger(__name__)

DATE_COLUMNS = (*EVENT_DATES.values(), "death_date", "last_contact_date", "reader_progression_date")

RowsById = dict[str, list[Row]]


class ClinicalTables:
    """participants.tsv is read at once, and a subject's own tables when they are asked for."""

    def __init__(self, root: Path, column_options: Sequence[str] = ()) -> None:
        self.root = root
        self._renames = parse_renames(column_options)
        self.descriptions: list[str] = []  # of how each kind of table was read
        tables = []
        self.participants: RowsById = {}
        if path := find_table(root / "participants"):
            first_subject = next(iter(folders(root, "sub-")), "")
            sessionless = find_sessions(root, first_subject) == [NO_SESSION]
            wanted = (*PATIENT_COLUMNS, *SESSION_COLUMNS) if sessionless else PATIENT_COLUMNS
            tables.append(self._read(path, "participant_id", wanted, wanted, path.name))
            self.participants = _rows_by_id(tables[0], "participant_id")
        if self._renames:
            require_renamed(self._all_tables(tables), self._renames)

    def facts(self, subject: str) -> Row | None:
        """The subject's row of participants.tsv."""
        row = _row_for(self.participants, "participant_id", subject)
        if row is None and self.participants:
            if near := self._rows_without_folders.get(_letters_and_digits(subject)):
                raise near.error("participant_id", f"which looks like {subject}; spell it as that folder does")
            logger.warning("%s has no row in the participants table", subject)
        return row

    @cached_property
    def _rows_without_folders(self) -> dict[str, Row]:
        imaged = set(map(label_key, folders(self.root, "sub-")))
        rows = [rows[0] for key, rows in self.participants.items() if key not in imaged]
        return {_letters_and_digits(row.cells["participant_id"]): row for row in rows}

    def patient(self, subject: str) -> Patient:
        """Sessions that a table lists without images are visits too: one may mark a surgery."""
        table, facts = self._sessions_table(subject), self.facts(subject)
        rows = _rows_by_id(table, "session_id") if table else {}
        sessions = {name: _row_for(rows, "session_id", name) for name in find_sessions(self.root, subject)}
        if NO_SESSION not in sessions or (rows and not (self.root / subject / "anat").exists()):
            sessions.pop(NO_SESSION, None)
            sessions |= _without_folders(rows, sessions)
        elif len(rows) > 1:
            raise InputError(f"{table and table.path}: it lists several sessions, but {subject} has no ses-* folder")
        else:
            # Without sessions, the exam's own columns are in participants.tsv, or on a sessions table's one row.
            sessions[NO_SESSION] = next((only for (only, *_) in rows.values()), facts)

        own = [row for row in (facts, *sessions.values()) if row]
        undated = [name for name, row in sessions.items() if not (row and row.text("acq_time"))]
        all_have_days = all(row and row.text("day") for row in sessions.values())
        if all_have_days and not any(row.text(column) for row in own for column in DATE_COLUMNS):
            undated = []
        scan_times = {name: time for name in undated if (time := self._first_scan_time(subject, name))}
        return build_patient(subject, own, sessions, scan_times)

    def _sessions_table(self, subject: str) -> Table | None:
        if (path := find_table(self.root / subject / f"{subject}_sessions")) is None:
            return None
        return self._read(path, "session_id", SESSION_COLUMNS, (*SESSION_COLUMNS, *COURSE_COLUMNS), "sessions table")

    def _read(self, path: Path, key: str, wanted: Collection[str], used: Collection[str], title: str) -> Table:
        table = read_clinical_table(path, [key], wanted, self._renames)
        if (description := f"{title}: {describe_columns(table, {key, *used})}") not in self.descriptions:
            self.descriptions.append(description)
            logger.info("%s", description)
        return table

    def _all_tables(self, first: Sequence[Table]) -> Iterator[Table]:
        yield from first
        yield from filter(None, map(self._sessions_table, folders(self.root, "sub-")))

    def _first_scan_time(self, subject: str, session_id: str) -> datetime | None:
        stem = f"{subject}_scans" if session_id == NO_SESSION else f"{subject}_{session_id}_scans"
        path = find_table(session_folder(self.root, subject, session_id) / stem)
        rows = read_table(path, ["filename"]).rows if path else []
        return min(filter(None, (row.date("acq_time") for row in rows)), default=None)


def _letters_and_digits(label: str) -> str:
    """The same for sub-P01, P-01 and sub_P01."""
    return label_key(re.sub(r"[\W_]", "", label).lower().removeprefix("sub"))


def _rows_by_id(table: Table, column: str) -> RowsById:
    rows = defaultdict(list)
    for row in table.rows:
        rows[label_key(row.required(column))].append(row)
    return dict(rows)


def _row_for(rows: RowsById, column: str, label: str) -> Row | None:
    """The one row of a subject or session. Where sub-1 and sub-01 both exist, only the exact spelling counts."""
    found = rows.get(label_key(label), [])
    if len(found) > 1:
        found = [row for row in found if row.cells[column] in (label, label[4:])] or found
    if len(found) > 1:
        raise found[1].error(column, f"as it is on line {found[0].line}; each may have only one row")
    return found[0] if found else None


def _without_folders(rows: RowsById, with_folders: Collection[str]) -> dict[str, Row | None]:
    taken, sessions = set(map(label_key, with_folders)), {}
    for key, (row, *_) in rows.items():
        if key not in taken:
            label = re.sub(r"(?i)^ses-", "", row.cells["session_id"])
            if not re.fullmatch(r"[\w+-]+", label):
                raise row.error("session_id", "which is no session's label; remove totals and remarks")
            sessions[f"ses-{label}"] = _row_for(rows, "session_id", f"ses-{label}")
    return sessions
