"""Clinical table rows -> a patient whose visits are in order, on one scale of days."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from bidsapp.errors import InputError
from bidsapp.response.records import Patient, Visit
from bidsapp.tables.read import YES_NO, Row

TIMEPOINTS = {
    **dict.fromkeys(["preop", "preoperative"], "preop"),
    **dict.fromkeys(["postop", "postoperative"], "postop"),
    "followup": "followup",
    "baseline": None,  # says nothing of surgery; the rules find the baseline themselves
}
STATUSES = {
    **dict.fromkeys(["better", "improved", "improving"], "better"),
    **dict.fromkeys(["stable", "unchanged"], "stable"),
    **dict.fromkeys(
        ["worse", "worsened", "worsening", "declined", "declining", "deteriorated", "deteriorating"], "worse"
    ),
}
RANO_CALLS = {
    call.lower().replace(" ", ""): call for call in ("baseline", "CR", "PR", "MR", "SD", "preliminary PD", "PD")
}
BTRADS_SCORES = {score: score[0] for score in ("0", "1", "1a", "1b", "2", "3", "3a", "3b", "3c", "4")}
EVENTS = YES_NO | {"dead": True, "died": True, "deceased": True, "event": True, "alive": False, "censored": False}
DRUGS = YES_NO | {"bevacizumab": True, "avastin": True}
EVENT_COLUMNS = {"surgery_day": "surgery_date", "rt_end_day": "rt_end_date", "os_days": "os_date"}

SCAN_AFTER_DEATH = "a scan is dated after the death: check that all days count from the same day"

Reader = Callable[[Row, str], Any]


def build_patient(
    participant_id: str, facts: list[Row], sessions: Mapping[str, Row | None], scan_times: Mapping[str, datetime]
) -> Patient:
    """`facts` are the rows that may hold the patient's own columns; `scan_times` stand in for a missing `acq_time`."""
    times = {
        name: time for name, row in sessions.items() if (time := (row and row.date("acq_time")) or scan_times.get(name))
    }
    days = {name: day for name, row in sessions.items() if row and (day := row.number("day")) is not None}
    events = {column: _agreed(facts, column, Row.number) for column in EVENT_COLUMNS}
    dates = {column: _agreed(facts, dated, Row.date) for column, dated in EVENT_COLUMNS.items()}
    where = next((f"{row.table.path}: " for row in [*facts, *sessions.values()] if row), "") + participant_id
    notes = []

    origin = _origin(days, times, events["surgery_day"], dates["surgery_day"])
    if origin is None and (unplaced := [EVENT_COLUMNS[name] for name in dates if dates[name] and events[name] is None]):
        raise InputError(f"{where}: {unplaced[0]} cannot be placed among the scans; give them an acq_time, or use days")
    if origin is None and times and days and set(times) - set(days):
        raise InputError(f"{where}: some sessions have only a day and others only an acq_time; give all the same one")
    if origin is not None:
        if not days and events["surgery_day"] is not None and not dates["surgery_day"]:
            first = min(times, key=times.__getitem__)
            if events["surgery_day"] == 0 and _visit(first, sessions[first], 0).timepoint not in ("preop", "postop"):
                raise InputError(f"{where}: surgery is day 0, but the scans have only dates; give surgery_date")
            notes.append("the scans have dates but the surgery has none, so days were counted from the first scan")
        days = {name: time.toordinal() - origin for name, time in times.items()} | days
        events |= {name: date.toordinal() - origin for name, date in dates.items() if date and events[name] is None}

    surgery = events["surgery_day"]
    zero = surgery if surgery is not None else min(days.values(), default=0)
    visits = [_visit(name, row, days[name] - zero if name in days else None) for name, row in sessions.items()]
    rt_end, os_days = (None if events[name] is None else events[name] - zero for name in ("rt_end_day", "os_days"))
    if os_days is not None and os_days < 0:
        raise InputError(f"{where}: the end of follow-up is {-os_days:g} days before day zero")
    died = _agreed(facts, "os_event", lambda row, column: row.choice(column, EVENTS))
    if died and os_days is not None and any(visit.day is not None and visit.day > os_days for visit in visits):
        notes.append(SCAN_AFTER_DEATH)
    ordered, order_notes = _in_order(visits, times)
    procedure = _agreed(facts, "procedure", Row.text)
    return Patient(
        participant_id,
        _with_comparisons(ordered, sessions),
        day_zero="first scan" if surgery is None else "first surgery",
        surgery_day=None if surgery is None else 0,
        rt_end_day=rt_end,
        os_days=os_days,
        os_event=died,
        idh_mutant=_agreed(facts, "idh", _idh_mutant),
        biopsy_only=(procedure or "").lower() == "biopsy",
        notes=(*notes, *order_notes),
    )


def label_key(label: str) -> str:
    """What is left of an id after a spreadsheet and a typist: no prefix, no case, no leading zeros."""
    bare = re.sub(r"^(sub|ses)-", "", label.strip().lower())
    return str(int(bare)) if bare.isdecimal() else bare


def _origin(
    days: Mapping[str, float], times: Mapping[str, datetime], surgery_day: float | None, surgery_date: datetime | None
) -> float | None:
    """The calendar day (as an ordinal) from which the tables' days count, if anything ties the two together."""
    if both := [name for name in days if name in times]:
        return times[both[0]].toordinal() - days[both[0]]
    if surgery_date:
        return surgery_date.toordinal() - (surgery_day or 0)
    return min(times.values()).toordinal() if times and not days else None


def _agreed(rows: list[Row], column: str, read: Reader) -> Any:
    given = [(row, value) for row in rows if (value := read(row, column)) is not None]
    for row, value in given:
        if value != given[0][1]:
            raise row.error(column, f"but line {given[0][0].line} gives this patient another value")
    return given[0][1] if given else None


def _idh_mutant(row: Row, column: str) -> bool | None:
    """Labs word this in many ways, and it is a covariate too, so a word that says neither is unknown."""
    text = (row.text(column) or "").lower()
    if re.search(r"^-$|wild|wt|neg|^(no|non|not|un)\W*mut", text):
        return False
    return True if re.search(r"^\+$|mut|pos|r132|r172", text) else YES_NO.get(text)


def _visit(session_id: str, row: Row | None, day: float | None) -> Visit:
    spelled = TIMEPOINTS.get(re.sub(r"[\d\s_-]", "", label_key(session_id)))
    if row is None:
        return Visit(session_id, day, spelled)
    return Visit(
        session_id,
        day,
        row.choice("timepoint", TIMEPOINTS) or spelled,
        steroid_mg=row.number("steroid_mg", minimum=0),
        clinical_status=row.choice("clinical_status", STATUSES),
        antiangiogenic=row.choice("antiangiogenic", DRUGS),
        new_lesion=row.flag("new_lesion"),
        reader_rano=row.choice("reader_rano", RANO_CALLS),
        reader_btrads=row.choice("reader_btrads", BTRADS_SCORES),
    )


def _in_order(visits: list[Visit], times: Mapping[str, datetime]) -> tuple[list[Visit], list[str]]:
    stage = {"preop": 0, "postop": 1}

    def numbers(visit: Visit) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", visit.session_id)]

    def stage_and_number(visit: Visit) -> tuple[int, list[int]]:
        return stage.get(visit.timepoint or "", 2), numbers(visit)

    def moment(visit: Visit) -> tuple[Any, ...]:
        return visit.day, times.get(visit.session_id, datetime.min), stage_and_number(visit), visit.session_id

    if dated := sorted((visit for visit in visits if visit.day is not None), key=moment):
        return dated + [replace(visit, unordered=True) for visit in visits if visit.day is None], []
    if len(visits) < 2:
        return visits, []
    one_series = len({re.sub(r"\d+", "0", visit.session_id) for visit in visits}) == 1
    key: Callable[[Visit], Any] = numbers if one_series else stage_and_number
    groups = {(stage_and_number(visit)[0], re.sub(r"\d+", "0", visit.session_id)) for visit in visits}
    comparable = one_series or len(groups) == len({group[0] for group in groups})
    if comparable and len({str(key(visit)) for visit in visits}) == len(visits):
        return sorted(visits, key=key), ["no scan dates: sessions were ordered by time point and by their numbers"]
    return [replace(visit, unordered=True) for visit in visits], []


def _with_comparisons(visits: list[Visit], sessions: Mapping[str, Row | None]) -> tuple[Visit, ...]:
    earlier: dict[str, str] = {}
    result = []
    for visit in visits:
        row = sessions[visit.session_id]
        if row and (named := row.text("comparison_session")):
            if label_key(named) not in earlier:
                raise row.error("comparison_session", "which is not an earlier session of this patient")
            visit = replace(visit, comparison_session=earlier[label_key(named)])
        earlier[label_key(visit.session_id)] = visit.session_id
        result.append(visit)
    return tuple(result)
