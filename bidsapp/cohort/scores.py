"""Masks against reference masks: scores for each exam, and their summary."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bidsapp.cohort.agreement import icc, mean_interval
from bidsapp.imaging.image import Grid, bounding_box
from bidsapp.labels import CAVITY, REGIONS
from bidsapp.measure.lesionwise import lesion_dice
from bidsapp.measure.overlap import dice, hd95_mm

Score = dict[str, Any]  # a row of SCORE_COLUMNS, or of SUMMARY_COLUMNS

BOUNDS = {"dice": (0.0, 1.0), "lesion_dice": (0.0, 1.0), "hd95_mm": (0.0, np.inf)}
SCORE_COLUMNS = {
    "participant_id": "The subject.",
    "session_id": "The session.",
    "region": "whole (labels 1 to 3), core (1 and 3), enhancing (3), cavity (4; only if either mask has one) or brain.",
    "dice": "Overlap with the reference; 1 if both are empty.",
    "lesion_dice": "Mean Dice over the reference's lesions above 50 mm3, with a 0 for each false lesion.",
    "hd95_mm": "The larger of the two 95th percentile surface distances; n/a if either mask is empty.",
    "volume_ml": "The region's volume in the run's mask.",
    "reference_ml": "The region's volume in the reference mask.",
    "mask_origin": "Who drew the run's mask: model, supplied or edited.",
}
SUMMARY_COLUMNS = {
    "region": SCORE_COLUMNS["region"],
    "measure": "dice, lesion_dice and hd95_mm are means over patients; volume_icc is ICC(2,1) of the volumes.",
    "value": "The estimate.",
    "low": "The lower 95% limit.",
    "high": "The upper 95% limit.",
    "patients": "The number of patients that it rests on.",
    "exams": "The number of their exams that it rests on.",
}


def score_masks(found: np.ndarray, reference: np.ndarray, grid: Grid, kind: str = "tumor") -> list[Score]:
    box = bounding_box((found > 0) | (reference > 0), 1)
    found, reference = found[box], reference[box]
    regions: dict[str, tuple[int, ...]] = {"brain": (1,)} if kind == "brain" else dict(REGIONS)
    if (found == CAVITY).any() or (reference == CAVITY).any():
        regions["cavity"] = (CAVITY,)
    rows = []
    for region, values in regions.items():
        ours, theirs = np.isin(found, values), np.isin(reference, values)
        rows.append(
            {
                "region": region,
                "dice": dice(ours, theirs),
                "lesion_dice": None if kind == "brain" else lesion_dice(ours, theirs, grid.spacing_mm),
                "hd95_mm": hd95_mm(ours, theirs, grid.spacing_mm),
                "volume_ml": np.count_nonzero(ours) * grid.voxel_ml,
                "reference_ml": np.count_nonzero(theirs) * grid.voxel_ml,
            }
        )
    return rows


def summarize(scores: Sequence[Mapping[str, Any]]) -> list[Score]:
    """A patient's exams are not independent, so each patient counts once: by their mean, or for the ICC their first."""
    summary = []
    for region in dict.fromkeys(row["region"] for row in scores):
        patients: dict[str, list[Mapping[str, Any]]] = {}
        for row in scores:
            if row["region"] == region:
                patients.setdefault(row["participant_id"], []).append(row)
        for measure in BOUNDS:
            values = [[row[measure] for row in rows if row[measure] is not None] for rows in patients.values()]
            if means := [float(np.mean(own)) for own in values if own]:
                estimate = mean_interval(means, BOUNDS[measure])
                summary.append(_summary_row(region, measure, estimate, len(means), sum(map(len, values))))
        volumes = np.array([[rows[0]["volume_ml"], rows[0]["reference_ml"]] for rows in patients.values()])
        summary.append(_summary_row(region, "volume_icc", icc(volumes) or [None] * 3, len(volumes), len(volumes)))
    return summary


def summary_text(summary: list[Score]) -> str:
    def shown(value: float | None) -> str:
        return "n/a" if value is None or np.isnan(value) else f"{value:.3f}"

    return "\n".join(
        f"{row['region']:<10}{row['measure']:<12}{shown(row['value']):>7}  "
        f"(95% CI {shown(row['low'])} to {shown(row['high'])}; n = {row['patients']})"
        for row in summary
    )


def _summary_row(region: str, measure: str, estimate: Sequence[float | None], patients: int, exams: int) -> dict:
    return dict(zip(SUMMARY_COLUMNS, (region, measure, *estimate, patients, exams)))
