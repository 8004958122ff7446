"""Learning on top of distance. Most tumors regrow next to the cavity, so distance alone is hard to beat.

The log odds of regrowth are those that distance gives, plus a weight times those of a classifier that was shown only
voxels at equal distances. The weight is what held-out patients bear out, and 0 if they bear out none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

WEIGHTS = (0.0, 0.05, 0.1, 0.25, 0.5, 1.0)
SUREST = 0.99  # a forest can answer 0 or 1, which no distance could outweigh
FLATTEST_SLOPE = -0.1  # so that the score always falls with distance
MATCH_MM = 1.0


@dataclass(frozen=True)
class DistancePrior:
    intercept: float
    slope: float  # of the log odds, against log(1 + mm)
    classifier_weight: float = 0

    def combined(self, probability: np.ndarray, distance_mm: np.ndarray) -> np.ndarray:
        evidence = logit(np.clip(probability, 1 - SUREST, SUREST, dtype=float))
        return expit(self.intercept + self.slope * np.log1p(distance_mm) + self.classifier_weight * evidence)


def fit_prior(distance_mm: np.ndarray, regrew: np.ndarray) -> DistancePrior:
    from sklearn.linear_model import LogisticRegression

    spread = np.log1p(distance_mm, dtype=float)
    fitted = LogisticRegression().fit(spread[:, None] - spread.mean(), regrew)
    slope = min(float(fitted.coef_[0, 0]), FLATTEST_SLOPE)
    return DistancePrior(float(fitted.intercept_[0] - slope * spread.mean()), slope)


def matched_sample(regrew: np.ndarray, distance_mm: np.ndarray, max_voxels: int) -> np.ndarray:
    """Pairs of a voxel that regrew and one that did not, at the same distance. There may be none."""
    rng, shells = np.random.default_rng(0), (distance_mm / MATCH_MM).round()
    pairs = [np.zeros((0, 2), int)]
    for shell in np.unique(shells[regrew]):
        classes = [rng.permutation(np.flatnonzero((shells == shell) & (regrew == value))) for value in (True, False)]
        count = min(map(len, classes))
        pairs.append(np.column_stack([voxels[:count] for voxels in classes]))
    return np.sort(rng.permutation(np.concatenate(pairs))[:max_voxels].ravel())


def auc_gains(prior: DistancePrior, probability: np.ndarray, distance_mm: np.ndarray, regrew: np.ndarray) -> np.ndarray:
    """For each of WEIGHTS, what the classifier adds to one patient's AUC."""
    from sklearn.metrics import roc_auc_score

    weighted = (DistancePrior(prior.intercept, prior.slope, weight) for weight in WEIGHTS)
    aucs = np.array([roc_auc_score(regrew, one.combined(probability, distance_mm)) for one in weighted])
    return aucs - aucs[0]


def supported_weight(gains: Sequence[np.ndarray]) -> float:
    """The weight whose mean gain over patients, less its standard error, is greatest. One patient supports none."""
    if len(gains) < 2:
        return 0.0
    cautious = np.mean(gains, axis=0) - np.std(gains, axis=0, ddof=1) / np.sqrt(len(gains))
    return WEIGHTS[int(cautious.argmax())]
