"""Days and dates from the clinical tables, on one scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from bidsapp.errors import InputError
from bidsapp.tables.cells import Row
from bidsapp.tables.clinical_words import EVENTS

MAX_SPAN_DAYS = 40 * 365  # more is a mistyped year, or a date that a spreadsheet turned into a number
EVENT_DATES = {"surgery_day": "surgery_date", "rt_end_day": "rt_end_date", "os_days": "os_date"}

Value = TypeVar("Value")


@dataclass(frozen=True)
class Days:
    """From day zero: the first surgery if it is given, and else the first scan."""

    sessions: dict[str, float]
    surgery: float | None
    rt_end: float | None
    end_of_follow_up: float | None
    died: bool | None
    note: str | None
    reader_progression: float | None


def agreed(rows: Sequence[Row], column: str, read: Callable[[Row, str], Value | None]) -> Value | None:
    """A patient's own fact, which may stand on one of their rows or on all."""
    first: tuple[Row, Value] | None = None
    for row in rows:
        cell = row.cells.get(column)
        if not cell or (first and cell == first[0].cells[column]) or (value := read(row, column)) is None:
            continue
        if first is None:
            first = row, value
        elif value != first[1]:
            place = f"line {first[0].line}" + ("" if first[0].table is row.table else f" of {first[0].table.path}")
            raise row.error(column, f"but {place} gives this patient another value")
    return first[1] if first else None


def place_days(
    where: str,
    facts: Sequence[Row],
    days: Mapping[str, float],
    times: Mapping[str, datetime],
    *,
    starts_at_surgery: bool,
) -> Days:
    """`days` and `times` are the sessions'. `starts_at_surgery` says that the first is marked preop or postop."""
    events = {name: day for name in EVENT_DATES if (day := agreed(facts, name, Row.number)) is not None}
    dates = {name: date for name, column in EVENT_DATES.items() if (date := agreed(facts, column, Row.date))}
    died = _add_end_of_follow_up(where, facts, events, dates)
    stated, dated, note = {**days, **events}, {**times, **dates}, None

    origin = _common_origin(where, stated, dated)
    if origin is None and times and not days:
        if "surgery_day" in events:
            if events["surgery_day"] == 0 and not starts_at_surgery:
                raise InputError(f"{where}: surgery is day 0, but the scans have only dates; give surgery_date")
            note = "the scans have dates but the surgery has none, so days were counted from the first scan"
        origin = dates.get("surgery_day", min(times.values())).toordinal()
    elif origin is None and not days and "surgery_day" in dates:
        origin = dates["surgery_day"].toordinal()

    if origin is not None:
        stated = {name: date.toordinal() - origin for name, date in dated.items()} | stated
    elif dates:
        raise InputError(
            f"{where}: {EVENT_DATES[next(iter(dates))]} cannot be placed among the scans; give them an acq_time, "
            "or give surgery_day beside surgery_date"
        )
    elif times:
        raise InputError(f"{where}: some sessions have only a day and others only an acq_time; give all the same one")

    if stated and max(stated.values()) - min(stated.values()) > MAX_SPAN_DAYS:
        first, last = min(stated, key=stated.__getitem__), max(stated, key=stated.__getitem__)
        raise InputError(f"{where}: {first} and {last} lie over 40 years apart; check both")
    sessions = {name: day for name, day in stated.items() if name not in EVENT_DATES}
    zero = stated.get("surgery_day", min(sessions.values(), default=0))
    surgery, rt_end, end = (stated[name] - zero if name in stated else None for name in EVENT_DATES)
    last_visit = max(sessions.values(), default=zero) - zero
    if end is None and not died and last_visit > 0 and any("death_date" in row.cells for row in facts):
        # With no last contact, the curves would hold only those who died. The last visit is one.
        end, died = last_visit, False
    if end is not None and end < 0:
        raise InputError(f"{where}: the end of follow-up is {-end:g} days before day zero")
    progression = _reader_progression(where, facts, origin, zero)
    return Days({name: day - zero for name, day in sessions.items()}, surgery, rt_end, end, died, note, progression)


def _reader_progression(where: str, facts: Sequence[Row], origin: float | None, zero: float) -> float | None:
    """It is placed on the scale that the rest has set, so that it can move nothing else."""
    day, date = agreed(facts, "reader_progression_day", Row.number), agreed(facts, "reader_progression_date", Row.date)
    if date and origin is not None:
        if day is not None and abs(date.toordinal() - origin - day) > 1:
            raise InputError(f"{where}: reader_progression_day and reader_progression_date differ; mend one of them")
        day = date.toordinal() - origin
    elif date and day is None:
        raise InputError(
            f"{where}: reader_progression_date cannot be placed among the scans; give them an acq_time, or give "
            "reader_progression_day"
        )
    if day is not None and not 0 <= day - zero <= MAX_SPAN_DAYS:
        raise InputError(f"{where}: the reader's progression is on day {day - zero:g}; check its day or date")
    return None if day is None else day - zero


def _add_end_of_follow_up(
    where: str, facts: Sequence[Row], events: Mapping[str, float], dates: dict[str, datetime]
) -> bool | None:
    """Sheets often have a date of death and one of last contact in place of os_date. Returns whether they died."""
    died = agreed(facts, "os_event", lambda row, column: row.choice(column, EVENTS))
    death = agreed(facts, "death_date", Row.date)
    if "os_days" in events or "os_days" in dates:
        return True if died is None and death else died
    if death:
        if died is False:
            raise InputError(f"{where}: os_event says alive, but there is a death_date")
        dates["os_days"] = death
        return True
    if not died and (contact := agreed(facts, "last_contact_date", Row.date)):
        dates["os_days"] = contact
        return False if any("death_date" in row.cells for row in facts) else died
    return died


def _common_origin(where: str, days: Mapping[str, float], dates: Mapping[str, datetime]) -> float | None:
    """The calendar day (as an ordinal) from which the days count, if anything has both a day and a date."""
    origins = {name: dates[name].toordinal() - day for name, day in days.items() if name in dates}
    if not origins:
        return None
    first, origin = next(iter(origins.items()))
    for name, other in origins.items():
        if abs(other - origin) > 1:
            raise InputError(
                f"{where}: from {first} to {name} is {days[name] - days[first]:g} days by their days, but "
                f"{dates[name].toordinal() - dates[first].toordinal()} by their dates; mend one of them"
            )
    return origin
