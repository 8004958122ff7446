"""A patient with their response rows, and the per-patient table made from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bidsapp.cohort.agreement import proportion
from bidsapp.response.outcome import outcome
from bidsapp.response.rano import BEST_FIRST
from bidsapp.response.records import Patient

PREFIXES = {"rano_2d": "", "rano_volume": "volume_"}
# Each scale's levels from best to worst, and the calls that fall in each.
RANO_LEVELS = {"response": ("CR", "PR", "MR"), "SD": ("SD",), "PD": ("preliminary PD", "PD")}
BTRADS_LEVELS = {str(score): (str(score),) for score in range(1, 5)}


@dataclass(frozen=True)
class Scale:
    title: str
    levels: Mapping[str, tuple[str, ...]]
    reference: str
    reader: str | None = None  # the column of a reader's calls on the same scale

    def level(self, call: Any) -> str | None:
        return next((level for level, calls in self.levels.items() if str(call) in calls), None)


SCALES = {
    "rano_2d": Scale("RANO 2D", RANO_LEVELS, "SD", "reader_rano"),
    "rano_volume": Scale("RANO volume", RANO_LEVELS, "SD", "reader_rano"),
    "btrads": Scale("BT-RADS", BTRADS_LEVELS, "2", "reader_btrads"),
    "reader_rano": Scale("reader's RANO", RANO_LEVELS, "SD"),
    "reader_btrads": Scale("reader's BT-RADS", BTRADS_LEVELS, "2"),
}


@dataclass(frozen=True)
class Case:
    patient: Patient
    rows: list[dict[str, Any]]  # a visit's response columns, and its reader's calls

    def levels(self, column: str) -> list[tuple[float, str]]:
        """The day and level of each dated call, as it was known on that day."""
        found = [(row["day"], SCALES[column].level(row.get(column))) for row in self.rows]
        return [(day, level) for day, level in found if day is not None and level]


def patient_row(case: Case, landmark_days: float) -> dict[str, Any]:
    patient = case.patient
    row: dict[str, Any] = {
        "participant_id": patient.participant_id,
        "day_zero": patient.day_zero,
        "os_days": patient.os_days,
        "os_event": None if patient.os_event is None else int(patient.os_event),
    }
    for column, prefix in PREFIXES.items():
        row |= {prefix + name: value for name, value in outcome(patient, case.rows, column).items()}
    first = next((visit for visit in case.rows if "residual_ml" in visit), {})
    row |= {name: first.get(name) for name in ("residual_ml", "resection_extent", "resection_class")}
    for column, scale in SCALES.items():
        early = [level for day, level in case.levels(column) if day <= landmark_days]
        row[f"worst_{column}"] = max(early, key=list(scale.levels).index, default=None)
    return row


def response_rates(patients: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Best confirmed responses, among the patients who have an assessed follow-up."""
    rows = []
    for column, prefix in PREFIXES.items():
        counts = Counter(best for row in patients if (best := row[f"{prefix}best_response"]))
        for name, count in {
            **{call: counts[call] for call in BEST_FIRST},
            "CR or PR": counts["CR"] + counts["PR"],
        }.items():
            shares = [share if share is None else 100 * share for share in proportion(count, counts.total())]
            rows.append(
                {"measure": column, "best_response": name, "count": count, "n": counts.total()}
                | dict(zip(("rate_percent", "ci_low_percent", "ci_high_percent"), shares))
            )
    return rows
