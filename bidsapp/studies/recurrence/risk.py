"""From a classifier's probabilities to a label: the distance correction, and Otsu's threshold."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bidsapp.studies.recurrence.prior import DistancePrior

DISTANCE_MM = 15.0


@dataclass(frozen=True)
class Risk:
    probability: np.ndarray  # float32, as it is saved, so that the threshold gives the same label from the file
    threshold: float

    @property
    def label(self) -> np.ndarray:
        return self.probability > self.threshold


def corrected_risk(
    probability: np.ndarray, distance_mm: np.ndarray, limit_mm: float, prior: DistancePrior | None = None
) -> Risk:
    """The paper's damping is 0.88, 0.5 and 0.12 at 1 mm before the limit, at it and 1 mm beyond. 0 means no limit."""
    if prior:
        probability = prior.combined(probability, distance_mm)
    weight = expit(2 * (limit_mm - distance_mm)) if limit_mm else 1
    corrected = (probability * weight).astype(np.float32)
    return Risk(corrected, otsu_threshold(corrected))


def otsu_threshold(values: np.ndarray) -> float:
    """The middle of the gap that best splits the values, found without a histogram. Equal values are all below it."""
    ordered = np.sort(values).astype(float)
    if ordered[0] == ordered[-1]:
        return float(ordered[0])
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1].astype(float))
    split = np.where(np.diff(ordered) > 0, between, -1).argmax()
    return float(ordered[split : split + 2].mean())
