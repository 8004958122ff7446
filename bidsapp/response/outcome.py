"""A patient's best response and progression, from the rows that `assess` gives."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from bidsapp.response.assess import MEASURES
from bidsapp.response.rano import BEST_FIRST, CONFIRM_AFTER_DAYS, RESPONSES
from bidsapp.response.records import Patient

Row = Mapping[str, Any]


def outcome(patient: Patient, rows: Sequence[Row], column: str) -> dict[str, Any]:
    """`column` is `rano_2d` or `rano_volume`. Days count from the patient's day zero."""
    final = f"{column}_final"
    assessed = [row for row in rows if row.get(column)]
    follow_ups = [row for row in assessed if row[column] != "baseline"]
    progression = next((row for row in follow_ups if row[final] == "PD"), None)
    if progression is None and patient.os_event:
        # Death before the repeat scan leaves a preliminary call standing.
        unresolved = list(takewhile(lambda row: row[final] == "preliminary PD", reversed(assessed)))
        progression = unresolved[-1] if unresolved else None

    counted = []
    for row in follow_ups:
        if row["baseline_session"] != follow_ups[0]["baseline_session"]:
            break
        counted.append(row)
        if row is progression:
            break
    calls = ["PD" if row is progression else row[final] for row in counted]
    changes = [change for row in counted if (change := row[f"{MEASURES[column]}_from_baseline_percent"]) is not None]

    last_day = assessed[-1]["day"] if assessed else None
    if progression:
        pfs_days, pfs_event = progression["day"], True
    elif patient.os_event and patient.os_days is not None and assessed:
        pfs_days, pfs_event = patient.os_days, True
    else:
        pfs_days, pfs_event = last_day, False
    return {
        "best_response": min(_confirmed(counted, calls), key=BEST_FIRST.index, default=None),
        "best_unconfirmed": min(calls, key=BEST_FIRST.index, default=None),
        "best_change_percent": min(changes, default=None),
        "progression_session": progression["session_id"] if progression else None,
        "progression_day": progression["day"] if progression else None,
        "last_assessed_day": last_day,
        "ttp_days": (progression or {"day": last_day})["day"],
        "ttp_event": None if last_day is None else int(bool(progression)),
        "pfs_days": pfs_days,
        "pfs_event": None if pfs_days is None else int(pfs_event),
    }


def _confirmed(rows: Sequence[Row], calls: Sequence[str]) -> list[str]:
    """A response counts as far as it holds on every scan up to one at least 4 weeks later; otherwise it is SD."""
    results = []
    for index, (row, call) in enumerate(zip(rows, calls)):
        if call in RESPONSES:
            held, call = call, "SD"
            for later, later_call in takewhile(lambda pair: pair[1] in RESPONSES, zip(rows[index:], calls[index:])):
                held = max(held, later_call, key=BEST_FIRST.index)
                if row["day"] is not None and later["day"] - row["day"] >= CONFIRM_AFTER_DAYS:
                    call = held
                    break
        results.append(call)
    return results
