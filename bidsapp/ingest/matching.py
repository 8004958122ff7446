"""Which patient and which scan each row of a clinical sheet is about."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bidsapp.dataset.names import label_key
from bidsapp.errors import InputError
from bidsapp.ingest.courses import Sessions
from bidsapp.ingest.layouts import known_exam
from bidsapp.ingest.records import Origin
from bidsapp.response.records import ClinicalStatus, Timepoint
from bidsapp.tables.cells import Row, Table
from bidsapp.tables.clinical_words import STATUSES, read_timepoint

logger = logging.getLogger(__name__)

LISTED = 20
NEAR_DAYS = 7  # a row this close to a scan may be that scan, with its date mistyped


@dataclass(frozen=True)
class PatientRows:
    facts: list[Row] = field(default_factory=list)  # all of the patient's rows
    visits: dict[str, Row] = field(default_factory=dict)  # by session
    without_scans: list[Row] = field(default_factory=list)  # visits that count all the same


def match_rows(table: Table, sessions: Mapping[str, Sessions], about_visits: Sequence[str]) -> dict[str, PatientRows]:
    """By participant. A row with a value in one of the columns `about_visits` is about a visit too."""
    matched: dict[str, PatientRows] = defaultdict(PatientRows)
    owners, strays = _owners(sessions, set(table.by_column["participant_id"])), []
    for row in table.rows:
        if participant := _participant(row, owners):
            matched[participant].facts.append(row)
        else:
            strays.append(f"line {row.line} ({row.cells['participant_id']})")
    if not matched:
        raise InputError(
            f"{table.path}: no id under {table.headers['participant_id']} is in the plan's column patient. "
            'If another column has those ids, pass --column participant_id="HEADER"'
        )
    for participant, rows in matched.items():
        visit_rows = [row for row in rows.facts if any(row.text(column) for column in about_visits)]
        for row in visit_rows:
            found = _sessions_of(row, sessions[participant], alone=len(visit_rows) == 1)
            gap_days = _days_to_nearest_scan(row, sessions[participant])
            if not found and (gap_days or 0) > NEAR_DAYS and _column_that_changes_endpoints(row):
                logger.warning("%s, line %d matches no scan, and is kept as a visit without one", table.path, row.line)
                rows.without_scans.append(row)
            elif len(found) != 1:
                why_not = f"{participant}: {_why_not(row, found, sessions[participant])}"
                if column := _column_that_changes_endpoints(row):
                    raise row.error(
                        column,
                        f"which can change the endpoints, but its row matches no scan ({why_not}). Mend its date; "
                        "or if that visit had no scan, move the row to the patient's sessions table after the import",
                    )
                strays.append(f"line {row.line} ({why_not})")
            elif (first := rows.visits.setdefault(found[0], row)) is not row:
                raise InputError(
                    f"{table.path}: lines {first.line} and {row.line} are both about {participant} {found[0]}"
                )
    if strays:
        logger.warning("%s: %d rows match no scan: %s", table.path, len(strays), ", ".join(strays))
    if absent := sorted(sessions.keys() - matched.keys()):
        more = f" and {len(absent) - LISTED} more" if len(absent) > LISTED else ""
        logger.warning("%s has no row for %s%s", table.path, ", ".join(absent[:LISTED]), more)
    return dict(matched)


def session_named(text: str, sessions: Sessions) -> str | None:
    """By the source's name for the visit, or the data set's. A bare number is not ours: a visit may have no scan."""
    found = [name for name, origin in sessions.items() if origin.visit and _loose(origin.visit) == _loose(text)]
    if not found and not text.isdecimal():
        found = [name for name in sessions if label_key(name) == label_key(text)]
    return found[0] if len(found) == 1 else None


def _loose(text: str) -> tuple[str, ...]:
    """An id without its case, its punctuation, and the leading zeros that a spreadsheet drops."""
    words = re.findall(r"\d+|[^\W\d_]+", label_key(text))
    return tuple(word.lstrip("0") for word in words)


def _owners(sessions: Mapping[str, Sessions], listed: Collection[str]) -> dict[object, set[str]]:
    """The participants that each way of writing an id may mean."""
    owners: dict[object, set[str]] = defaultdict(set)
    for participant, own in sessions.items():
        for origin in own.values():
            owners["exact", origin.patient].add(participant)
            if origin.patient not in listed:  # beside a row for 01, one for 1 is another patient's
                owners["loose", _loose(origin.patient)].add(participant)
        owners["pseudonym", participant].add(participant)
    return dict(owners)


def _participant(row: Row, owners: Mapping[object, set[str]]) -> str | None:
    cell = row.required("participant_id")
    patient = exam.patient if (exam := known_exam(cell)) else cell
    # sub-001 is the data set's pseudonym, whereas 001 is the source's id, and they may well be two people.
    keys = [("exact", patient), ("pseudonym", cell), *([] if cell.startswith("sub-") else [("loose", _loose(patient))])]
    found = next((owners[key] for key in keys if key in owners), set())
    if len(found) > 1:
        raise row.error("participant_id", f"which could be {' or '.join(sorted(found))}; write that pseudonym instead")
    return next(iter(found), None)


def _sessions_of(row: Row, sessions: Sessions, *, alone: bool) -> list[str]:
    """The sessions that fit all that the row says of its visit."""
    exam = known_exam(row.required("participant_id"))
    label = row.text("session_id") or (exam.visit if exam else None)
    named = session_named(label, sessions) if label else None
    date, day = row.date("acq_time"), row.number("day")
    if date and any(origin.time for origin in sessions.values()):
        found = [name for name, origin in sessions.items() if origin.time and origin.time.date() == date.date()]
        if named and sessions[named].time and named not in found:
            raise row.error("acq_time", f"but the scans of {named} have another date")
        return [named] if named else found
    if named:
        return [named]
    found = [name for name, origin in sessions.items() if day is not None and origin.day == day]
    found = found or [name for name, origin in sessions.items() if _same_timepoint(row, origin)]
    only_exam = alone and len(sessions) == 1 and not _contradicts(label, day, next(iter(sessions.values())))
    return found or (list(sessions) if only_exam else [])


def _same_timepoint(row: Row, origin: Origin) -> bool:
    stated = read_timepoint(row.text("timepoint") or "?")
    return stated is not None and not stated[1] and stated == read_timepoint(origin.timepoint or origin.visit or "?")


def _contradicts(label: str | None, day: float | None, origin: Origin) -> bool:
    return bool(label and origin.visit) or (day is not None and origin.day is not None)


def _column_that_changes_endpoints(row: Row) -> str | None:
    """A surgery or a progression counts even on a visit without a scan."""
    timepoint = read_timepoint(row.text("timepoint") or "?")
    stated = {
        "timepoint": timepoint is not None and timepoint[0] in (Timepoint.PREOP, Timepoint.POSTOP),
        "clinical_status": row.choice("clinical_status", STATUSES) == ClinicalStatus.WORSE,
        "new_lesion": row.flag("new_lesion"),
        "pathology": row.text("pathology"),
    }
    return next((column for column, value in stated.items() if value), None)


def _why_not(row: Row, found: Sequence[str], sessions: Sessions) -> str:
    if found:
        return f"it fits {' and '.join(found)}; say which as its session_id"
    if (gap_days := _days_to_nearest_scan(row, sessions)) is None:
        return f"give its date, or one of {', '.join(sessions)}"
    return f"the nearest scan is {gap_days:g} days off"


def _days_to_nearest_scan(row: Row, sessions: Sessions) -> float | None:
    date, day = row.date("acq_time"), row.number("day")
    gaps: list[float] = [one.time.toordinal() - date.toordinal() for one in sessions.values() if date and one.time]
    gaps = gaps or [one.day - day for one in sessions.values() if day is not None and one.day is not None]
    return min(map(abs, gaps), default=None)
