"""A cohort's agreement with readers, reference masks and its own repeat scans."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bidsapp.cohort.agreement import bland_altman, classification, icc, mean_interval, roc, spearman
from bidsapp.cohort.patients import PatientRow
from bidsapp.cohort.readers import changes_from_nadir, extent_of, progression_days, sums_of_products
from bidsapp.cohort.rows import AgreementRow, ConfusionRow
from bidsapp.cohort.scales import READER_RANO, SCALES, Scale
from bidsapp.cohort.scores import BOUNDS, Score
from bidsapp.labels import REGIONS
from bidsapp.response.assess import Assessment
from bidsapp.response.records import Rano, Scan
from bidsapp.response.resection import MAXIMAL_ML, ResectionClass

DOUBLE_BASELINE_DAYS = 7


@dataclass
class Comparisons:
    statistics: list[AgreementRow] = field(default_factory=list)
    confusion: list[ConfusionRow] = field(default_factory=list)
    pairs: dict[str, np.ndarray] = field(default_factory=dict)  # (n, 2), for Bland-Altman plots
    roc: tuple[float, np.ndarray, np.ndarray] | None = None

    def add(self, comparison: str, statistic: str, n: int, result: float | tuple[float | None, ...] | None) -> None:
        """`result` is a value, or a value with its limits."""
        values = result if isinstance(result, tuple) else (result,)
        self.statistics.append(AgreementRow(comparison, statistic, n, *values))

    def add_calls(self, comparison: str, pairs: Sequence[tuple[str, str]]) -> None:
        if not pairs:
            return
        result = classification(*zip(*pairs))
        for name in ("kappa", "micro_f1", "macro_f1", "balanced_accuracy"):
            self.add(comparison, name, len(pairs), result[name])
        for label, counts in zip(result["labels"], result["confusion"].tolist()):
            for name, value in result["classes"][label].items():
                self.add(comparison, f"{name} of {label}", len(pairs), value)
            self.confusion += [ConfusionRow(comparison, label, *cell) for cell in zip(result["labels"], counts)]

    def add_measures(self, comparison: str, pairs: Sequence[tuple[float | None, float | None]]) -> None:
        values = np.array([pair for pair in pairs if None not in pair], float)
        if len(values) > 1:
            self.pairs[comparison] = values
            self.add(comparison, "icc", len(values), icc(values))
            self.add(comparison, "spearman", len(values), spearman(*values.T))
            self.add(comparison, "bias and limits of agreement", len(values), bland_altman(*values.T))


def compare(assessments: Sequence[Assessment], patients: Sequence[PatientRow], scores: Sequence[Score]) -> Comparisons:
    """`scores` are those against reference masks, if there are any."""
    result = Comparisons()
    for scale in SCALES:
        if scale.reader:
            _with_reader(result, assessments, scale, scale.reader)
    _with_readers_measures(result, assessments)
    _with_readers_resections(result, assessments)
    _with_readers_progression(result, assessments, patients)
    repeats = [pair for assessment in assessments if (pair := _double_baseline(assessment))]
    result.add_measures("double baseline, enhancing_ml", [(a.enhancing_ml, b.enhancing_ml) for a, b in repeats])
    result.add_measures(
        "double baseline, nonenhancing_ml", [(a.nonenhancing_ml, b.nonenhancing_ml) for a, b in repeats]
    )
    result.add_measures("double baseline, spd_mm2", [(a.spd_mm2, b.spd_mm2) for a, b in repeats])
    _with_reference_masks(result, scores)
    _of_residuals(result, assessments, scores)
    return result


def _with_reader(result: Comparisons, assessments: Sequence[Assessment], scale: Scale, reader: Scale) -> None:
    pairs = []
    for assessment in assessments:
        for visit, row in zip(assessment.patient.visits, assessment.rows):
            theirs, ours = reader.call(visit, row), scale.call(visit, row)
            if theirs is not None and scale.level(theirs) and scale.level(ours):
                pairs.append((_firm(theirs), _firm(ours)))
    result.add_calls(f"{scale.title} against the reader", pairs)
    if reader is READER_RANO:
        binary = [("PD" if a == "PD" else "not PD", "PD" if b == "PD" else "not PD") for a, b in pairs]
        result.add_calls(f"{scale.title} against the reader, PD or not", binary)


def _with_readers_measures(result: Comparisons, assessments: Sequence[Assessment]) -> None:
    sums = [pair for assessment in assessments for pair in sums_of_products(assessment).values()]
    result.add_measures("spd_mm2 against the reader", sums)
    changes = [pair for assessment in assessments if (pair := changes_from_nadir(assessment))]
    result.add_measures("change from nadir in spd_mm2 against the reader", changes)


def _with_readers_resections(result: Comparisons, assessments: Sequence[Assessment]) -> None:
    classes, extents = [], []
    for assessment in assessments:
        for visit, row in zip(assessment.patient.visits, assessment.rows):
            theirs, ours = visit.reader_resection_class, row.resection_class
            # A class that stands for two cannot be told right or wrong.
            if {theirs, ours} <= set(ResectionClass) - {ResectionClass.COMPLETE_OR_MORE}:
                classes.append((str(theirs), str(ours)))
            if extent_of(theirs) and row.resection_extent:
                extents.append((str(extent_of(theirs)), str(row.resection_extent)))
    result.add_calls("resection class against the reader", classes)
    result.add_calls("extent of resection against the reader", extents)


def _with_readers_progression(
    result: Comparisons, assessments: Sequence[Assessment], patients: Sequence[PatientRow]
) -> None:
    if any(one.patient.reader_progression_day is not None for one in assessments):
        days = [pair for pair in map(progression_days, assessments, patients) if pair]
        found = [("none" if a is None else "progression", "none" if b is None else "progression") for a, b in days]
        result.add_calls("progression at any time against the reader", found)
        result.add_measures("progression_day against the reader", days)


def _firm(call: Rano | int | None) -> str:
    return str(Rano.PD if call == Rano.PRELIMINARY_PD else call)


def _double_baseline(assessment: Assessment) -> tuple[Scan, Scan] | None:
    """The first two scans within a week of each other, with no surgery just before or between."""
    surgeries = assessment.course.surgeries
    early = surgeries.early_sessions
    for interval in surgeries.intervals:
        measured = [visit for visit in interval.visits if visit.scan.enhancing_ml is not None]
        scans = [
            (visit.day, visit.scan) for visit in measured if visit.day is not None and visit.session_id not in early
        ]
        for (first_day, first), (second_day, second) in pairwise(scans):
            if second_day - first_day <= DOUBLE_BASELINE_DAYS:
                return first, second
    return None


def _with_reference_masks(result: Comparisons, scores: Sequence[Score]) -> None:
    for region in REGIONS:
        scored = [row for row in scores if row["region"] == region]
        samples = (
            ("dice", "dice", scored),
            ("dice where the reference is not empty", "dice", [row for row in scored if row["reference_ml"]]),
            ("hd95_mm", "hd95_mm", scored),
        )
        for name, measure, rows in samples:
            if known := [row[measure] for row in rows if row[measure] is not None]:
                result.add(f"reference masks, {region}", name, len(known), mean_interval(known, BOUNDS[measure]))
        result.add_measures(
            f"reference masks, {region}_ml", [(row["reference_ml"], row["volume_ml"]) for row in scored]
        )


def _of_residuals(result: Comparisons, assessments: Sequence[Assessment], scores: Sequence[Score]) -> None:
    rows = [row for assessment in assessments for row in assessment.rows]
    residuals = {(row.participant_id, row.session_id) for row in rows if row.residual_ml is not None}
    early = [
        row
        for row in scores
        if row["region"] == "enhancing" and (row["participant_id"], row["session_id"]) in residuals
    ]
    if early:
        volumes = np.array([(row["reference_ml"], row["volume_ml"]) for row in early])
        result.add_calls("residual over 1 mL", np.where(volumes > MAXIMAL_ML, "submaximal", "maximal").tolist())
        result.roc = roc(volumes[:, 0] > MAXIMAL_ML, volumes[:, 1])
        result.add("residual over 1 mL", "auc", len(early), result.roc[0] if result.roc else None)
