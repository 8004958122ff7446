"""Extent of resection, and the RANO resect classes."""

from dataclasses import dataclass, replace
from enum import StrEnum

from bidsapp.response.change import MEASURABLE_ML, NO_ENHANCEMENT_ML, VOLUME, figure, near
from bidsapp.response.records import Patient, Procedure, Scan, Timepoint, Visit
from bidsapp.response.surgeries import Surgeries, Surgery

MAXIMAL_ML, SUBTOTAL_ML, SUPRAMAXIMAL_NONENHANCING_ML = 1.0, 5.0, 5.0
EARLY_DAYS = 3
PREOP_WITHIN_DAYS = 90  # an older scan that is not marked `preop` does not show what was operated on


class Extent(StrEnum):
    MAXIMAL = "maximal"
    SUBMAXIMAL = "submaximal"


class ResectionClass(StrEnum):
    SUPRAMAXIMAL = "1"
    COMPLETE_OR_MORE = "1 or 2A"
    COMPLETE = "2A"
    NEAR_TOTAL = "2B"
    SUBTOTAL = "3A"
    PARTIAL = "3B"
    BIOPSY = "4"


@dataclass(frozen=True)
class Resection:
    reason: str
    residual_ml: float | None = None
    resected_percent: float | None = None
    extent: Extent | None = None
    resection_class: ResectionClass | None = None
    flags: tuple[str, ...] = ()


def first_resection(patient: Patient, surgeries: Surgeries) -> Resection:
    """The patient's own: that of the first surgery."""
    first = next((surgery for surgery in surgeries.all if surgery.is_first), Surgery(is_first=True))
    return resection(first, patient, surgeries)


def resection(surgery: Surgery, patient: Patient, surgeries: Surgeries) -> Resection:
    procedure = patient.procedure if surgery.is_first else None
    if (postop := surgery.early_scan) is None:
        result = Resection("no early post-operative scan")
    else:
        preop = _preoperative_scan(surgery, postop, surgeries)
        if _judged_without_enhancement(preop, postop.scan, patient):
            result = _by_nonenhancing_volume(preop, postop.scan)
        else:
            result = _by_enhancing_volume(preop, postop.scan, procedure)
        if result.extent:
            result = replace(result, flags=(*_timing_flags(surgery, postop), *result.flags))
        if postop.scan.caveat:
            result = replace(result, reason=f"{result.reason}; {postop.scan.caveat}")
    if procedure == Procedure.BIOPSY and result.resection_class != ResectionClass.BIOPSY:
        reason = f"class 4: biopsy; {result.reason}"
        return replace(result, reason=reason, extent=Extent.SUBMAXIMAL, resection_class=ResectionClass.BIOPSY)
    return result


def _preoperative_scan(surgery: Surgery, postop: Visit, surgeries: Surgeries) -> Visit | None:
    if (visit := surgery.before) is None or visit.session_id in surgeries.early_sessions:
        return None
    if visit.timepoint == Timepoint.PREOP or visit.day is None or postop.day is None:
        return visit
    return visit if postop.day - visit.day <= PREOP_WITHIN_DAYS else None


def _judged_without_enhancement(preop: Visit | None, postop: Scan, patient: Patient) -> bool:
    if preop and preop.scan.enhancing_ml is not None:
        return preop.scan.enhancing_ml < MEASURABLE_ML
    # No contrast before surgery: nothing says that the tumor ever enhanced.
    without_contrast = postop.enhancing_ml is None or (preop is not None and preop.scan.nonenhancing_ml is not None)
    return without_contrast and postop.nonenhancing_ml is not None and patient.idh_mutant is not False


def _by_enhancing_volume(preop: Visit | None, postop: Scan, procedure: Procedure | None) -> Resection:
    if (residual_ml := postop.enhancing_ml) is None:
        return Resection(postop.absence)
    if postop.residual_blocker:
        return Resection(postop.residual_blocker)
    before_ml = preop.scan.enhancing_ml if preop else None
    percent, share, flags = _share_resected(preop, before_ml, residual_ml, "enhancement")

    if procedure == Procedure.BIOPSY:
        name, why = ResectionClass.BIOPSY, "biopsy"
    elif procedure is None and before_ml is not None and residual_ml >= before_ml:
        name, why = ResectionClass.BIOPSY, "no reduction"
    elif residual_ml > SUBTOTAL_ML:
        name, why = ResectionClass.PARTIAL, "over 5 mL"
    elif residual_ml > MAXIMAL_ML:
        name, why = ResectionClass.SUBTOTAL, "over 1 and up to 5 mL"
    elif residual_ml >= NO_ENHANCEMENT_ML:
        name, why = ResectionClass.NEAR_TOTAL, "up to 1 mL"
    elif postop.nonenhancing_ml is None:
        name, why = ResectionClass.COMPLETE_OR_MORE, f"under {NO_ENHANCEMENT_ML:g} mL, and no non-enhancing volume"
    else:
        supramaximal = postop.nonenhancing_ml <= SUPRAMAXIMAL_NONENHANCING_ML
        name = ResectionClass.SUPRAMAXIMAL if supramaximal else ResectionClass.COMPLETE
        why = f"under {NO_ENHANCEMENT_ML:g} mL, with {figure(postop.nonenhancing_ml)} mL non-enhancing"

    if any(near(limit, residual_ml, 0, VOLUME) for limit in (NO_ENHANCEMENT_ML, MAXIMAL_ML, SUBTOTAL_ML)):
        flags.append("the residual is within measurement error of a class limit")
    maximal = residual_ml <= MAXIMAL_ML and name != ResectionClass.BIOPSY
    reason = f"residual enhancing {figure(residual_ml)} mL; {share}; class {name}: {why}"
    return Resection(reason, residual_ml, percent, Extent.MAXIMAL if maximal else Extent.SUBMAXIMAL, name, tuple(flags))


def _by_nonenhancing_volume(preop: Visit | None, postop: Scan) -> Resection:
    """The classes were made for enhancing tumors, so this one gets an extent alone."""
    reason = "no measurable enhancement is known before surgery, so no class"
    residual_ml = None if postop.residual_blocker else postop.enhancing_ml
    if (left_ml := postop.nonenhancing_ml) is None:
        return Resection(f"{reason}; no extent either without the non-enhancing volume", residual_ml)
    before_ml = preop.scan.nonenhancing_ml if preop else None
    percent, share, flags = _share_resected(preop, before_ml, left_ml, "a non-enhancing volume")
    reduced = before_ml is None or left_ml < before_ml
    maximal = reduced and left_ml <= SUPRAMAXIMAL_NONENHANCING_ML and (residual_ml or 0) <= MAXIMAL_ML
    reason += f"; residual non-enhancing {figure(left_ml)} mL; {share}"
    return Resection(reason, residual_ml, percent, Extent.MAXIMAL if maximal else Extent.SUBMAXIMAL, None, tuple(flags))


def _share_resected(
    preop: Visit | None, before_ml: float | None, after_ml: float, measure: str
) -> tuple[float | None, str, list[str]]:
    """The percent, that in words, and any flag."""
    if preop is None or not before_ml:
        return None, f"no percent resected without {measure} on a pre-operative scan", []
    earlier = f"{figure(before_ml)} mL at {preop.session_id}"
    if after_ml > before_ml:
        flag = f"the residual exceeds the tumor before surgery ({earlier}): check the masks for blood or a reactive rim"
        return None, f"more than the {earlier}, so no percent resected", [flag]
    percent = round(100 * (1 - after_ml / before_ml), 2)
    return percent, f"{percent:.1f}% of {earlier} resected", []


def _timing_flags(surgery: Surgery, postop: Visit) -> list[str]:
    if surgery.day is None or postop.day is None:
        return ["the time from surgery to this scan is not known"]
    if (delay := postop.day - surgery.day) > EARLY_DAYS:
        return [f"scanned {delay:g} days after surgery, later than 72 h: healing tissue enhances too"]
    return []
