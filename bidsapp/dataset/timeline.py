"""Clinical table rows -> a patient whose visits are in order."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from bidsapp.dataset.days import agreed, place_days
from bidsapp.dataset.names import label_key
from bidsapp.errors import InputError
from bidsapp.response.records import Patient, Scan, Timepoint, Visit
from bidsapp.tables.cells import Row
from bidsapp.tables.clinical_words import (
    BTRADS_SCORES,
    DRUGS,
    PATHOLOGY,
    PROCEDURES,
    RANO_CALLS,
    RESECTION_CLASSES,
    STATUSES,
    TIMEPOINTS,
    read_idh_mutant,
    read_timepoint,
)

STAGES = {Timepoint.PREOP: 0, Timepoint.POSTOP: 1, Timepoint.FOLLOWUP: 2, None: 2}


def build_patient(
    participant_id: str,
    facts: Sequence[Row],
    sessions: Mapping[str, Row | None],
    scan_times: Mapping[str, datetime],
    scans: Mapping[str, Scan] | None = None,
) -> Patient:
    """`facts` are the rows that may hold the patient's own columns; `scan_times` stand in for a missing `acq_time`."""
    rows = {name: row for name, row in sessions.items() if row}
    times = {**scan_times, **{name: time for name, row in rows.items() if (time := row.date("acq_time"))}}
    stated = {name: day for name, row in rows.items() if (day := row.number("day")) is not None}
    timepoints = {name: _timepoint(name, row) for name, row in sessions.items()}
    where = next((f"{row.table.path}: " for row in [*rows.values(), *facts]), "") + participant_id

    first = min(times, key=times.__getitem__, default=None)
    marked = first is not None and timepoints[first][0] in (Timepoint.PREOP, Timepoint.POSTOP)
    days = place_days(where, facts, stated, times, starts_at_surgery=marked)

    visits = [
        _visit(name, row, days.sessions.get(name), timepoints[name][0], scans[name] if scans else Scan())
        for name, row in sessions.items()
    ]
    visits, order_note = _in_order(visits, times)
    visits = _one_postop_a_surgery(visits, {name for name, (_, numbered) in timepoints.items() if numbered})
    for visit in visits:
        if visit.timepoint == Timepoint.POSTOP and days.surgery is not None and (visit.day or 0) < days.surgery:
            raise InputError(f"{where}: {visit.session_id} is postop, but is dated before the first surgery")
    return Patient(
        participant_id,
        _with_comparisons(visits, rows),
        day_zero="first scan" if days.surgery is None else "first surgery",
        surgery_day=days.surgery,
        rt_end_day=days.rt_end,
        os_days=days.end_of_follow_up,
        os_event=days.died,
        idh_mutant=agreed(facts, "idh", read_idh_mutant),
        procedure=agreed(facts, "procedure", lambda row, column: row.choice(column, PROCEDURES)),
        notes=tuple(filter(None, [days.note, order_note])),
        reader_progression_day=days.reader_progression,
    )


def _timepoint(session_id: str, row: Row | None) -> tuple[Timepoint | None, bool]:
    """From the column, or else from the session's label; and whether it is numbered."""
    if row and (cell := row.text("timepoint")):
        if (found := read_timepoint(cell)) is None:
            raise row.error("timepoint", f"but must be one of: {TIMEPOINTS.examples}")
        if found[0]:
            return found
    return read_timepoint(label_key(session_id)) or (None, False)


def _visit(session_id: str, row: Row | None, day: float | None, timepoint: Timepoint | None, scan: Scan) -> Visit:
    if row is None:
        return Visit(session_id, day, timepoint, scan=scan)
    return Visit(
        session_id,
        day,
        timepoint,
        steroid_mg=row.number("steroid_mg", minimum=0),
        clinical_status=row.choice("clinical_status", STATUSES),
        antiangiogenic=row.choice("antiangiogenic", DRUGS),
        new_lesion=row.flag("new_lesion"),
        pathology=row.choice("pathology", PATHOLOGY),
        reader_rano=row.choice("reader_rano", RANO_CALLS),
        reader_btrads=row.choice("reader_btrads", BTRADS_SCORES),
        reader_spd_mm2=row.number("reader_spd_mm2", minimum=0),
        reader_resection_class=row.choice("reader_resection_class", RESECTION_CLASSES),
        scan=scan,
    )


def _one_postop_a_surgery(visits: Sequence[Visit], numbered: set[str]) -> list[Visit]:
    """`postop1` and `postop2` are visits after one surgery, unless a `preop` lies between them."""
    result, operated = [], False
    for visit in visits:
        if visit.timepoint == Timepoint.POSTOP and not visit.unordered:
            if operated and visit.session_id in numbered:
                visit = replace(visit, timepoint=Timepoint.FOLLOWUP)
            operated = True
        elif visit.timepoint == Timepoint.PREOP:
            operated = False
        result.append(visit)
    return result


def _in_order(visits: list[Visit], times: Mapping[str, datetime]) -> tuple[list[Visit], str | None]:
    dated = [visit for visit in visits if visit.day is not None]
    if len({visit.day for visit in dated}) < len(dated):
        dated.sort(
            key=lambda visit: (times.get(visit.session_id, datetime.min), _stage_and_number(visit), visit.session_id)
        )
    if dated:
        undated = [replace(visit, unordered=True) for visit in visits if visit.day is None]
        return sorted(dated, key=lambda visit: visit.day or 0) + undated, None
    if len(visits) < 2:
        return visits, None
    if key := _order_of_labels(visits):
        return sorted(visits, key=key), "no scan dates: sessions were ordered by time point and by their numbers"
    return [replace(visit, unordered=True) for visit in visits], None


def _order_of_labels(visits: Sequence[Visit]) -> Callable[[Visit], Any] | None:
    """A key to sort by, if the labels can be read in only one order."""
    series = {(STAGES[visit.timepoint], re.sub(r"\d+", "0", visit.session_id)) for visit in visits}
    stages = [STAGES[visit.timepoint] for visit in visits]
    key: Callable[[Visit], Any]
    if len({pattern for _, pattern in series}) == 1:
        key = _numbers
    elif len(series) == len(set(stages)) and (stages.count(0) < 2 or set(stages) == {0}):
        key = _stage_and_number
    else:
        return None  # such as week4 and month2; or preop2, which may precede the first surgery or a second one
    return key if len({str(key(visit)) for visit in visits}) == len(visits) else None


def _numbers(visit: Visit) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", visit.session_id)]


def _stage_and_number(visit: Visit) -> tuple[int, list[int]]:
    return STAGES[visit.timepoint], _numbers(visit)


def _with_comparisons(visits: Sequence[Visit], rows: Mapping[str, Row]) -> tuple[Visit, ...]:
    result: list[Visit] = []
    for visit in visits:
        row = rows.get(visit.session_id)
        if row and (named := row.text("comparison_session")):
            earlier = {label_key(other.session_id): other.session_id for other in result}
            if label_key(named) not in earlier:
                raise row.error("comparison_session", "which is not an earlier session of this patient")
            visit = replace(visit, comparison_session=earlier[label_key(named)])
        result.append(visit)
    return tuple(result)
