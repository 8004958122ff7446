"""Agreement between two ways of measuring or calling. What is undefined is None."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import stats


def mean_interval(values: Sequence[float] | np.ndarray) -> tuple[float | None, float | None, float | None]:
    """The mean, with its 95% limits from the t distribution."""
    if len(values) < 2:
        return (float(values[0]) if len(values) else None), None, None
    mean, half = float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return mean, mean - half, mean + half


def proportion(count: int, total: int) -> tuple[float | None, float | None, float | None]:
    """A share, with its exact (Clopper-Pearson) 95% limits."""
    if not total:
        return None, None, None
    limits = stats.binomtest(count, total).proportion_ci()
    return count / total, float(limits.low), float(limits.high)


def icc(ratings: np.ndarray) -> tuple[float, float, float] | None:
    """ICC(2,1) of (targets, raters), with its 95% limits, after Shrout and Fleiss (1979)."""
    n, k = ratings.shape
    if n < 3 or not np.ptp(ratings.mean(axis=1)):
        return None
    centered = ratings - ratings.mean()
    rows, columns = centered.mean(axis=1, keepdims=True), centered.mean(axis=0, keepdims=True)
    targets, raters = k * (rows**2).sum() / (n - 1), n * (columns**2).sum() / (k - 1)
    error = ((centered - rows - columns) ** 2).sum() / ((n - 1) * (k - 1))
    value = (targets - error) / (targets + (k - 1) * error + k * (raters - error) / n)
    if value > 1 - 1e-12:
        return 1.0, 1.0, 1.0
    a, b = k * value * raters, (n * (1 + (k - 1) * value) - k * value) * error
    freedom = (k - 1) * (n - 1) * (a + b) ** 2 / ((n - 1) * a**2 + b**2)
    low, high = stats.f.ppf(0.975, n - 1, freedom), stats.f.ppf(0.975, freedom, n - 1)
    rest = k * raters + (k * n - k - n) * error
    return (
        float(value),
        float(n * (targets - low * error) / (low * rest + n * targets)),
        float(n * (high * targets - error) / (rest + n * high * targets)),
    )


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    return (
        float(stats.spearmanr(first, second).statistic) if len(first) > 2 and np.ptp(first) and np.ptp(second) else None
    )


def bland_altman(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float] | None:
    """The mean of second minus first, and the 95% limits of agreement."""
    if len(first) < 2:
        return None
    bias, half = float(np.mean(second - first)), 1.96 * float(np.std(second - first, ddof=1))
    return bias, bias - half, bias + half


def classification(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> dict[str, Any]:
    """`labels`, `confusion` (truth down, predicted across), overall scores, and `classes` with each label's own."""
    labels = sorted({*truth, *predicted}, key=str)
    index = {label: place for place, label in enumerate(labels)}
    confusion = np.zeros((len(labels), len(labels)), int)
    np.add.at(confusion, ([index[label] for label in truth], [index[label] for label in predicted]), 1)
    n, hits, real, called = len(truth), confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    classes = {
        label: {
            "sensitivity": _ratio(hits[i], real[i]),
            "specificity": _ratio(n - real[i] - called[i] + hits[i], n - real[i]),
            "precision": _ratio(hits[i], called[i]),
            "f1": _ratio(2 * hits[i], real[i] + called[i]),
        }
        for label, i in index.items()
    }
    chance = float(real @ called.astype(float)) / n
    return {
        "labels": labels,
        "confusion": confusion,
        "classes": classes,
        "micro_f1": _ratio(hits.sum(), n),  # the same as accuracy
        "macro_f1": float(np.mean(2 * hits / (real + called))),
        "balanced_accuracy": float(np.mean(hits[real > 0] / real[real > 0])),
        "kappa": _ratio(hits.sum() - chance, n - chance),
    }


def roc(truth: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The area under the curve, and its false and true positive rates."""
    from sklearn.metrics import auc, roc_curve

    if len(set(truth.tolist())) < 2:
        return None
    false_positive, true_positive, _ = roc_curve(truth, scores)
    return float(auc(false_positive, true_positive)), false_positive, true_positive


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
