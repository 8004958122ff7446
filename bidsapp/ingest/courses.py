"""Each patient's sessions and facts, with days in place of dates."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bidsapp.errors import InputError
from bidsapp.ingest.own_tables import PARTICIPANTS, WITHOUT_SCAN, Cells, Tables, as_cells, sessions_table
from bidsapp.ingest.plan import PlanRow
from bidsapp.ingest.records import Kind, Origin

Sessions = dict[str, Origin]  # by session_id


@dataclass(frozen=True)
class Course:
    facts: dict[str, str]  # the row of participants.tsv
    visits: Cells  # the sessions table


def planned_sessions(rows: Sequence[PlanRow]) -> dict[str, Sessions]:
    """By participant. A session that was put together from two studies counts as of its post-contrast T1."""
    found: dict[str, Sessions] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (row.session, row.kind is not Kind.T1C)):
        if row.wanted:
            found[row.participant_id].setdefault(row.session_id, row.origin)
    return dict(found)


def make_tables(
    sessions: Mapping[str, Sessions], from_sheet: Mapping[str, Course], written: Tables, moved: Collection[str]
) -> Tables:
    """A patient who is not in this run's sheet keeps the facts of the last one.

    `moved` are the participants whose scans the plan has given other ids since then.
    """
    tables: Tables = {PARTICIPANTS: {}}
    for participant, own in sessions.items():
        before = Course(
            written.get(PARTICIPANTS, {}).get(participant, {}), written.get(sessions_table(participant), {})
        )
        course = from_sheet.get(participant) or _continued(participant, own, before, participant in moved)
        tables[PARTICIPANTS][participant] = course.facts
        tables[sessions_table(participant)] = course.visits
    return tables


def check_edits(edits: Tables, fresh: Tables, written: Tables, moved: Collection[str]) -> None:
    """What a person typed into the tables must not come to be about another scan, or count from another day."""
    for participant in written.get(PARTICIPANTS, {}):
        table = sessions_table(participant)
        columns = [
            *edits.get(PARTICIPANTS, {}).get(participant, {}),
            *(name for row in edits.get(table, {}).values() for name in row),
        ]
        days = [
            (cells["day"], fresh.get(table, {}).get(name, cells).get("day"))
            for name, cells in written.get(table, {}).items()
            if "day" in cells
        ]
        shifted = any(before != after for before, after in days)
        if affected := [name for name in columns if participant in moved or (shifted and re.search("days?$", name))]:
            raise InputError(
                f"{affected[0]} of {participant} was typed into the data set's tables, but that patient's ids or day 0 "
                "would change. Move it to the clinical sheet, and take it out of the tables"
            )


def _continued(participant: str, sessions: Sessions, before: Course, moved: bool) -> Course:
    days = _scan_days(sessions)
    visits = {name: as_cells({"day": days.get(name), "timepoint": one.timepoint}) for name, one in sessions.items()}
    without_scans = {name: cells for name, cells in before.visits.items() if name.startswith(WITHOUT_SCAN)}
    had_sheet = bool(before.facts or without_scans) or any(
        column != "day" and cell != visits.get(name, cells).get(column)
        for name, cells in before.visits.items()
        for column, cell in cells.items()
    )
    # Day 0 stays where it was, since the facts count from it.
    shifts = {
        float(cells["day"]) - days[name] for name, cells in before.visits.items() if "day" in cells and name in days
    }
    if moved or len(shifts) > 1:
        if had_sheet:
            raise InputError(
                f"the plan has moved scans of {participant}, who has clinical facts; pass --clinical again"
            )
        return Course({}, visits)
    shift = shifts.pop() if shifts else 0
    return Course(
        before.facts,
        {
            name: cells | as_cells({"day": days[name] + shift if name in days else None}) | before.visits.get(name, {})
            for name, cells in visits.items()
        }
        | without_scans,
    )


def _scan_days(sessions: Sessions) -> dict[str, float]:
    """From the first scan, if they have dates."""
    dates = {name: one.time.toordinal() for name, one in sessions.items() if one.time}
    if dates:
        return {name: date - min(dates.values()) for name, date in dates.items()}
    return {name: one.day for name, one in sessions.items() if one.day is not None}
