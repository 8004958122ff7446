"""RANO calls for the scans that follow one baseline. docs/response.md gives the rules in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bidsapp.response.change import (
    NO_ENHANCEMENT_ML,
    NONENHANCING,
    Scale,
    figure,
    grew,
    in_words,
    near,
    percent_change,
    protocol_flags,
    shrank,
)
from bidsapp.response.records import Criteria, Patient, Visit

CONFIRM_AFTER_DAYS = 28
REPLACEMENT_STEROID_MG = 1.5  # dexamethasone a day
RESPONSES = ("CR", "PR", "MR")
BEST_FIRST = (*RESPONSES, "SD", "preliminary PD", "PD")


@dataclass(frozen=True)
class Reading:
    """One scan's burden on one scale."""

    visit: Visit
    value: float
    measurable: bool
    new: dict[object, str] = field(default_factory=dict)  # new measurable lesions, in words


@dataclass(frozen=True)
class Call:
    call: str | None  # as known on the day of the scan
    reason: str
    final: str | None = None  # with hindsight: backdated, or set aside as pseudoprogression
    nadir: Reading | None = None
    from_baseline: float | None = None
    from_nadir: float | None = None
    flags: tuple[str, ...] = ()


def rano_calls(readings: Sequence[Reading], scale: Scale, patient: Patient, criteria: Criteria) -> list[Call]:
    """One call for each reading; the first reading is the baseline."""
    baseline = readings[0]
    size = "" if baseline.measurable else "; no measurable disease"
    calls = [Call("baseline", f"{scale.name} {figure(baseline.value)} {scale.unit}{size}", "baseline")]
    since = 0  # where the search for the nadir starts; pseudoprogression moves it
    pending: int | None = None
    for index, now in enumerate(readings[1:], 1):
        prefix, worse = "", now.visit.clinical_status == "worse"
        verdict = None if pending is None else _on_repeat_scan(now, readings[pending], scale, patient, criteria)
        if pending is not None and verdict is None:
            prefix = f"no further progression since {readings[pending].visit.session_id}, which was pseudoprogression; "
            calls[pending:] = [replace(earlier, final="SD") for earlier in calls[pending:]]
            since, pending = pending, None
        history = readings[since:index]
        nadir = min(history, key=_value)
        if worse and (criteria.version == "2.0" or not _early(now, patient, criteria)):
            call, reason = "PD", f"clinical decline; {_against_nadir(now, history, scale)}"
        elif verdict:
            call, reason = verdict
        elif progression := _progression(now, history, scale, patient, criteria, "nadir"):
            call, reason = "PD", progression
            if _early(now, patient, criteria) and all(earlier.call != "PD" for earlier in calls):
                call, pending = "preliminary PD", index
                reason += (
                    f"; within {criteria.confirmation_days:g} days of radiotherapy, so a repeat scan must confirm it"
                )
        else:
            call, reason = _response(now, baseline, scale, patient, criteria)
            if nadir is not baseline:
                reason += f"; {_against_nadir(now, history, scale)}"
        if call == "PD" and pending is not None:
            calls[pending:] = [replace(earlier, final="PD") for earlier in calls[pending:]]
            pending = None
        changes = percent_change(baseline.value, now.value), percent_change(nadir.value, now.value)
        flags = _flags(now, baseline, history, scale, patient, criteria)
        calls.append(Call(call, prefix + reason, call, nadir, *changes, flags))
    return calls


def nonenhancing_nadir(visits: Sequence[Visit]) -> Visit | None:
    known = [visit for visit in visits if visit.nonenhancing_ml is not None]
    return min(known, key=lambda visit: visit.nonenhancing_ml or 0, default=None)


def _on_repeat_scan(
    now: Reading, first: Reading, scale: Scale, patient: Patient, criteria: Criteria
) -> tuple[str, str] | None:
    """The call and its reason after preliminary PD at `first`; None if that was pseudoprogression."""
    if now.visit.clinical_status == "worse":
        return "preliminary PD", "unconfirmed"
    if _days_between(first.visit, now.visit) < CONFIRM_AFTER_DAYS:
        return "preliminary PD", f"under 4 weeks since preliminary PD at {first.visit.session_id}"
    if further := _progression(now, [first], scale, patient, criteria, "preliminary PD"):
        return "PD", f"{further}; confirms progression, dated to {first.visit.session_id}"
    return None


def _value(reading: Reading) -> float:
    return reading.value


def _days_between(earlier: Visit, later: Visit) -> float:
    return 0 if earlier.day is None or later.day is None else later.day - earlier.day


def _early(now: Reading, patient: Patient, criteria: Criteria) -> bool:
    day, end = now.visit.day, patient.rt_end_day
    return day is not None and end is not None and day - end <= criteria.confirmation_days


def _against_nadir(now: Reading, history: Sequence[Reading], scale: Scale, name: str = "nadir") -> str:
    nadir = min(history, key=_value)
    return in_words(scale, nadir.value, now.value, f"{name} at {nadir.visit.session_id}")


def _progression(
    now: Reading, history: Sequence[Reading], scale: Scale, patient: Patient, criteria: Criteria, name: str
) -> str:
    """Every imaging ground for progression against the smallest of `history`; empty if there is none."""
    grounds = [words for key, words in now.new.items() if key not in history[0].new]
    if now.measurable and grew(min(map(_value, history)), now.value, scale.progression):
        grounds.insert(0, _against_nadir(now, history, scale, name))
    if _follows_nonenhancing(now.visit, patient, criteria) and (growth := _nonenhancing_growth(now, history, name)):
        grounds.append(growth)
    return "; ".join(grounds)


def _follows_nonenhancing(visit: Visit, patient: Patient, criteria: Criteria) -> bool:
    return criteria.version == "2010" or bool(patient.idh_mutant or visit.antiangiogenic)


def _nonenhancing_growth(now: Reading, history: Sequence[Reading], name: str) -> str:
    nadir, after = nonenhancing_nadir([reading.visit for reading in history]), now.visit.nonenhancing_ml
    if nadir is None or after is None or (before := nadir.nonenhancing_ml) is None:
        return ""
    if round(after - before, 6) < NONENHANCING.measurable or not grew(before, after, NONENHANCING.progression):
        return ""
    return in_words(NONENHANCING, before, after, f"{name} at {nadir.session_id}")


def _response(now: Reading, baseline: Reading, scale: Scale, patient: Patient, criteria: Criteria) -> tuple[str, str]:
    """The call for a scan that shows no progression."""
    visit, reference = now.visit, f"baseline at {baseline.visit.session_id}"
    reason = in_words(scale, baseline.value, now.value, reference)
    gone = (now.value if visit.enhancing_ml is None else visit.enhancing_ml) < NO_ENHANCEMENT_ML
    grades = []
    if baseline.measurable:
        grades.append("CR" if gone else "PR" if shrank(baseline.value, now.value, scale.partial) else "SD")
        reason += f"; no enhancement (under {NO_ENHANCEMENT_ML:g} mL)" * gone
    else:
        reason += "; no measurable enhancing disease at baseline"

    before, after = baseline.visit.nonenhancing_ml, visit.nonenhancing_ml
    if (
        criteria.version == "2.0"
        and patient.idh_mutant
        and after is not None
        and before
        and before >= NONENHANCING.measurable
    ):
        reason += f"; {in_words(NONENHANCING, before, after, reference)}"
        limits = {"PR": NONENHANCING.partial, "MR": NONENHANCING.minor}
        grade = next((call for call, limit in limits.items() if shrank(before, after, limit)), "SD")
        grades.append("CR" if after < NO_ENHANCEMENT_ML and gone else grade)
    call = min(grades, key=BEST_FIRST.index, default="SD")
    if call == "CR" and len(set(grades)) > 1:
        call = "PR"

    dose, first_dose = visit.steroid_mg, baseline.visit.steroid_mg
    if call in RESPONSES and visit.clinical_status == "worse":
        return "SD", f"{reason}; not {call}, because of clinical decline"
    if call in RESPONSES and dose is not None and dose > REPLACEMENT_STEROID_MG:
        if first_dose is not None and dose > first_dose:
            return "SD", f"{reason}; not {call}, because steroids rose from {first_dose:g} to {dose:g} mg"
        if call == "CR":
            return "PR", f"{reason}; not CR, because steroids are at {dose:g} mg"
    return call, reason


def _flags(
    now: Reading, baseline: Reading, history: Sequence[Reading], scale: Scale, patient: Patient, criteria: Criteria
) -> tuple[str, ...]:
    nadir = min(history, key=_value)
    flags = protocol_flags(now.visit, nadir.visit) + protocol_flags(now.visit, baseline.visit)
    at_floor = near(scale.measurable, now.value, 0, scale) and grew(nadir.value, now.value, scale.progression)
    if at_floor or (now.measurable and near(nadir.value, now.value, scale.progression, scale)):
        flags.append(f"{scale.name} is within measurement error of the PD threshold")
    if baseline.measurable and near(baseline.value, now.value, scale.partial, scale):
        flags.append(f"{scale.name} is within measurement error of the PR threshold")
    if not _follows_nonenhancing(now.visit, patient, criteria):
        if growth := _nonenhancing_growth(now, history, "nadir"):
            flags.append(f"{growth}, which RANO 2.0 counts only in IDH-mutant tumors and on antiangiogenic drugs")
    elif now.visit.nonenhancing_ml is None or baseline.visit.nonenhancing_ml is None:
        flags.append("non-enhancing disease could not be assessed")
    return tuple(flags)
