"""The clinical tables of a BIDS data set."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

from bidsapp.dataset.exams import find_sessions
from bidsapp.dataset.timeline import build_patient, label_key
from bidsapp.response.records import Patient
from bidsapp.tables.read import Row, find_table, read_table

NO_SESSION = "n/a"  # the session_id of a subject without sessions

RowsById = dict[str, list[Row]]


def rows_by_id(path: Path | None, column: str) -> RowsById:
    rows = defaultdict(list)
    for row in read_table(path, [column]).rows if path else []:
        rows[label_key(row.required(column))].append(row)
    return dict(rows)


def row_for(rows: RowsById, column: str, label: str) -> Row | None:
    """The one row of a subject or session. Where sub-1 and sub-01 both exist, only the exact spelling counts."""
    found = rows.get(label_key(label), [])
    if len(found) > 1:
        found = [row for row in found if row.cells[column] in (label, label[4:])] or found
    if len(found) > 1:
        raise found[1].error(column, f"as it is on line {found[0].line}; each may have only one row")
    return found[0] if found else None


def read_participants(root: Path) -> RowsById:
    return rows_by_id(find_table(root / "participants"), "participant_id")


def read_patient(root: Path, subject: str, participants: RowsById, known_sessions: tuple[str, ...] = ()) -> Patient:
    """Sessions that a table lists without images are visits too: one may mark a surgery."""
    rows = rows_by_id(find_table(root / subject / f"{subject}_sessions"), "session_id")
    names = sorted({*filter(None, find_sessions(root, subject)), *known_sessions} - {NO_SESSION})
    listed = {label_key(name) for name in names}
    names += [
        f"ses-{rows[key][0].cells['session_id'].removeprefix('ses-')}" for key in rows if names and key not in listed
    ]
    facts = row_for(participants, "participant_id", subject)
    # Without sessions, the exam's own columns can only be in participants.tsv.
    sessions = {name: row_for(rows, "session_id", name) for name in names} or {NO_SESSION: facts}
    undated = [name for name, row in sessions.items() if not (row and row.text("acq_time"))]
    scan_times = {name: time for name in undated if (time := _first_scan_time(root, subject, name))}
    return build_patient(subject, [facts] if facts else [], sessions, scan_times)


def _first_scan_time(root: Path, subject: str, session_id: str) -> datetime | None:
    parts = [subject] if session_id == NO_SESSION else [subject, session_id]
    path = find_table(root.joinpath(*parts, "_".join([*parts, "scans"])))
    rows = read_table(path, ["filename"]).rows if path else []
    return min(filter(None, (row.date("acq_time") for row in rows)), default=None)
