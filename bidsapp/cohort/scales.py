"""The scales of response that the cohort's analyses know, and a patient's calls on each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import timing_fault
from bidsapp.response.records import RESPONSES, Rano, Visit
from bidsapp.response.rows import ResponseRow

# Each scale's levels from best to worst, and the calls that fall in each.
RANO_LEVELS = {"response": RESPONSES, "SD": (Rano.SD,), "PD": (Rano.PRELIMINARY_PD, Rano.PD)}
BTRADS_LEVELS = {str(score): (score,) for score in range(1, 5)}


@dataclass(frozen=True)
class Scale:
    name: str  # its column
    title: str
    levels: Mapping[str, tuple[object, ...]]
    reference: str
    call: Callable[[Visit, ResponseRow], Rano | int | None]
    reader: "Scale | None" = None  # a reader's calls on the same scale

    def level(self, call: object) -> str | None:
        return next((level for level, calls in self.levels.items() if call in calls), None)

    def dated_levels(self, assessment: Assessment) -> list[tuple[float, str]]:
        """The day and level of each call, as it was known on that day. Empty if any might be out of place."""
        found = []
        for visit, row in zip(assessment.patient.visits, assessment.rows):
            call = self.call(visit, row)
            if call is not None and visit.day is not None and (level := self.level(call)):
                found.append((visit.day, level))
        return [] if found and timing_fault(assessment.patient) else found


READER_RANO = Scale("reader_rano", "reader's RANO", RANO_LEVELS, "SD", lambda visit, _: visit.reader_rano)
READER_BTRADS = Scale("reader_btrads", "reader's BT-RADS", BTRADS_LEVELS, "2", lambda visit, _: visit.reader_btrads)
RANO_2D = Scale("rano_2d", "RANO 2D", RANO_LEVELS, "SD", lambda _, row: row.rano_2d, READER_RANO)
RANO_VOLUME = Scale("rano_volume", "RANO volume", RANO_LEVELS, "SD", lambda _, row: row.rano_volume, READER_RANO)
BTRADS = Scale("btrads", "BT-RADS", BTRADS_LEVELS, "2", lambda _, row: row.btrads, READER_BTRADS)
SCALES = (RANO_2D, RANO_VOLUME, BTRADS, READER_RANO, READER_BTRADS)
