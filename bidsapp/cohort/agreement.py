"""Agreement between two ways of measuring or calling. What is undefined is None."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import stats


def mean_interval(
    values: Sequence[float] | np.ndarray, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[float | None, float | None, float | None]:
    """The mean, with its 95% limits from the t distribution, cut at the `bounds` of what the values can be."""
    if len(values) < 2:
        return (float(values[0]) if len(values) else None), None, None
    mean, half = float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return mean, max(mean - half, bounds[0]), min(mean + half, bounds[1])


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
    from sklearn import metrics

    labels = sorted({*truth, *predicted}, key=str)
    numbers = list(range(len(labels)))
    real, called = (np.array([labels.index(label) for label in calls]) for calls in (truth, predicted))
    with warnings.catch_warnings(action="ignore"):  # of scores that are undefined, which come back as NaN
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(real, called, zero_division=np.nan)
        kappa = metrics.cohen_kappa_score(real, called)
        confusion = metrics.confusion_matrix(real, called, labels=numbers)
    others = len(real) - confusion.sum(axis=1)
    false_calls = confusion.sum(axis=0) - confusion.diagonal()
    classes = {
        label: {
            "sensitivity": _defined(recall[i]),
            "specificity": float(1 - false_calls[i] / others[i]) if others[i] else None,
            "precision": _defined(precision[i]),
            "f1": _defined(f1[i]),
        }
        for i, label in enumerate(labels)
    }
    return {
        "labels": labels,
        "confusion": confusion,
        "classes": classes,
        "micro_f1": float(np.mean(real == called)),  # the same as accuracy
        "macro_f1": float(np.mean(f1)),
        "balanced_accuracy": float(np.nanmean(recall)),
        "kappa": _defined(kappa),
    }


def roc(truth: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The area under the curve, and its false and true positive rates."""
    from sklearn.metrics import auc, roc_curve

    if len(set(truth.tolist())) < 2:
        return None
    false_positive, true_positive, _ = roc_curve(truth, scores)
    return float(auc(false_positive, true_positive)), false_positive, true_positive


def _defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
