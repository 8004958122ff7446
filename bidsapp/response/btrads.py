"""BT-RADS from volumes, by the AI-VTRA rules. docs/response.md gives them in words."""

from dataclasses import dataclass

from bidsapp.response.change import MEASURABLE_ML, NONENHANCING, VOLUME, grew, in_words, near, protocol_flags, shrank
from bidsapp.response.records import Visit
from bidsapp.response.targets import beyond_specks

STABLE_PERCENT, LARGE_PERCENT = 10, 40
TREATMENT_EFFECT_DAYS = 90


@dataclass(frozen=True)
class Score:
    score: int | None
    reason: str
    enhancing_only: int | None = None
    subscore: str | None = None
    flags: tuple[str, ...] = ()


def btrads(now: Visit, prior: Visit, rt_end_day: float | None, prior_score: int | None = None) -> Score:
    """`prior_score` is the comparison scan's own score."""
    if now.enhancing_ml is None or prior.enhancing_ml is None:
        absent = now if now.enhancing_ml is None else prior
        return Score(None, f"{absent.session_id}: {absent.absence}")
    before, after = prior.enhancing_ml, now.enhancing_ml
    reasons, flags = [in_words(VOLUME, before, after, prior.session_id)], protocol_flags(now, prior)
    if max(before, after) <= MEASURABLE_ML:
        enhancing = 2
        reasons.append("both at most 1 mL, so taken as unchanged")
    else:
        limits = {4: LARGE_PERCENT, 3: STABLE_PERCENT}
        unworsened = 1 if shrank(before, after, -STABLE_PERCENT) else 2
        enhancing = next((score for score, limit in limits.items() if grew(before, after, limit)), unworsened)
        if any(near(before, after, limit, VOLUME) for limit in (-STABLE_PERCENT, STABLE_PERCENT, LARGE_PERCENT)):
            flags.append("enhancing is within measurement error of a BT-RADS threshold")

    flair = 0
    if now.nonenhancing_ml is None or prior.nonenhancing_ml is None:
        reasons.append("no non-enhancing volume, so from enhancement alone")
    else:
        before, after = prior.nonenhancing_ml, now.nonenhancing_ml
        reasons.append(in_words(NONENHANCING, before, after, prior.session_id))
        if max(before, after) > MEASURABLE_ML:
            flair = grew(before, after, LARGE_PERCENT) - shrank(before, after, -LARGE_PERCENT)
    if (enhancing, flair) in ((1, 1), (3, -1)):
        flags.append("enhancing and non-enhancing volumes moved apart, where the published BT-RADS rules are unclear")
    score = {(2, 1): 3, (2, -1): 1, (1, 1): 2}.get((enhancing, flair), enhancing)

    old = {lesion.lesion_id for lesion in beyond_specks(prior)}
    measurable = [lesion for lesion in now.lesions or () if lesion.measurable and prior.lesions is not None]
    if now.new_lesion or any(old.isdisjoint(lesion.overlaps.get(prior.session_id, ())) for lesion in measurable):
        score = 4
        reasons.append("a new lesion")
    subscore, why = _subscore(score, now, prior, rt_end_day, prior_score, flair)
    return Score(score, "; ".join(filter(None, [*reasons, why])), enhancing, subscore, tuple(flags))


def _subscore(
    score: int, now: Visit, prior: Visit, rt_end_day: float | None, prior_score: int | None, flair: int
) -> tuple[str | None, str]:
    if score == 2:
        return "2", ""
    if score == 1:
        if now.antiangiogenic and prior.antiangiogenic is False:
            return "1b", "1b: an antiangiogenic drug was started"
        if now.steroid_mg is not None and prior.steroid_mg is not None and now.steroid_mg > prior.steroid_mg:
            return "1b", "1b: steroids rose"
        drug_known = now.antiangiogenic is False or (now.antiangiogenic and prior.antiangiogenic)
        if drug_known and (now.steroid_mg == 0 or None not in (now.steroid_mg, prior.steroid_mg)):
            return "1a", "1a: no change of drugs explains it"
        return None, "no subscore without steroid_mg and antiangiogenic"
    if rt_end_day is None or now.day is None:
        return None, "no subscore without the date of radiotherapy"
    if now.day < rt_end_day + TREATMENT_EFFECT_DAYS:
        return "3a", f"3a: under {TREATMENT_EFFECT_DAYS} days after radiotherapy, treatment effect is more likely"
    if score == 4:
        return "4", ""
    both = (
        grew(prior.enhancing_ml or 0, now.enhancing_ml or 0, STABLE_PERCENT) and (now.enhancing_ml or 0) > MEASURABLE_ML
    )
    both &= flair > 0 or (
        now.nonenhancing_ml is not None
        and prior.nonenhancing_ml is not None
        and grew(prior.nonenhancing_ml, now.nonenhancing_ml, STABLE_PERCENT)
    )
    if not both:
        return "3b", "3b: only one of the two volumes is worse"
    return (
        ("4", "4: both are worse, on a second worse scan") if (prior_score or 0) >= 3 else ("3c", "3c: both are worse")
    )
