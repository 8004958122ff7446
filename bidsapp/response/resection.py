"""Extent of resection, and the RANO resect classes."""

from dataclasses import dataclass

from bidsapp.response.change import NO_ENHANCEMENT_ML, VOLUME, figure, near
from bidsapp.response.records import Visit

MAXIMAL_ML, SUBTOTAL_ML, SUPRAMAXIMAL_NONENHANCING_ML = 1.0, 5.0, 5.0
EARLY_DAYS = 3


@dataclass(frozen=True)
class Resection:
    reason: str
    residual_ml: float | None = None
    resected_percent: float | None = None
    extent: str | None = None
    resection_class: str | None = None
    flags: tuple[str, ...] = ()


def resection(postop: Visit, preop: Visit | None, surgery_day: float | None, *, biopsy: bool = False) -> Resection:
    residual, before = postop.enhancing_ml, preop.enhancing_ml if preop else None
    if residual is None or postop.residual_blocker:
        return Resection(
            "; ".join(filter(None, [postop.absence if residual is None else postop.residual_blocker, postop.caveat]))
        )
    reasons, flags, percent = [f"residual enhancing {figure(residual)} mL"], [], None
    if preop and before is not None and before >= NO_ENHANCEMENT_ML:
        percent = round(100 * (1 - residual / before), 2)
        reasons.append(f"{percent:.1f}% of {figure(before)} mL at {preop.session_id} resected")
    else:
        reasons.append("no percent resected without enhancement on a pre-operative scan")

    if biopsy or (percent is not None and percent <= 0):
        name, why = "4", "biopsy" if biopsy else "no reduction"
    elif residual > MAXIMAL_ML:
        name, why = ("3A", "over 1 and up to 5 mL") if residual <= SUBTOTAL_ML else ("3B", "over 5 mL")
    elif residual >= NO_ENHANCEMENT_ML:
        name, why = "2B", "up to 1 mL"
    elif postop.nonenhancing_ml is None:
        name, why = "1 or 2A", f"under {NO_ENHANCEMENT_ML:g} mL, and no non-enhancing volume"
    else:
        name = "1" if postop.nonenhancing_ml <= SUPRAMAXIMAL_NONENHANCING_ML else "2A"
        why = f"under {NO_ENHANCEMENT_ML:g} mL, with {figure(postop.nonenhancing_ml)} mL non-enhancing"
    reasons += filter(None, [f"class {name}: {why}", postop.caveat])

    if surgery_day is None or postop.day is None:
        flags.append("the time from surgery to this scan is not known")
    elif (delay := postop.day - surgery_day) > EARLY_DAYS:
        flags.append(f"scanned {delay:g} days after surgery, later than 72 h: healing tissue enhances too")
    if any(near(limit, residual, 0, VOLUME) for limit in (NO_ENHANCEMENT_ML, MAXIMAL_ML, SUBTOTAL_ML)):
        flags.append("the residual is within measurement error of a class limit")
    extent = "maximal" if residual <= MAXIMAL_ML and name != "4" else "submaximal"
    return Resection("; ".join(reasons), residual, percent, extent, name, tuple(flags))
