"""A patient's surgeries, and where each visit lies between them. No measurement plays a part in this."""

from dataclasses import dataclass, field

from bidsapp.labels import Phase
from bidsapp.response.records import Pathology, Patient, Timepoint, Visit

UNMARKED_POSTOP_DAYS = 30  # an unmarked scan this soon after a dated surgery is its early scan
MARKED_POSTOP_DAYS = 90  # a `postop` scan later than this follows another surgery

UNORDERED = "its place in time is not known; give each session an acq_time or a day in sessions.tsv"
ON_SURGERY_DAY = "made on the day of surgery, before or after it; give it the timepoint preop or postop"


@dataclass(frozen=True)
class Surgery:
    is_first: bool
    day: float | None = None  # known only for the first
    before: Visit | None = None  # the last visit before it
    early_scan: Visit | None = None
    pathology: Pathology | None = None


@dataclass(frozen=True)
class Interval:
    """The visits from one surgery to the next. No scan is compared with one of another interval."""

    surgery: Surgery | None  # None before any surgery that is known
    visits: list[Visit] = field(default_factory=list)


@dataclass(frozen=True)
class Surgeries:
    intervals: list[Interval]
    phases: dict[str, Phase | None]  # by session
    unplaced: dict[str, str]  # why a session is in no interval

    @property
    def all(self) -> list[Surgery]:
        return [interval.surgery for interval in self.intervals if interval.surgery]

    @property
    def early_sessions(self) -> set[str]:
        return {surgery.early_scan.session_id for surgery in self.all if surgery.early_scan}


def find_surgeries(patient: Patient) -> Surgeries:
    """There is a surgery on the date that is given, before each `postop` visit, and after each run of `preop` ones."""
    intervals = [Interval(None)]
    phases: dict[str, Phase | None] = {}
    unplaced = {}
    operated = False  # the first surgery is known to lie behind
    previous = None
    for visit in patient.visits:
        dated = patient.surgery_day is not None and visit.day is not None
        if visit.unordered:
            unplaced[visit.session_id], phases[visit.session_id] = UNORDERED, _stated_phase(patient, visit)
            continue
        if dated and not operated and visit.day == patient.surgery_day and visit.timepoint is None:
            unplaced[visit.session_id], phases[visit.session_id] = ON_SURGERY_DAY, None
            continue

        if dated and not operated:
            if operated := _follows_dated_surgery(patient, visit):
                intervals += map(Interval, _dated_surgery(patient, previous, visit))
        elif visit.timepoint == Timepoint.POSTOP or (_is_preop(previous) and not _is_preop(visit)):
            early_scan = visit if visit.timepoint == Timepoint.POSTOP else None
            intervals.append(Interval(Surgery(not operated, None, previous, early_scan, _pathology(previous, visit))))
            operated = True
        else:
            operated |= _stated_phase(patient, visit) == Phase.AFTER

        if operated:
            phases[visit.session_id] = Phase.AFTER
        else:
            phases[visit.session_id] = Phase.BEFORE if dated or _is_preop(visit) else None
        intervals[-1].visits.append(visit)
        previous = visit
    if _is_preop(previous):
        intervals.append(Interval(Surgery(not operated, before=previous, pathology=_pathology(previous))))
    return Surgeries(intervals, phases, unplaced)


def is_irradiated(patient: Patient, visit: Visit) -> bool:
    return patient.rt_end_day is not None and visit.day is not None and visit.day >= patient.rt_end_day


def _is_preop(visit: Visit | None) -> bool:
    return visit is not None and visit.timepoint == Timepoint.PREOP


def _stated_phase(patient: Patient, visit: Visit) -> Phase | None:
    if visit.timepoint in (Timepoint.POSTOP, Timepoint.FOLLOWUP) or is_irradiated(patient, visit):
        return Phase.AFTER
    return Phase.BEFORE if _is_preop(visit) else None


def _follows_dated_surgery(patient: Patient, visit: Visit) -> bool:
    delay_days = (visit.day or 0) - (patient.surgery_day or 0)
    return delay_days > 0 or (delay_days == 0 and not _is_preop(visit))


def _dated_surgery(patient: Patient, previous: Visit | None, visit: Visit) -> list[Surgery]:
    """The first surgery, given the first visit after it; and a second one, if that visit is too late to be its own."""
    day = patient.surgery_day
    delay_days = (visit.day or 0) - (day or 0)
    # Radiotherapy that ended before the surgery belongs to an earlier tumor, and says nothing of this scan.
    treated_since = is_irradiated(patient, visit) and (patient.rt_end_day or 0) > (day or 0)
    if visit.timepoint == Timepoint.POSTOP:
        if treated_since or delay_days > MARKED_POSTOP_DAYS:
            return [Surgery(True, day, previous), Surgery(False, None, None, visit, visit.pathology)]
        return [Surgery(True, day, previous, visit, _pathology(previous, visit))]
    early = visit.timepoint is None and delay_days <= UNMARKED_POSTOP_DAYS and not treated_since
    return [Surgery(True, day, previous, visit if early else None, _pathology(previous, visit))]


def _pathology(before: Visit | None, after: Visit | None = None) -> Pathology | None:
    """It belongs on the visit after the surgery, but is just as clear on the `preop` one."""
    if after and after.pathology:
        return after.pathology
    return before.pathology if before and _is_preop(before) else None
