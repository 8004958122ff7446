"""One clinical sheet -> each patient's facts and sessions table, with days in place of dates."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bidsapp.dataset.days import agreed
from bidsapp.dataset.timeline import build_patient
from bidsapp.errors import InputError
from bidsapp.ingest.courses import Course, Sessions
from bidsapp.ingest.matching import PatientRows, match_rows, session_named
from bidsapp.ingest.own_tables import WITHOUT_SCAN, as_cells
from bidsapp.response.records import Patient, Visit
from bidsapp.tables.cells import NUMBER, Row, Table
from bidsapp.tables.clinical_columns import (
    KNOWN,
    PATIENT_COLUMNS,
    SESSION_COLUMNS,
    common_name,
    describe_columns,
    parse_renames,
    read_clinical_table,
    require_renamed,
)
from bidsapp.tables.clinical_words import SEXES, read_age
from bidsapp.tables.read import column_name, read_table
from bidsapp.tables.words import words_of

logger = logging.getLogger(__name__)

VISIT_COLUMNS = ("session_id", *SESSION_COLUMNS)
USED = ("participant_id", *VISIT_COLUMNS, *PATIENT_COLUMNS)
RECORD_NUMBERS = ("id", "mrn", "medicalrecordnumber", "recordnumber", "hospitalnumber", "caseid")
OLDEST_AGE = 89  # a greater age can identify a patient
HOLDS_A_DATE = re.compile(
    r"\d{1,4}[./-]\d{1,2}[./-]\d{2,4}|\b(19|20)\d\d[01]\d[0-3]\d\b|[a-z]{3,}\W+(\d\d?\W+)?(19|20)\d\d\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Kept:
    """A column that gliometry does not know, and was asked to copy."""

    column: str
    name: str  # in the data set
    dates: bool
    by_visit: bool


@dataclass(frozen=True)
class Sheet:
    table: Table
    kept: list[Kept]


def read_sheet(path: Path, column_options: Sequence[str], keep: Sequence[str]) -> Sheet:
    renames = _record_numbers(path) | dict(parse_renames(column_options))
    # In a sheet of patients, a column such as "Date of diagnosis" is not to be taken for a scan's date.
    wanted = [name for name in USED if name not in ("day", "acq_time")]
    table = read_clinical_table(path, ["participant_id"], wanted, renames)
    if not table.rows:
        raise InputError(f"{path}: no rows below the header")
    rows_of_patient = Counter(row.required("participant_id") for row in table.rows)
    if max(rows_of_patient.values()) > 1 and "session_id" not in table.columns:
        table = read_clinical_table(path, ["participant_id"], USED, renames)
    require_renamed([table], renames)
    kept = [one for header in keep if (one := _kept(table, header))]
    logger.info("%s: %s", path.name, describe_columns(table, [*USED, *(one.column for one in kept)]))
    return Sheet(table, kept)


def courses_from(sheet: Sheet, sessions: Mapping[str, Sessions]) -> dict[str, Course]:
    """Of the participants that the sheet has a row for."""
    about_visits = [name for name in VISIT_COLUMNS if name in sheet.table.columns]
    about_visits += [one.column for one in sheet.kept if one.by_visit]
    matched = match_rows(sheet.table, sessions, about_visits)
    return {name: _course(name, rows, sessions[name], sheet) for name, rows in matched.items()}


def _record_numbers(path: Path) -> dict[str, str]:
    """Only here do patients go by a hospital's id. Any fault in the sheet is reported when it is read in earnest."""
    with suppress(InputError):
        columns = read_table(path, []).columns
        found = [name for name in columns if "".join(words_of(name)) in RECORD_NUMBERS]
        if len(found) == 1 and "participant_id" not in map(common_name, columns):
            return {"participant_id": found[0]}
    return {}


def _kept(table: Table, header: str) -> Kept | None:
    """None for a column that is used anyway."""
    columns = {column_name(typed): name for name, typed in table.headers.items() if name}
    if (column := columns.get(column_name(header))) is None:
        raise InputError(f"--keep-column {header}: {table.path} has no such column")
    if column == "participant_id":
        raise InputError(f"--keep-column {header}: the patients' own ids are not copied; see --keep-ids")
    if column in USED:
        return None
    dates = any(HOLDS_A_DATE.search(cell) for cell in table.by_column[column])
    words = re.findall(r"[^\W_]+", column)
    name = "_".join([*(word for word in words if word not in ("date", "of")), "day"] if dates else words)
    if not name or name in KNOWN:
        raise InputError(
            f"--keep-column {header}: rename that column, since gliometry would take it for {name or 'none'}"
        )
    values = {(row.required("participant_id"), cell) for row in table.rows if (cell := row.text(column))}
    return Kept(column, name, dates, by_visit=len(values) > len({patient for patient, _ in values}))


def _course(participant: str, rows: PatientRows, sessions: Sessions, sheet: Sheet) -> Course:
    visit_rows = {name: _completed(rows.visits.get(name), name, sessions, sheet.table) for name in sessions}
    for number, row in enumerate(rows.without_scans, 1):
        visit_rows[f"{WITHOUT_SCAN}{number}"] = replace(row, cells=dict(row.cells) | {"comparison_session": ""})
    times = {name: origin.time for name, origin in sessions.items() if origin.time}
    patient = build_patient(participant, rows.facts, visit_rows, times)
    days = {visit.session_id: visit.day for visit in patient.visits}
    for note in patient.notes:
        logger.warning("%s: %s", participant, note)

    def kept_value(row: Row, kept: Kept) -> object:
        if not kept.dates:
            return _plain(row, kept.column)
        if (date := row.date(kept.column)) is None:
            return None
        for name, visit_row in visit_rows.items():
            if (time := visit_row.date("acq_time") or times.get(name)) and (day := days[name]) is not None:
                return day + date.toordinal() - time.toordinal()
        raise row.error(kept.column, "a date that cannot become a day, since this patient's scans have no dates")

    facts = _facts(patient, rows.facts, sessions)
    for kept in (one for one in sheet.kept if not one.by_visit):
        facts[kept.name] = next((kept_value(row, kept) for row in rows.facts if row.text(kept.column)), None)
    visits = {}
    for visit in patient.visits:
        row = visit_rows[visit.session_id]
        extra = {one.name: kept_value(row, one) for one in sheet.kept if one.by_visit}
        visits[visit.session_id] = as_cells(_visit(visit, row) | extra)
    return Course(as_cells(facts), visits)


def _completed(row: Row | None, name: str, sessions: Sessions, table: Table) -> Row:
    """A session's row, with what the source says of it where the sheet is silent."""
    row, origin = row or Row(table, 0, {}), sessions[name]
    cells = dict(row.cells)
    if origin.timepoint and not row.text("timepoint"):
        cells["timepoint"] = origin.timepoint
    if origin.day is not None and not (row.text("day") or row.text("acq_time")):
        cells["day"] = f"{origin.day:g}"
    if origin.time:
        cells.pop("acq_time", None)  # the scan's own has the time of day
    if compared := _session(row, "comparison_session", sessions):
        cells["comparison_session"] = compared
    return replace(row, cells=cells)


def _session(row: Row, column: str, sessions: Sessions) -> str | None:
    if (cell := row.text(column)) is None:
        return None
    if (name := session_named(cell, sessions)) is None:
        raise row.error(column, f"which is none of this patient's sessions: {', '.join(sessions)}")
    return name


def _facts(patient: Patient, rows: Sequence[Row], sessions: Sessions) -> dict[str, object]:
    ages = [age for row in rows if (age := read_age(row, "age")) is not None]
    if ages and max(ages) - min(ages) > _years_spanned(patient) + 1:
        agreed(rows, "age", read_age)  # it differs by more than the visits do, so this names the row
    return {
        "age": min([*ages, OLDEST_AGE]) if ages else None,
        "sex": agreed(rows, "sex", _sex),
        "idh": {True: "mutant", False: "wild type", None: None}[patient.idh_mutant],
        "procedure": patient.procedure,
        "surgery_day": patient.surgery_day,
        "rt_end_day": patient.rt_end_day,
        "os_days": patient.os_days,
        "os_event": None if patient.os_event is None else int(patient.os_event),
        "reader_progression_day": patient.reader_progression_day,
        "recurrence_session": agreed(rows, "recurrence_session", partial(_session, sessions=sessions)),
    }


def _years_spanned(patient: Patient) -> float:
    days = [visit.day for visit in patient.visits if visit.day is not None]
    return (max(days) - min(days)) / 365 if days else 0


def _sex(row: Row, column: str) -> object:
    """Numbers stay numbers, since nothing says which is which."""
    return row.number(column) if NUMBER.fullmatch(row.text(column) or "") else row.choice(column, SEXES)


def _visit(visit: Visit, row: Row) -> dict[str, object]:
    """The words stay as they were typed, now that the one reader has understood them."""
    words = {name: _plain(row, name) for name in SESSION_COLUMNS if name not in ("day", "acq_time")}
    return {"day": visit.day} | words


def _plain(row: Row, column: str) -> object:
    """A number loses its decimal comma, but a code keeps its leading zero."""
    cell = row.text(column)
    return row.number(column) if cell and NUMBER.fullmatch(cell) and not cell.isdecimal() else cell
