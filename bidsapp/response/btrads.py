"""BT-RADS from volumes, by the AI-VTRA rules. SCORES is the table in docs/response.md."""

from dataclasses import dataclass
from enum import Enum, auto

from bidsapp.response.change import MEASURABLE_ML, NONENHANCING, VOLUME, grew, in_words, near, protocol_flags, shrank
from bidsapp.response.course import Radiotherapy
from bidsapp.response.records import Visit
from bidsapp.response.targets import beyond_specks

STABLE_PERCENT, LARGE_PERCENT = 10, 40
TREATMENT_EFFECT_DAYS = 90


class Trend(Enum):
    MUCH_WORSE = auto()
    WORSE = auto()
    UNCHANGED = auto()
    BETTER = auto()


# Down, the enhancing volume; across, the non-enhancing volume.
ACROSS = (Trend.BETTER, Trend.UNCHANGED, Trend.WORSE)
SCORES = {
    Trend.MUCH_WORSE: (4, 4, 4),
    Trend.WORSE: (3, 3, 3),
    Trend.UNCHANGED: (1, 2, 3),
    Trend.BETTER: (1, 1, 2),
}
DISPUTED = ((Trend.WORSE, Trend.BETTER), (Trend.BETTER, Trend.WORSE))


@dataclass(frozen=True)
class Score:
    score: int | None
    reason: str
    enhancing_only: int | None = None
    subscore: str | None = None
    flags: tuple[str, ...] = ()


def btrads(now: Visit, prior: Visit, radiotherapy: Radiotherapy | None, prior_score: int | None = None) -> Score:
    """`prior_score` is the comparison scan's own score."""
    before_ml, after_ml = prior.scan.enhancing_ml, now.scan.enhancing_ml
    if before_ml is None or after_ml is None:
        absent = now if after_ml is None else prior
        return Score(None, f"{absent.session_id}: {absent.scan.absence}")
    reasons, flags = [in_words(VOLUME, before_ml, after_ml, prior.session_id)], protocol_flags(now, prior)
    enhancing = _enhancing_trend(before_ml, after_ml)
    if max(before_ml, after_ml) <= MEASURABLE_ML:
        reasons.append("both at most 1 mL, so taken as unchanged")
    elif any(near(before_ml, after_ml, limit, VOLUME) for limit in (-STABLE_PERCENT, STABLE_PERCENT, LARGE_PERCENT)):
        flags.append("enhancing is within measurement error of a BT-RADS threshold")

    nonenhancing, nonenhancing_grew = Trend.UNCHANGED, False
    before_ml, after_ml = prior.scan.nonenhancing_ml, now.scan.nonenhancing_ml
    if before_ml is None or after_ml is None:
        reasons.append("no non-enhancing volume, so from enhancement alone")
    else:
        reasons.append(in_words(NONENHANCING, before_ml, after_ml, prior.session_id))
        nonenhancing, nonenhancing_grew = (
            _nonenhancing_trend(before_ml, after_ml),
            grew(before_ml, after_ml, STABLE_PERCENT),
        )
    if (enhancing, nonenhancing) in DISPUTED:
        flags.append("enhancing and non-enhancing volumes moved apart, where the published BT-RADS rules are unclear")

    score = SCORES[enhancing][ACROSS.index(nonenhancing)]
    if _has_new_lesion(now, prior):
        score = 4
        reasons.append("a new lesion")

    if score == 1:
        subscore, why = _why_better(now, prior)
    elif score == 2:
        subscore, why = "2", ""
    else:
        both_worse = enhancing in (Trend.WORSE, Trend.MUCH_WORSE) and nonenhancing_grew
        subscore, why = _why_worse(score, now, radiotherapy, both_worse, prior_score)
    enhancing_only = SCORES[enhancing][ACROSS.index(Trend.UNCHANGED)]
    return Score(score, "; ".join(filter(None, [*reasons, why])), enhancing_only, subscore, tuple(flags))


def _enhancing_trend(before_ml: float, after_ml: float) -> Trend:
    if max(before_ml, after_ml) <= MEASURABLE_ML:
        return Trend.UNCHANGED
    if grew(before_ml, after_ml, LARGE_PERCENT):
        return Trend.MUCH_WORSE
    if grew(before_ml, after_ml, STABLE_PERCENT):
        return Trend.WORSE
    return Trend.BETTER if shrank(before_ml, after_ml, -STABLE_PERCENT) else Trend.UNCHANGED


def _nonenhancing_trend(before_ml: float, after_ml: float) -> Trend:
    if max(before_ml, after_ml) <= MEASURABLE_ML:
        return Trend.UNCHANGED
    if grew(before_ml, after_ml, LARGE_PERCENT):
        return Trend.WORSE
    return Trend.BETTER if shrank(before_ml, after_ml, -LARGE_PERCENT) else Trend.UNCHANGED


def _has_new_lesion(now: Visit, prior: Visit) -> bool:
    if now.new_lesion:
        return True
    if now.scan.lesions is None or prior.scan.lesions is None:
        return False
    old = {lesion.lesion_id for lesion in beyond_specks(prior.scan)}
    measurable = [lesion for lesion in now.scan.lesions if lesion.measurable]
    return any(old.isdisjoint(lesion.overlaps.get(prior.session_id, ())) for lesion in measurable)


def _why_better(now: Visit, prior: Visit) -> tuple[str | None, str]:
    if now.antiangiogenic and prior.antiangiogenic is False:
        return "1b", "1b: an antiangiogenic drug was started"
    if now.steroid_mg is not None and prior.steroid_mg is not None and now.steroid_mg > prior.steroid_mg:
        return "1b", "1b: steroids rose"
    drug_known = now.antiangiogenic is False or (now.antiangiogenic and prior.antiangiogenic)
    steroids_known = now.steroid_mg == 0 or None not in (now.steroid_mg, prior.steroid_mg)
    if drug_known and steroids_known:
        return "1a", "1a: no change of drugs explains it"
    return None, "no subscore without steroid_mg and antiangiogenic"


def _why_worse(
    score: int, now: Visit, radiotherapy: Radiotherapy | None, both_worse: bool, prior_score: int | None
) -> tuple[str | None, str]:
    if radiotherapy is None or now.day is None:
        return None, "no subscore without the date of radiotherapy"
    if radiotherapy.start_day <= now.day < radiotherapy.end_day + TREATMENT_EFFECT_DAYS:
        return "3a", f"3a: under {TREATMENT_EFFECT_DAYS} days after radiotherapy, treatment effect is more likely"
    if score == 4:
        return "4", ""
    if not both_worse:
        return "3b", "3b: only one of the two volumes is worse"
    if prior_score is not None and prior_score >= 3:
        return "4", "4: both are worse, on a second worse scan"
    return "3c", "3c: both are worse"
