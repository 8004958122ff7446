"""One patient's map against what regrew, by voxel and by sector, always beside plain distance."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from bidsapp.cohort.agreement import classification, mean_interval, roc
from bidsapp.studies.recurrence.prior import DistancePrior
from bidsapp.studies.recurrence.region import Region
from bidsapp.studies.recurrence.risk import DISTANCE_MM, corrected_risk

METRICS = {
    "auc": "The area under the ROC curve.",
    "accuracy": "The share called rightly.",
    "precision": "Of those called recurrence, the share that recurred.",
    "recall": "Of those that recurred, the share called recurrence.",
    "f1": "The harmonic mean of precision and recall.",
    "kappa": "Cohen's kappa.",
}
LEVELS, PREDICTORS = ("voxel", "sector"), ("model", "distance", "uncorrected")
FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
DIRECTIONS = np.array([step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1)]) - 1


def sector_of(offsets_mm: np.ndarray) -> np.ndarray:
    """The nearest of the 26 directions: right, anterior, superior, their opposites and their combinations."""
    return (offsets_mm @ (DIRECTIONS.T / np.linalg.norm(DIRECTIONS, axis=1))).argmax(axis=1)


def score_patient(
    region: Region, regrew: np.ndarray, probability: np.ndarray, limit_mm: float, prior: DistancePrior | None = None
) -> list[dict[str, Any]]:
    corrected = corrected_risk(probability, region.distance_mm, limit_mm, prior)
    plain = corrected_risk(probability, region.distance_mm, 0)
    predictions = {
        "model": (corrected.probability, corrected.label),
        "distance": (1 / (1 + region.distance_mm), region.distance_mm <= (limit_mm or DISTANCE_MM)),
        "uncorrected": (plain.probability, plain.label),
    }
    sectors = np.unique(sector_of(region.offsets_mm), return_inverse=True)[1]

    def marked(voxels: np.ndarray) -> np.ndarray:
        """Sectors with at least an even share of the voxels; under "any", stray voxels would mark nearly all."""
        return np.bincount(sectors, voxels) >= max(voxels.sum() / len(DIRECTIONS), 1)

    rows = []
    for predictor, (score, label) in predictions.items():
        by_level = (regrew, score, label), (marked(regrew), np.bincount(sectors, score), marked(label))
        rows += [{"level": level, "predictor": predictor} | _metrics(*part) for level, part in zip(LEVELS, by_level)]
    return rows


def summarize(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Means over patients, and the mean of each patient's model minus distance."""
    summary = []
    for level, metric in product(LEVELS, METRICS):
        values = {
            name: np.array([row[metric] for row in rows if (row["level"], row["predictor"]) == (level, name)], float)
            for name in PREDICTORS
        }
        lowest = -1 if metric == "kappa" else 0
        described = {name: _describe(values[name], lowest, 1) for name in PREDICTORS}
        described["model minus distance"] = _describe(values["model"] - values["distance"], lowest - 1, 1 - lowest)
        summary += [{"level": level, "metric": metric, "predictor": name} | row for name, row in described.items()]
    return summary


def _describe(values: np.ndarray, lowest: float, highest: float) -> dict[str, Any]:
    """The t interval of a few patients can reach beyond what the metric can be, and is cut there."""
    known = values[np.isfinite(values)]
    mean, low, high = mean_interval(known)
    return {
        "patients": len(known),
        "sd": float(known.std(ddof=1)) if len(known) > 1 else None,
        "mean": mean,
        "low": None if low is None else max(low, float(lowest)),
        "high": None if high is None else min(high, float(highest)),
    }


def _metrics(truth: np.ndarray, score: np.ndarray, label: np.ndarray) -> dict[str, Any]:
    curve, found = roc(truth, score), classification(truth.tolist(), label.tolist())
    positive = found["classes"].get(True, {})
    values = (
        curve and curve[0],
        found["micro_f1"],
        *map(positive.get, ("precision", "sensitivity", "f1")),
        found["kappa"],
    )
    reason = "the truth or the call has only one class" if None in values else None
    sensitivities = np.interp(FALSE_POSITIVE_RATES, *curve[1:]).tolist() if curve else None
    counts = {"n": len(truth), "recurrent": int(truth.sum())}
    return dict(zip(METRICS, values)) | counts | {"reason": reason, "roc": sensitivities}
