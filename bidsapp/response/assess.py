"""All of a patient's calls, a row for each visit. Both levels, `respond` and the Python interface share it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bidsapp.response.btrads import btrads
from bidsapp.response.change import AREA, VOLUME, Scale, percent_change
from bidsapp.response.course import BEFORE_BASELINE, BEFORE_SURGERY, Course, Period, build_course
from bidsapp.response.flags import NO_CONTRAST, baseline_flags, call_flags, same_day_flags
from bidsapp.response.growth import growth_rate
from bidsapp.response.rano import Call, rano_calls
from bidsapp.response.readings import UNALIGNED, Reading, read_period
from bidsapp.response.records import Lesion, Pathology, Patient, Visit
from bidsapp.response.resection import resection
from bidsapp.response.rows import PeriodRow, ResponseRow
from bidsapp.response.surgeries import ON_SURGERY_DAY, Interval
from bidsapp.response.targets import Burden
from bidsapp.settings import Criteria

RowsBySession = Mapping[str, ResponseRow]
Flags = defaultdict[str, list[str]]  # by session


@dataclass(frozen=True)
class Assessment:
    course: Course
    rows: list[ResponseRow]  # in the order of the patient's visits
    periods: list[PeriodRow]

    @property
    def patient(self) -> Patient:
        return self.course.patient


def assess(patient: Patient, criteria: Criteria) -> Assessment:
    course = build_course(patient, criteria)
    rows = {visit.session_id: _blank_row(visit, course) for visit in patient.visits}
    flags: Flags = defaultdict(list)
    periods = []
    for number, period in enumerate(course.periods, 1):
        periods.append(_period_row(number, period, patient))
        _add_rano(rows, flags, period, course)
        for visit in period.visits:
            _add_period(rows[visit.session_id], periods[-1])
    for interval in course.surgeries.intervals:
        _add_btrads(rows, flags, interval, course)
        for session, flag in same_day_flags(interval.visits):
            flags[session].append(flag)
    _add_resections(rows, flags, course)
    for session, row in rows.items():
        row.flags = "; ".join(dict.fromkeys([*patient.notes, *flags[session]])) or None
    return Assessment(course, list(rows.values()), periods)


def _blank_row(visit: Visit, course: Course) -> ResponseRow:
    unplaced = course.surgeries.unplaced.get(visit.session_id)
    return ResponseRow(
        course.patient.participant_id,
        visit.session_id,
        visit.day,
        visit.timepoint,
        rano_2d_reason=unplaced,
        rano_volume_reason=unplaced,
        btrads_reason=unplaced,
        resection_reason=unplaced if unplaced == ON_SURGERY_DAY else "not an early post-operative session",
        criteria=f"RANO {course.criteria.version}",
        day_zero=course.patient.day_zero,
    )


def _period_row(number: int, period: Period, patient: Patient) -> PeriodRow:
    growth, baseline = growth_rate(period.from_baseline or period.visits), period.baseline
    return PeriodRow(
        patient.participant_id,
        number,
        period.visits[0].session_id,
        period.visits[-1].session_id,
        baseline.session_id if baseline else None,
        baseline.day if baseline else None,
        period.reason,
        period.gets_calls and period.in_endpoints,
        growth.mm_per_year,
        growth.percent_per_6_months,
        growth.basis,
    )


def _add_period(row: ResponseRow, period: PeriodRow) -> None:
    row.period = period.period
    row.growth_mm_per_year = period.growth_mm_per_year
    row.growth_percent_per_6_months = period.growth_percent_per_6_months
    if row.rano_2d or row.rano_volume:
        row.baseline_session, row.baseline_reason = period.baseline_session, period.baseline_reason


def _add_rano(rows: RowsBySession, flags: Flags, period: Period, course: Course) -> None:
    for visit in period.visits:
        _explain_no_call(rows[visit.session_id], visit, period, course.patient)
    if not period.gets_calls:
        return
    readings = read_period(period, course)
    by_area = _calls_with_flags(period, readings.areas, AREA, course)
    by_volume = _calls_with_flags(period, readings.volumes, VOLUME, course)
    areas = {reading.visit.session_id: reading.value for reading in readings.areas}
    has_diameters = any(visit.scan.spd_mm2 is not None for visit in course.patient.visits)

    for visit in period.visits:
        session = visit.session_id
        row, burden = rows[session], readings.burdens.get(session)
        _add_sum(row, flags[session], visit, burden, areas.get(session))
        # Without any diameters, decline alone would leave only those who progress in the curves by diameters.
        if has_diameters and (call := by_area.get(session)):
            row.rano_2d, row.rano_2d_reason, row.rano_2d_final = call.call, call.reason, call.final
            row.spd_nadir_session, row.spd_from_baseline_percent, row.spd_from_nadir_percent = _changes(call)
            flags[session] += call.flags
        if call := by_volume.get(session):
            row.rano_volume, row.rano_volume_reason, row.rano_volume_final = call.call, call.reason, call.final
            row.enhancing_nadir_session, row.enhancing_from_baseline_percent, row.enhancing_from_nadir_percent = (
                _changes(call)
            )
            flags[session] += call.flags
            if not visit.scan.shows_enhancement and visit.scan.nonenhancing_ml is not None:
                flags[session].append(NO_CONTRAST)
        if (call := call or by_area.get(session)) and visit is not period.baseline:
            _add_context(row, flags[session], call, visit, period, course)
    if period.baseline:
        own = any(visit is period.baseline for visit in period.visits)
        flags[(period.baseline if own else period.visits[0]).session_id] += baseline_flags(period, course)


def _calls_with_flags(period: Period, readings: list[Reading], scale: Scale, course: Course) -> dict[str, Call]:
    calls = rano_calls(period, readings, scale, course)
    ordered = list(calls.values())
    for index, call in enumerate(ordered):
        call.flags += call_flags(call, ordered[:index], scale, period)
    return calls


def _explain_no_call(row: ResponseRow, visit: Visit, period: Period, patient: Patient) -> None:
    scan, too_early = visit.scan, BEFORE_BASELINE if period.gets_calls else BEFORE_SURGERY
    if scan.enhancing_ml is not None or (not scan.shows_enhancement and patient.can_be_assessed(visit)):
        row.rano_volume_reason = too_early
    elif scan.nonenhancing_ml is not None and patient.idh_mutant is False:
        row.rano_volume_reason = f"{scan.absence}, and an IDH wild-type tumor is judged by its enhancement"
    else:
        row.rano_volume_reason = scan.absence
    if scan.spd_mm2 is None:
        row.rano_2d_reason = scan.absence if scan.enhancing_ml is None else "no spd_mm2"
    elif period.gets_calls and visit in period.from_baseline:
        row.rano_2d_reason = UNALIGNED
    else:
        row.rano_2d_reason = too_early


def _add_sum(row: ResponseRow, flags: list[str], visit: Visit, burden: Burden | None, sum_mm2: float | None) -> None:
    if sum_mm2 is None:
        return
    row.assessed_spd_mm2 = round(sum_mm2, 2)
    row.target_spd_mm2 = burden.target_mm2 if burden else sum_mm2
    if burden:
        row.target_lesions, row.added_lesions = _ids(burden.targets), _ids(burden.added)
        row.new_lesions = _ids(burden.new.values())
        flags += burden.flags
        if burden.new and visit.new_lesion is False:
            flags.append("new_lesion says no, but the mask has one")


def _ids(lesions: Iterable[Lesion]) -> str:
    return " ".join(str(lesion.lesion_id) for lesion in lesions) or "none"


def _changes(call: Call) -> tuple[str | None, float | None, float | None]:
    """The nadir's session, and the percent changes from the baseline and from the nadir."""
    against = call.comparison
    if against is None or against.baseline is None or against.nadir is None or against.now.value is None:
        return None, None, None
    from_baseline = percent_change(against.baseline.value, against.now.value)
    from_nadir = percent_change(against.nadir.value, against.now.value)
    return against.nadir.visit.session_id, _rounded(from_baseline), _rounded(from_nadir)


def _add_context(row: ResponseRow, flags: list[str], call: Call, visit: Visit, period: Period, course: Course) -> None:
    if call.comparison and (change := call.comparison.nonenhancing_baseline):
        row.nonenhancing_from_baseline_percent = _rounded(change.percent)
    if call.comparison and (change := call.comparison.nonenhancing_nadir):
        row.nonenhancing_from_nadir_percent = _rounded(change.percent)
    first_dose_known = period.baseline is not None and period.baseline.steroid_mg is not None
    facts = {
        "radiotherapy date": course.radiotherapy,
        "steroid dose": visit.steroid_mg if first_dose_known else None,
        "clinical status": visit.clinical_status,
    }
    missing = [name for name, value in facts.items() if value is None]
    row.imaging_only = bool(missing)
    if missing:
        flags.append(f"imaging only: no {', '.join(missing)}")


def _add_btrads(rows: RowsBySession, flags: Flags, interval: Interval, course: Course) -> None:
    own = {visit.session_id: visit for visit in interval.visits}
    latest = None
    for visit in interval.visits:
        row, named = rows[visit.session_id], visit.comparison_session
        prior = own.get(named) if named else latest
        if prior:
            score = btrads(visit, prior, course.radiotherapy, rows[prior.session_id].btrads)
            row.btrads, row.btrads_enhancing, row.btrads_subscore = score.score, score.enhancing_only, score.subscore
            row.btrads_reason, row.comparison_session = score.reason, prior.session_id
            flags[visit.session_id] += score.flags
        elif visit.scan.enhancing_ml is None:
            row.btrads_reason = visit.scan.absence
        elif named:
            row.btrads_reason = f"a surgery lies, or may lie, between this scan and its comparison_session, {named}"
        else:
            row.btrads_reason = "a new baseline with no scan to compare (BT-RADS 0)"
        if visit.scan.enhancing_ml is not None:
            latest = visit


def _add_resections(rows: RowsBySession, flags: Flags, course: Course) -> None:
    patient, surgeries = course.patient, course.surgeries
    for surgery in surgeries.all:
        if surgery.early_scan:
            row, result = rows[surgery.early_scan.session_id], resection(surgery, patient, surgeries)
            row.residual_ml, row.resected_percent = result.residual_ml, result.resected_percent
            row.resection_extent, row.resection_class = result.extent, result.resection_class
            row.resection_reason = result.reason
            flags[row.session_id] += result.flags
    for session, reason in surgeries.unplaced.items():
        if reason == ON_SURGERY_DAY:
            flags[session].append(reason)
    beside = {visit.session_id for each in surgeries.intervals if each.surgery for visit in each.visits[:1]}
    beside |= {surgery.before.session_id for surgery in surgeries.all if surgery.before and surgery.pathology}
    for visit in patient.visits:
        if visit.pathology == Pathology.TREATMENT_EFFECT and visit.session_id not in beside:
            flags[visit.session_id].append("its pathology does not count: no surgery is known here; mark it postop")


def _rounded(percent: float | None) -> float | None:
    return None if percent is None else round(percent, 2)
