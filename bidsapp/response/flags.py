"""What makes a RANO call less sure, or changes its meaning. No flag changes a call."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from bidsapp.response.change import (
    MEASURABLE_ML,
    NO_ENHANCEMENT_ML,
    VOLUME,
    Scale,
    from_nadir,
    grew,
    in_words,
    near,
    nonenhancing_changes,
    protocol_flags,
)
from bidsapp.response.course import BASELINE_WITHIN_DAYS, Course, Period
from bidsapp.response.rano import REPLACEMENT_STEROID_MG, Call, Comparison
from bidsapp.response.records import RESPONSES, Pathology, Rano, Visit
from bidsapp.settings import RanoVersion

NO_CONTRAST = "not assessed for enhancement"


def call_flags(call: Call, earlier: Sequence[Call], scale: Scale, period: Period) -> Iterator[str]:
    """`earlier` are the period's calls before this one, on the same scale."""
    if (comparison := call.comparison) is None or not comparison.now.imaged:
        return
    yield from _measurement_flags(comparison, scale)
    yield from _nonenhancing_flags(call, comparison, period)
    yield from _enhancement_flags(comparison, earlier)
    yield from _steroid_flags(call.call, comparison, period)
    surgery = period.next_surgery
    if call.call == Rano.PD and surgery and surgery.pathology == Pathology.TREATMENT_EFFECT:
        yield "pathology later found treatment effect, but only a preliminary PD is set aside for that"


def baseline_flags(period: Period, course: Course) -> Iterator[str]:
    if (baseline := period.baseline) is None:
        return
    radiotherapy, earlier = course.radiotherapy, period.earlier
    by_radiotherapy = radiotherapy is not None and course.criteria.version == RanoVersion.V2 and not period.watched

    intended = [
        visit for visit in period.visits if by_radiotherapy and radiotherapy and radiotherapy.has_just_ended(visit)
    ]
    first = intended[0] if intended else period.visits[0]
    if first is not baseline and not course.patient.can_be_assessed(first):
        yield f"the baseline would be {first.session_id}, but for this: {first.scan.absence}"
    if by_radiotherapy and radiotherapy and baseline.day is not None and baseline.day < radiotherapy.end_day:
        yield f"no scan within {BASELINE_WITHIN_DAYS} days after radiotherapy, so the baseline is from before its end"

    scans = [visit for visit in earlier if visit.scan.enhancing_ml is not None]
    if scans and (after_ml := baseline.scan.enhancing_ml) is not None:
        nadir = min(scans, key=lambda visit: visit.scan.enhancing_ml or 0)
        before_ml = nadir.scan.enhancing_ml or 0
        if after_ml >= MEASURABLE_ML and grew(before_ml, after_ml, VOLUME.progression):
            yield f"growth into the baseline: {in_words(VOLUME, before_ml, after_ml, nadir.session_id)}"
    if (change := from_nadir(nonenhancing_changes(earlier, baseline))) and change.is_progression:
        yield f"growth into the baseline: {change.in_words('the scan')}"
    for visit in [*earlier[1:], baseline]:
        if visit.new_lesion:
            yield f"growth into the baseline: a new lesion was reported at {visit.session_id}"


def same_day_flags(visits: Sequence[Visit]) -> Iterator[tuple[str, str]]:
    """Sessions and their flags, among the scans between two surgeries."""
    scans = [visit for visit in visits if visit.scan.shows_enhancement or visit.scan.nonenhancing_ml is not None]
    for first, second in pairwise(scans):
        if first.day is not None and second.day is not None and first.day // 1 == second.day // 1:
            flag = f"two scans on one day: {first.session_id} and {second.session_id}"
            yield from ((first.session_id, flag), (second.session_id, flag))


def _measurement_flags(comparison: Comparison, scale: Scale) -> Iterator[str]:
    now, nadir, baseline = comparison.now, comparison.nadir, comparison.baseline
    if now.value is None or nadir is None or baseline is None:
        for change in filter(None, [comparison.nonenhancing_nadir, comparison.nonenhancing_baseline]):
            yield from protocol_flags(now.visit, change.reference)
        return
    yield from protocol_flags(now.visit, nadir.visit)
    yield from protocol_flags(now.visit, baseline.visit)
    barely_measurable = near(scale.measurable, now.value, 0, scale)
    at_floor = barely_measurable and grew(nadir.value or 0, now.value, scale.progression)
    if at_floor or (now.measurable and near(nadir.value or 0, now.value, scale.progression, scale)):
        yield f"{scale.name} is within measurement error of the PD threshold"
    if baseline.measurable and near(baseline.value or 0, now.value, scale.partial, scale):
        yield f"{scale.name} is within measurement error of the PR threshold"


def _nonenhancing_flags(call: Call, comparison: Comparison, period: Period) -> Iterator[str]:
    change, surgery = comparison.nonenhancing_nadir, period.interval.surgery
    if not comparison.nonenhancing_counts:
        if change and change.is_progression:
            growth = change.in_words("nadir")
            yield f"{growth}, which RANO 2.0 counts only in IDH-mutant tumors and on antiangiogenic drugs"
        return
    if (change := comparison.nonenhancing_baseline) is None:
        yield "non-enhancing disease could not be assessed"
        return
    shrank = (change.percent or 0) <= VOLUME.minor
    if call.call in RESPONSES and shrank and surgery and change.reference is surgery.early_scan:
        yield "the FLAIR response is against the early post-operative scan, whose edema and ischemia fade by themselves"


def _enhancement_flags(comparison: Comparison, earlier: Sequence[Call]) -> Iterator[str]:
    enhancing_ml, baseline = comparison.now.visit.scan.enhancing_ml, comparison.baseline
    if enhancing_ml is None or enhancing_ml < NO_ENHANCEMENT_ML:
        return
    if baseline is None:
        yield "there is enhancement, and no earlier scan with contrast to compare it with"
    elif any(call.call == Rano.CR for call in earlier):
        yield "enhancement has returned after CR"
    elif (before_ml := baseline.visit.scan.enhancing_ml) is not None and before_ml < NO_ENHANCEMENT_ML:
        yield "enhancement has appeared where the baseline had none"


def _steroid_flags(call: Rano, comparison: Comparison, period: Period) -> Iterator[str]:
    if (dose_mg := comparison.now.visit.steroid_mg) is None or period.baseline is None:
        return
    if call in (Rano.PRELIMINARY_PD, Rano.PD):
        visits = period.from_baseline
        before = visits[: visits.index(comparison.now.visit)]
        doses_mg = [visit.steroid_mg for visit in before if visit.steroid_mg is not None]
        if doses_mg and dose_mg < doses_mg[-1]:
            yield f"PD while steroids fell from {doses_mg[-1]:g} to {dose_mg:g} mg, which can itself add enhancement"
    first_mg = period.baseline.steroid_mg
    if call == Rano.SD and first_mg is not None and dose_mg > max(first_mg, REPLACEMENT_STEROID_MG):
        yield f"SD on steroids raised from {first_mg:g} to {dose_mg:g} mg, which can hide growth"
