"""Where a patient's scans lie relative to surgery."""

from bidsapp.response.records import Patient, Visit

POSTOP_WITHIN_DAYS = 30


def surgical_phases(patient: Patient) -> dict[str, str | None]:
    """For each session: `before` or `after` the first surgery, or None if that is not known."""
    phases: dict[str, str | None] = {}
    operated = False
    phase: str | None
    for visit in patient.visits:
        if patient.surgery_day is not None and visit.day is not None and visit.day != patient.surgery_day:
            phase = "before" if visit.day < patient.surgery_day else "after"
        elif (
            visit.timepoint in ("postop", "followup")
            or (operated and not visit.unordered)
            or _irradiated(patient, visit)
        ):
            phase = "after"
        else:
            phase = "before" if visit.timepoint == "preop" else None
        operated |= phase == "after"
        phases[visit.session_id] = phase
    return phases


def postoperative_sessions(patient: Patient) -> set[str]:
    """Sessions marked `postop`, and an unmarked scan that is the first within 30 days of a dated surgery."""
    marked = {visit.session_id for visit in patient.visits if visit.timepoint == "postop"}
    if patient.surgery_day is not None:
        phases = surgical_phases(patient)
        first = next((visit for visit in patient.visits if phases[visit.session_id] == "after"), None)
        soon = first and first.day is not None and first.day - patient.surgery_day <= POSTOP_WITHIN_DAYS
        if first and soon and not first.timepoint and not _irradiated(patient, first):
            marked.add(first.session_id)
    return marked


def periods(patient: Patient) -> list[list[Visit]]:
    """The ordered visits, split at each surgery. No scan is compared with one from another period."""
    phases, postoperative = surgical_phases(patient), postoperative_sessions(patient)
    split: list[list[Visit]] = []
    operated = False
    for visit in patient.visits:
        if visit.unordered:
            continue
        first_after = phases[visit.session_id] == "after" and not operated
        # Unmarked scans followed by a marked follow-up are one series, unless a surgery is known to lie between.
        crossed = first_after and bool(split) and any(phases[other.session_id] == "before" for other in split[-1])
        dated = first_after and patient.surgery_day is not None
        if not split or visit.session_id in postoperative or crossed or dated:
            split.append([])
        operated |= first_after
        split[-1].append(visit)
    return split


def _irradiated(patient: Patient, visit: Visit) -> bool:
    return patient.rt_end_day is not None and visit.day is not None and visit.day >= patient.rt_end_day
