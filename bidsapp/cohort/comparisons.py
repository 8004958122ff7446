"""A cohort's agreement with readers, reference masks and its own repeat scans."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from bidsapp.cohort.agreement import bland_altman, classification, icc, mean_interval, roc, spearman
from bidsapp.cohort.cases import SCALES, Case
from bidsapp.cohort.survival import Rows
from bidsapp.labels import REGIONS
from bidsapp.response.resection import MAXIMAL_ML
from bidsapp.response.surgery import periods, postoperative_sessions

DOUBLE_BASELINE_DAYS = 7


@dataclass
class Comparisons:
    statistics: Rows = field(default_factory=list)
    confusion: Rows = field(default_factory=list)
    pairs: dict[str, np.ndarray] = field(default_factory=dict)  # (n, 2), for Bland-Altman plots
    roc: tuple[float, np.ndarray, np.ndarray] | None = None

    def add(self, comparison: str, statistic: str, n: int, result: Any) -> None:
        """`result` is a value, or a value with its limits."""
        values = result if isinstance(result, tuple) else (result,)
        self.statistics.append(
            {"comparison": comparison, "statistic": statistic, "n": n} | dict(zip(("value", "low", "high"), values))
        )

    def add_calls(self, comparison: str, pairs: Sequence[tuple[str, str]]) -> None:
        if not pairs:
            return
        result = classification(*zip(*pairs))
        for name in ("kappa", "micro_f1", "macro_f1", "balanced_accuracy"):
            self.add(comparison, name, len(pairs), result[name])
        for label, counts in zip(result["labels"], result["confusion"].tolist()):
            for name, value in result["classes"][label].items():
                self.add(comparison, f"{name} of {label}", len(pairs), value)
            self.confusion += [
                {"comparison": comparison, "reference": label, "automatic": called, "count": count}
                for called, count in zip(result["labels"], counts)
            ]

    def add_measures(self, comparison: str, pairs: Sequence[tuple[float | None, float | None]]) -> None:
        values = np.array([pair for pair in pairs if None not in pair], float)
        if len(values) > 1:
            self.pairs[comparison] = values
            self.add(comparison, "icc", len(values), icc(values))
            self.add(comparison, "spearman", len(values), spearman(*values.T))
            self.add(comparison, "bias and limits of agreement", len(values), bland_altman(*values.T))


def compare(cases: Sequence[Case], scores: Rows) -> Comparisons:
    """`scores` are the rows of `evaluation.score_run`, if there are reference masks."""
    result = Comparisons()
    rows = [row for case in cases for row in case.rows]
    for column, scale in SCALES.items():
        if scale.reader:
            rated = [row for row in rows if scale.level(row[scale.reader]) and scale.level(row.get(column))]
            pairs = [
                (row[scale.reader].removeprefix("preliminary "), str(row[column]).removeprefix("preliminary "))
                for row in rated
            ]
            result.add_calls(f"{scale.title} against the reader", pairs)
            if scale.reader == "reader_rano":
                binary = [("PD" if a == "PD" else "not PD", "PD" if b == "PD" else "not PD") for a, b in pairs]
                result.add_calls(f"{scale.title} against the reader, PD or not", binary)

    repeats = [pair for case in cases if (pair := _double_baseline(case))]
    for name in ("enhancing_ml", "nonenhancing_ml", "spd_mm2"):
        result.add_measures(f"double baseline, {name}", [(getattr(a, name), getattr(b, name)) for a, b in repeats])

    for region in REGIONS:
        scored = [row for row in scores if row["region"] == region]
        samples = {
            "dice": [row["dice"] for row in scored],
            "dice where the reference is not empty": [row["dice"] for row in scored if row["reference_ml"]],
            "hd95_mm": [row["hd95_mm"] for row in scored],
        }
        for name, values in samples.items():
            if known := [value for value in values if value is not None]:
                result.add(f"reference masks, {region}", name, len(known), mean_interval(known))
        result.add_measures(
            f"reference masks, {region}_ml", [(row["reference_ml"], row["volume_ml"]) for row in scored]
        )

    residuals = {(row["participant_id"], row["session_id"]) for row in rows if row.get("residual_ml") is not None}
    early = [
        row
        for row in scores
        if row["region"] == "enhancing" and (row["participant_id"], row["session_id"]) in residuals
    ]
    if early:
        volumes = np.array([(row["reference_ml"], row["volume_ml"]) for row in early])
        result.add_calls("residual over 1 mL", np.where(volumes > MAXIMAL_ML, "submaximal", "maximal").tolist())
        result.roc = roc(volumes[:, 0] > MAXIMAL_ML, volumes[:, 1])
        result.add("residual over 1 mL", "auc", len(early), result.roc and result.roc[0])
    return result


def _double_baseline(case: Case) -> tuple[Any, Any] | None:
    """The first two scans within a week of each other, with no surgery just before or between."""
    postoperative = postoperative_sessions(case.patient)
    for period in periods(case.patient):
        scans = [
            v for v in period if v.enhancing_ml is not None and v.day is not None and v.session_id not in postoperative
        ]
        for first, second in pairwise(scans):
            if (second.day or 0) - (first.day or 0) <= DOUBLE_BASELINE_DAYS:
                return first, second
    return None
