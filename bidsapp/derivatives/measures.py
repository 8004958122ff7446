"""A subject's measurement tables -> the records that the response rules read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bidsapp.dataset.clinical import NO_SESSION
from bidsapp.derivatives.columns import QUALITY_MEASURES, UNITS
from bidsapp.response.records import Lesion, Patient, Visit
from bidsapp.tables.read import Row, read_table

Rows = list[dict[str, Any]]
FLAGS = ("measurable", "postop_validated", "lesions_tracked")
NUMBERS = ("lesion_id", "doubt", *QUALITY_MEASURES)
NO_T1 = "without a pre-contrast T1, the model cannot tell early post-operative blood from tumor"
NOT_VALIDATED = (
    "the tumor model is not validated on real post-operative scans: check the mask, "
    "or load or train a model that is (--models; see docs/models.md and docs/training.md)"
)


def read_measures(path: Path) -> Rows:
    """A table that the participant level wrote, with its numbers and flags as such."""
    table = read_table(path, ["session_id"])
    readers = {
        name: Row.flag if name in FLAGS else Row.number if _is_number(name) else Row.text for name in table.columns
    }
    rows = [{name: read(row, name) for name, read in readers.items()} for row in table.rows]
    return [row | {"session_id": row["session_id"] or NO_SESSION} for row in rows]


def _is_number(column: str) -> bool:
    return column in NUMBERS or (column.split("_")[-1] in UNITS and "ends" not in column)


def overlaps_text(overlaps: Mapping[str, Sequence[int]]) -> str:
    return " ".join(f"{session}:{number}" for session, numbers in overlaps.items() for number in numbers) or "none"


def with_measures(patient: Patient, burden: Rows, lesions: Rows, rejected: Mapping[str, str]) -> Patient:
    """`rejected` gives the reason for each session that must not count."""
    rows = {row["session_id"]: row for row in burden if row["session_id"] not in rejected}
    found = defaultdict(list)
    seen: dict[int, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for row in lesions:
        number = int(row["lesion_id"])
        # A table made elsewhere may link lesions by their ids alone.
        overlaps = _overlaps(row["overlaps"]) if row.get("overlaps") else dict(seen[number])
        seen[number][row["session_id"]] = (number,)
        found[row["session_id"]].append(
            Lesion(number, row["volume_ml"], row["long_mm"], row["short_mm"], row["measurable"], overlaps)
        )
    visits = [
        _measured(visit, rows[visit.session_id], found[visit.session_id])
        if visit.session_id in rows
        else replace(visit, absence=rejected.get(visit.session_id, "not processed, or has no anat folder"))
        for visit in patient.visits
    ]
    skipped = [visit.session_id for visit in visits if visit.enhancing_ml is None]
    untracked = [name for name, row in rows.items() if row.get("lesions_tracked") is False]
    notes = [f"assessed without {', '.join(skipped)}"] * (0 < len(skipped) < len(visits))
    notes += [f"{name} could not be aligned, so single lesions are not followed" for name in untracked]
    return replace(patient, visits=tuple(visits), notes=(*patient.notes, *notes))


def _overlaps(text: str) -> dict[str, tuple[int, ...]]:
    overlaps: dict[str, tuple[int, ...]] = {}
    for session, _, number in (item.rpartition(":") for item in text.split() if ":" in item):
        overlaps[session] = (*overlaps.get(session, ()), int(number))
    return overlaps


def _measured(visit: Visit, row: Mapping[str, Any], lesions: list[Lesion]) -> Visit:
    if row.get("enhancing_ml") is None:
        return replace(visit, absence=row.get("reason") or visit.absence)
    by_model = row.get("mask_origin") == "model"
    protocol = {
        "sequences": row.get("sequences"),
        "slice spacing": row.get("slice_mm") and f"{max(round(row['slice_mm']), 1)} mm",
        "mask": row.get("model") or row.get("mask_origin"),
    }
    return replace(
        visit,
        enhancing_ml=row["enhancing_ml"],
        nonenhancing_ml=row.get("nonenhancing_ml"),
        spd_mm2=row.get("spd_mm2"),
        lesions=None if row.get("lesions_tracked") is False or (row.get("spd_mm2") and not lesions) else tuple(lesions),
        protocol={name: value for name, value in protocol.items() if value},
        residual_blocker=NO_T1 if by_model and "t1" not in (row.get("sequences") or "").split() else None,
        caveat=NOT_VALIDATED if by_model and not row.get("postop_validated") else None,
    )
