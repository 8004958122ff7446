"""A patient's course: surgeries, radiotherapy, and the periods that each have one baseline.

It is built once, and every call, class and endpoint derives from it. Whether a scan is a follow-up, and of which
baseline, never depends on a later scan.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bidsapp.response.records import Patient, Timepoint, Visit
from bidsapp.response.surgeries import Interval, Surgeries, Surgery, find_surgeries
from bidsapp.settings import Criteria, RanoVersion

BASELINE_WITHIN_DAYS = 84  # of the end of radiotherapy
DEFERRED_AFTER_DAYS = 180  # from surgery to the end of radiotherapy
RADIOTHERAPY_DAYS = 45  # six weeks of it, and a weekend

BEFORE_SURGERY = "before surgery, so before the baseline"
BEFORE_BASELINE = "before the baseline after radiotherapy"


@dataclass(frozen=True)
class Radiotherapy:
    end_day: float

    @property
    def start_day(self) -> float:
        return self.end_day - RADIOTHERAPY_DAYS

    def has_just_ended(self, visit: Visit) -> bool:
        return visit.day is not None and 0 <= visit.day - self.end_day <= BASELINE_WITHIN_DAYS


@dataclass(frozen=True)
class Period:
    interval: Interval
    visits: Sequence[Visit]  # those that it gives a call to, or a reason for none
    baseline: Visit | None  # None if no scan can be assessed; it may be the last scan of the period before
    reason: str  # why that is the baseline
    gets_calls: bool = True
    in_endpoints: bool = True
    watched: bool = False  # radiotherapy was deferred, and lies ahead
    next_surgery: Surgery | None = None  # if one ends it

    @property
    def earlier(self) -> list[Visit]:
        """The visits since the last surgery that precede the baseline."""
        return self.interval.visits[: self._baseline_index]

    @property
    def from_baseline(self) -> list[Visit]:
        visits = self.interval.visits
        last = next(index for index, visit in enumerate(visits) if visit is self.visits[-1])
        return visits[self._baseline_index : last + 1]

    @property
    def _baseline_index(self) -> int:
        visits = self.interval.visits
        return next((index for index, visit in enumerate(visits) if visit is self.baseline), len(visits))


@dataclass(frozen=True)
class Course:
    patient: Patient
    criteria: Criteria
    surgeries: Surgeries
    radiotherapy: Radiotherapy | None
    periods: list[Period]


def build_course(patient: Patient, criteria: Criteria) -> Course:
    surgeries = find_surgeries(patient)
    radiotherapy = None if patient.rt_end_day is None else Radiotherapy(patient.rt_end_day)
    intervals, periods = surgeries.intervals, []
    for number, interval in enumerate(intervals, 1):
        if not interval.visits:
            continue
        later = intervals[number:]
        if interval.surgery is None and _precedes_first_surgery(interval, patient, surgeries):
            own = [_before_surgery(interval, patient, followed=any(other.visits for other in later))]
        else:
            own = _periods(interval, patient, radiotherapy, criteria)
        periods += [*own[:-1], replace(own[-1], next_surgery=later[0].surgery)] if later else own
    return Course(patient, criteria, surgeries, radiotherapy, periods)


def _precedes_first_surgery(interval: Interval, patient: Patient, surgeries: Surgeries) -> bool:
    if patient.surgery_day is not None and interval.visits[0].day is not None:
        return True
    return all(visit.timepoint == Timepoint.PREOP for visit in interval.visits) and surgeries.all[0].is_first


def _before_surgery(interval: Interval, patient: Patient, *, followed: bool) -> Period:
    """Scans before a dated surgery precede day zero. Without that date, repeat scans are compared with each other."""
    scans = _scans(interval.visits, patient)
    dated = patient.surgery_day is not None and interval.visits[0].day is not None
    gets_calls = not dated and (not followed or len(interval.visits) > 1)
    baseline = scans[0] if scans else None
    return Period(interval, interval.visits, baseline, "the first scan before surgery", gets_calls, not followed)


def _periods(
    interval: Interval, patient: Patient, radiotherapy: Radiotherapy | None, criteria: Criteria
) -> list[Period]:
    visits, surgery = interval.visits, interval.surgery
    start_day = surgery.day if surgery and surgery.day is not None else visits[0].day
    if radiotherapy is None or start_day is None or start_day >= radiotherapy.end_day:
        return [_from_first_scan(interval, visits, patient)]

    before = [visit for visit in visits if visit.day is not None and visit.day < radiotherapy.end_day]
    after = visits[len(before) :]
    deferred = radiotherapy.end_day - start_day > DEFERRED_AFTER_DAYS
    if not deferred and criteria.version == RanoVersion.V2010:
        return [_from_first_scan(interval, visits, patient)]

    periods = []
    if deferred and before:
        periods.append(replace(_from_first_scan(interval, before, patient), watched=True))
    if own := after if deferred else visits:
        timely = [scan for scan in _scans(after, patient) if radiotherapy.has_just_ended(scan)]
        earlier = _scans(before, patient)
        if timely and criteria.version == RanoVersion.V2:
            periods.append(Period(interval, own, timely[0], "the first scan after radiotherapy"))
        elif earlier:
            periods.append(Period(interval, own, earlier[-1], "the last scan before radiotherapy ended"))
        else:
            periods.append(_from_first_scan(interval, own, patient))
    return periods


def _from_first_scan(interval: Interval, visits: Sequence[Visit], patient: Patient) -> Period:
    baseline = next(iter(_scans(visits, patient)), None)
    if interval.surgery is None:
        reason = "the first scan"
    elif baseline is interval.surgery.early_scan:
        reason = "the early post-operative scan"
    else:
        reason = "the first scan after surgery"
    return Period(interval, visits, baseline, reason if baseline else "no scan can be assessed")


def _scans(visits: Sequence[Visit], patient: Patient) -> list[Visit]:
    return [visit for visit in visits if patient.can_be_assessed(visit)]
