"""All of a patient's response calls, a row for each visit. The image path, `respond` and the group level share it."""

from collections.abc import Sequence
from typing import Any

from bidsapp.response.btrads import btrads
from bidsapp.response.change import AREA, MEASURABLE_ML, VOLUME, percent_change
from bidsapp.response.rano import Call, Reading, nonenhancing_nadir, rano_calls
from bidsapp.response.records import Criteria, Patient, Visit
from bidsapp.response.resection import resection
from bidsapp.response.surgery import periods, postoperative_sessions, surgical_phases
from bidsapp.response.targets import Burden, follow_targets

Rows = dict[str, dict[str, Any]]
UNORDERED = "its place in time is not known; give each session an acq_time or a day in sessions.tsv"
MEASURES = {"rano_2d": "spd", "rano_volume": "enhancing"}


def assess(patient: Patient, criteria: Criteria) -> list[dict[str, Any]]:
    rows: Rows = {
        visit.session_id: {
            "participant_id": patient.participant_id,
            "session_id": visit.session_id,
            "day": visit.day,
            "day_zero": patient.day_zero,
            "timepoint": visit.timepoint,
            "criteria": f"RANO {criteria.version}",
            **dict.fromkeys(["rano_2d_reason", "rano_volume_reason", "btrads_reason"], UNORDERED),
            "resection_reason": "not an early post-operative session",
            "flags": list(patient.notes),
        }
        for visit in patient.visits
    }
    phases, split = surgical_phases(patient), periods(patient)
    for period in split:
        superseded = len(split) > 1 and period is split[0] and any(phases[v.session_id] == "before" for v in period)
        _add_rano(rows, period, patient, criteria, superseded)
    _add_btrads(rows, split, patient)
    _add_resections(rows, split, patient)
    return [row | {"flags": "; ".join(dict.fromkeys(row["flags"])) or None} for row in rows.values()]


def _from_baseline(scans: list[Visit], patient: Patient, criteria: Criteria) -> list[Visit]:
    if criteria.version == "2.0" and (end := patient.rt_end_day) is not None:
        return [visit for visit in scans if visit.day is not None and visit.day >= end] or scans
    return scans


def _add_rano(rows: Rows, period: list[Visit], patient: Patient, criteria: Criteria, superseded: bool) -> None:
    for visit in period:
        early = "before surgery, so before the baseline" if superseded else "before the baseline after radiotherapy"
        rows[visit.session_id] |= {
            "rano_volume_reason": visit.absence if visit.enhancing_ml is None else early,
            "rano_2d_reason": early
            if visit.spd_mm2 is not None
            else visit.absence
            if visit.enhancing_ml is None
            else "no spd_mm2",
        }
    if superseded:
        return
    scans = _from_baseline(
        [visit for visit in period if (visit.enhancing_ml, visit.spd_mm2) != (None, None)], patient, criteria
    )
    tracked = bool(scans) and all(visit.lesions is not None for visit in scans)
    burdens = dict(zip((visit.session_id for visit in scans), follow_targets(scans, criteria))) if tracked else {}
    areas, volumes = [], []
    for visit in scans:
        row, burden = rows[visit.session_id], burdens.get(visit.session_id)
        new = _new_lesions(visit, burden)
        if burden:
            areas.append(Reading(visit, burden.target_mm2 + burden.added_mm2, burden.measurable, new))
            row |= {"target_spd_mm2": burden.target_mm2, "target_lesions": " ".join(map(str, burden.targets)) or "none"}
            row["flags"] += burden.flags
            row["flags"] += ["new_lesion says no, but the mask has one"] * (
                visit.new_lesion is False and bool(burden.new)
            )
        elif visit.spd_mm2 is not None:
            areas.append(Reading(visit, visit.spd_mm2, visit.spd_mm2 >= AREA.measurable, new))
            row["target_spd_mm2"] = visit.spd_mm2
        if visit.enhancing_ml is not None:
            volumes.append(Reading(visit, visit.enhancing_ml, visit.enhancing_ml >= MEASURABLE_ML, new))
    for reading in areas:
        rows[reading.visit.session_id]["assessed_spd_mm2"] = round(reading.value, 2)
    for column, readings, scale in (("rano_2d", areas, AREA), ("rano_volume", volumes, VOLUME)):
        for reading, call in zip(readings, rano_calls(readings, scale, patient, criteria) if readings else []):
            _add_call(rows[reading.visit.session_id], column, call)
    for index, visit in enumerate(scans):
        rows[visit.session_id] |= {"baseline_session": scans[0].session_id}
        if index:
            _add_context(rows[visit.session_id], visit, scans[:index], patient)
    if scans:
        rows[scans[0].session_id]["flags"] += _baseline_flags(scans[0], period, patient, criteria)


def _new_lesions(visit: Visit, burden: Burden | None) -> dict[object, str]:
    found: dict[object, str] = {
        key: f"new lesion {lesion.lesion_id}, {lesion.long_mm:.0f} x {lesion.short_mm:.0f} mm"
        for key, lesion in (burden.new if burden else {}).items()
    }
    return found | ({visit.session_id: "a new lesion was reported"} if visit.new_lesion else {})


def _add_call(row: dict[str, Any], column: str, call: Call) -> None:
    measure = MEASURES[column]
    row |= {
        column: call.call,
        f"{column}_reason": call.reason,
        f"{column}_final": call.final,
        f"{measure}_nadir_session": call.nadir.visit.session_id if call.nadir else None,
        f"{measure}_from_baseline_percent": _rounded(call.from_baseline),
        f"{measure}_from_nadir_percent": _rounded(call.from_nadir),
    }
    row["flags"] += call.flags


def _add_context(row: dict[str, Any], visit: Visit, earlier: Sequence[Visit], patient: Patient) -> None:
    for name, reference in (("baseline", earlier[0]), ("nadir", nonenhancing_nadir(earlier))):
        change = percent_change(reference.nonenhancing_ml if reference else None, visit.nonenhancing_ml)
        row[f"nonenhancing_from_{name}_percent"] = _rounded(change)
    facts = {
        "radiotherapy date": patient.rt_end_day,
        "steroid dose": None if earlier[0].steroid_mg is None else visit.steroid_mg,
        "clinical status": visit.clinical_status,
    }
    missing = [name for name, value in facts.items() if value is None]
    row["imaging_only"] = bool(missing)
    row["flags"] += [f"imaging only: no {', '.join(missing)}"] * bool(missing)


def _baseline_flags(baseline: Visit, period: list[Visit], patient: Patient, criteria: Criteria) -> list[str]:
    intended = _from_baseline(period, patient, criteria)[0]
    if intended is not baseline:
        return [f"the baseline would be {intended.session_id}, but for this: {intended.absence}"]
    end = patient.rt_end_day
    if criteria.version == "2.0" and end is not None and baseline.day is not None and baseline.day < end:
        return ["no scan after radiotherapy in this period, so the baseline is from before its end"]
    return []


def _add_btrads(rows: Rows, split: list[list[Visit]], patient: Patient) -> None:
    by_id = {visit.session_id: visit for visit in patient.visits}
    for period in split:
        prior = None
        for visit in period:
            row = rows[visit.session_id]
            if (chosen := by_id.get(visit.comparison_session or "", prior)) is None:
                first = "a new baseline with no scan to compare (BT-RADS 0)"
                row["btrads_reason"] = visit.absence if visit.enhancing_ml is None else first
            else:
                score = btrads(visit, chosen, patient.rt_end_day, rows[chosen.session_id].get("btrads"))
                row |= {
                    "btrads": score.score,
                    "btrads_reason": score.reason,
                    "btrads_enhancing": score.enhancing_only,
                    "btrads_subscore": score.subscore,
                    "comparison_session": chosen.session_id,
                }
                row["flags"] += score.flags
            prior = prior if visit.enhancing_ml is None else visit


def _add_resections(rows: Rows, split: list[list[Visit]], patient: Patient) -> None:
    postoperative, phases = postoperative_sessions(patient), surgical_phases(patient)
    first_after = next((name for name, phase in phases.items() if phase == "after"), None)
    for previous, (visit, *_) in zip([[], *split], split):
        if visit.session_id in postoperative:
            preop = previous[-1] if previous and previous[-1].session_id not in postoperative else None
            first = visit.session_id == first_after
            result = resection(
                visit, preop, patient.surgery_day if first else None, biopsy=first and patient.biopsy_only
            )
            rows[visit.session_id] |= {
                "residual_ml": result.residual_ml,
                "resected_percent": result.resected_percent,
                "resection_extent": result.extent,
                "resection_class": result.resection_class,
                "resection_reason": result.reason,
            }
            rows[visit.session_id]["flags"] += result.flags


def _rounded(percent: float | None) -> float | None:
    return None if percent is None else round(percent, 2)
