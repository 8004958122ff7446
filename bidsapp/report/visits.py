"""What the subject's page and the review page say of each visit and lesion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidsapp.derivatives.marks import Mark, Marks, Review
from bidsapp.derivatives.measures import NOT_VALIDATED, Measurements, shown_rows
from bidsapp.labels import NO_SESSION, Phase
from bidsapp.measure.lesions import MEASURABLE_MM
from bidsapp.measure.rows import BurdenRow, LesionRow, QualityRow, Status
from bidsapp.measure.tracking import Change
from bidsapp.response.assess import Assessment
from bidsapp.response.records import Rano
from bidsapp.response.rows import ResponseRow

# The tables' own words compare a lesion's place with every earlier scan, and read like a statement on its size.
HISTORY = {
    Change.FIRST: "first scan",
    Change.SAME: "seen before",
    Change.NEW: "not seen before",
    Change.MERGED: "merged",
    Change.SPLIT: "split off",
}


@dataclass(frozen=True)
class ShownLesion:
    row: LesionRow
    role: str  # in the RANO call
    history: str | None

    @property
    def size_mm(self) -> str:
        """9.96 must not read as 10.0 beside "not measurable"."""
        decimals = 2 if round(self.row.short_mm, 1) == MEASURABLE_MM > self.row.short_mm else 1
        return f"{self.row.long_mm:.{decimals}f} x {self.row.short_mm:.{decimals}f}"

    @property
    def ends_mm(self) -> np.ndarray:
        """(2, 2, 3): the long then the short diameter, each end, in RAS."""
        ends = (self.row.long_ends_mm, self.row.short_ends_mm)
        return np.array([text.strip("()").split() for text in ends if text], float).reshape(-1, 2, 3)


@dataclass(frozen=True)
class ShownVisit:
    """One without images has only its response row."""

    response: ResponseRow
    mark: Mark
    burden: BurdenRow | None
    quality: QualityRow | None
    lesions: Sequence[ShownLesion]

    @property
    def session_id(self) -> str:
        return self.response.session_id

    @property
    def name(self) -> str:
        return "The exam" if self.session_id == NO_SESSION else self.session_id

    @property
    def has_pictures(self) -> bool:
        return self.burden is not None and self.burden.status != Status.FAILED

    @property
    def absence(self) -> str | None:
        """Why nothing that was measured here counts."""
        if self.mark.review == Review.REJECTED:
            return "rejected"
        if self.burden is None:
            return "no images"
        return {Status.FAILED: "failed", Status.BRAIN_ONLY: "not measured"}.get(self.burden.status or Status.OK)

    @property
    def final(self) -> Rano | None:
        return self.response.rano_2d_final or self.response.rano_volume_final

    @property
    def caption(self) -> str:
        day = None if self.response.day is None else f"day {self.response.day:g}"
        calls = dict.fromkeys(filter(None, [self.response.rano_2d_final, self.response.rano_volume_final]))
        state = self.absence or ", by volume ".join(calls) or self.response.timepoint
        return ", ".join(filter(None, [self.name, day, state]))

    @property
    def caveat(self) -> str | None:
        if self.burden and self.burden.postop_validated is False and self.burden.phase != Phase.BEFORE:
            return f"{'after surgery' if self.burden.phase else 'if this follows surgery'}, {NOT_VALIDATED}"
        return None


def shown_visits(assessment: Assessment, measured: Measurements, marks: Marks) -> list[ShownVisit]:
    burden = {row.session_id: row for row in measured.burden}
    quality = {row.session_id: row for row in measured.quality}
    return [
        ShownVisit(
            row,
            marks.of(row.participant_id, row.session_id),
            burden.get(row.session_id),
            quality.get(row.session_id),
            [_shown_lesion(lesion, row) for lesion in measured.lesions if lesion.session_id == row.session_id],
        )
        for row in shown_rows(assessment, measured)
    ]


def hindsight(call: Rano | None, final: Rano | None) -> str | None:
    """How later scans changed a call."""
    if call == final:
        return None
    return "backdated" if final == Rano.PD else "pseudoprogression"


def _shown_lesion(lesion: LesionRow, response: ResponseRow) -> ShownLesion:
    roles = {
        "target": response.target_lesions,
        "new since baseline": response.new_lesions,
        "added to the sum": response.added_lesions,
    }
    role = next((role for role, ids in roles.items() if str(lesion.lesion_id) in (ids or "").split()), None)
    if role is None:
        role = "measurable, not in a sum" if lesion.measurable else "not measurable"
    history = HISTORY[lesion.change] if lesion.change else None
    if role == "new since baseline" and lesion.change == Change.SAME:
        history = "an earlier scan had a lesion here"
    return ShownLesion(lesion, role, history)
