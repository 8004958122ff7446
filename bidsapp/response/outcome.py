"""A patient's best response, progression and survival, from their assessment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Annotated

from bidsapp.response.assess import Assessment
from bidsapp.response.rano import CONFIRM_AFTER_DAYS
from bidsapp.response.records import BEST_FIRST, RESPONSES, Patient, Rano, Timepoint, Visit
from bidsapp.response.rows import ResponseRow

MAX_GAP_DAYS = 183  # from the last scan to a death, for the death to count in the strict PFS

SCAN_AFTER_DEATH = "a visit is dated after the death: check that all days count from the same day"
UNDATED = "its sessions are not all dated"


@dataclass(frozen=True)
class Survival:
    os_days: float | None
    died: bool | None
    contradiction: str | None = None  # why neither OS nor PFS can be given
    note: str | None = None


@dataclass(frozen=True)
class Assessed:
    """A visit's call on one scale."""

    row: ResponseRow
    call: Rano
    final: Rano
    change_percent: float | None  # from baseline


@dataclass(frozen=True)
class Outcome:
    best_response: Annotated[Rano | None, "The best call up to progression; a response must hold for 4 weeks."] = None
    best_unconfirmed: Annotated[Rano | None, "The same without that condition."] = None
    best_change_percent: Annotated[float | None, "The best change from baseline up to progression."] = None
    progression_session: Annotated[str | None, "The first visit with PD, backdated."] = None
    progression_day: Annotated[float | None, "Its day."] = None
    last_assessed_day: Annotated[float | None, "The last visit with a call."] = None
    pfs_days: Annotated[float | None, "Progression or death; else the last scan with a call."] = None
    pfs_event: Annotated[int | None, "1 for progression or death, 0 if censored."] = None
    ttp_days: Annotated[float | None, "Progression; else the last scan with a call."] = None
    ttp_event: Annotated[int | None, "1 for progression, 0 if censored."] = None


@dataclass(frozen=True)
class StrictOutcome:
    death_gap_days: Annotated[float | None, "If a death ends PFS, the time to it from the last scan with a call."] = (
        None
    )
    strict_pfs_days: Annotated[float | None, "PFS, but censored at that scan if the gap exceeds 183 days."] = None
    strict_pfs_event: Annotated[int | None, "1 for an event, 0 if censored."] = None


def by_diameters(row: ResponseRow) -> Assessed | None:
    if row.rano_2d is None or row.rano_2d_final is None:
        return None
    return Assessed(row, row.rano_2d, row.rano_2d_final, row.spd_from_baseline_percent)


def by_volume(row: ResponseRow) -> Assessed | None:
    if row.rano_volume is None or row.rano_volume_final is None:
        return None
    return Assessed(row, row.rano_volume, row.rano_volume_final, row.enhancing_from_baseline_percent)


def by_nonenhancing(row: ResponseRow) -> Assessed | None:
    """The calls by volume, with the change in non-enhancing volume."""
    found = by_volume(row)
    return found and replace(found, change_percent=row.nonenhancing_from_baseline_percent)


CallOnScale = Callable[[ResponseRow], Assessed | None]


def counted_rows(assessment: Assessment) -> list[ResponseRow]:
    """Without the periods before the first surgery."""
    counted = {period.period for period in assessment.periods if period.in_endpoints}
    return [row for row in assessment.rows if row.period in counted]


def overall_survival(patient: Patient) -> Survival:
    last_day = max((visit.day for visit in patient.visits if visit.day is not None), default=None)
    if patient.os_days is None or last_day is None or last_day <= patient.os_days:
        return Survival(patient.os_days, patient.os_event)
    if patient.os_event:
        return Survival(None, None, SCAN_AFTER_DEATH)
    if patient.os_event is None:
        return Survival(None, None, note="os_days precedes the last visit, and os_event is missing")
    return Survival(last_day, False, note=f"last known alive at the last visit, and not on day {patient.os_days:g}")


def timing_fault(patient: Patient) -> str | None:
    """Why no call of this patient can be placed on a curve. An undated visit may hide the first PD."""
    if any(visit.day is None and _could_change_an_endpoint(visit, patient) for visit in patient.visits):
        return UNDATED
    return overall_survival(patient).contradiction


def outcome(assessment: Assessment, on_scale: CallOnScale) -> tuple[Outcome, StrictOutcome]:
    """Days count from the patient's day zero."""
    survival = overall_survival(assessment.patient)
    assessed = [found for row in counted_rows(assessment) if (found := on_scale(row))]
    follow_ups = [visit for visit in assessed if visit.call != Rano.BASELINE]
    progression = _progression(assessed, died=bool(assessment.patient.os_event))

    counted = []  # from the first baseline that has a follow-up, up to progression
    for visit in takewhile(lambda visit: visit.row.period == follow_ups[0].row.period, follow_ups):
        counted.append(visit)
        if visit is progression:
            break
    calls = [Rano.PD if visit is progression else visit.final for visit in counted]
    changes = [visit.change_percent for visit in counted if visit.change_percent is not None]

    last_day = assessed[-1].row.day if assessed else None
    ttp_days, ttp_event, strict = None, None, StrictOutcome()
    pfs_days, pfs_event = None, None
    if last_day is not None and not timing_fault(assessment.patient):
        ttp_days, ttp_event = (progression.row.day, 1) if progression else (last_day, 0)
        pfs_days, pfs_event, strict = ttp_days, ttp_event, StrictOutcome(None, ttp_days, ttp_event)
        if not progression and survival.died and survival.os_days is not None:
            pfs_days, pfs_event, gap_days = survival.os_days, 1, survival.os_days - last_day
            strict = StrictOutcome(gap_days, *((last_day, 0) if gap_days > MAX_GAP_DAYS else (pfs_days, 1)))
    return Outcome(
        best_response=min(_confirmed(counted, calls), key=BEST_FIRST.index, default=None),
        best_unconfirmed=min(calls, key=BEST_FIRST.index, default=None),
        best_change_percent=min(changes, default=None),
        progression_session=progression.row.session_id if progression else None,
        progression_day=progression.row.day if progression else None,
        last_assessed_day=last_day,
        pfs_days=pfs_days,
        pfs_event=pfs_event,
        ttp_days=ttp_days,
        ttp_event=ttp_event,
    ), strict


def _could_change_an_endpoint(visit: Visit, patient: Patient) -> bool:
    if visit.timepoint == Timepoint.PREOP and visit.unordered:
        return False
    return (
        patient.can_be_assessed(visit) or visit.worse or bool(visit.new_lesion) or visit.timepoint == Timepoint.POSTOP
    )


def _progression(assessed: Sequence[Assessed], *, died: bool) -> Assessed | None:
    if first := next((visit for visit in assessed if visit.final == Rano.PD), None):
        return first
    # Death before the repeat scan leaves a preliminary call standing.
    unresolved = list(takewhile(lambda visit: visit.final == Rano.PRELIMINARY_PD, reversed(assessed)))
    return unresolved[-1] if unresolved and died else None


def _confirmed(visits: Sequence[Assessed], calls: Sequence[Rano]) -> list[Rano]:
    """A response counts as far as it holds on every scan up to one at least 4 weeks later; otherwise it is SD."""
    results = []
    for index, (visit, call) in enumerate(zip(visits, calls)):
        if call in RESPONSES:
            held, call = call, Rano.SD
            for later, later_call in takewhile(lambda pair: pair[1] in RESPONSES, zip(visits[index:], calls[index:])):
                held = max(held, later_call, key=BEST_FIRST.index)
                if (later.row.day or 0) - (visit.row.day or 0) >= CONFIRM_AFTER_DAYS:
                    call = held
                    break
        results.append(call)
    return results
