"""The rows of the measurement tables."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from bidsapp.columns import Day, DayZero, ParticipantId, SessionId
from bidsapp.labels import Origin, Phase
from bidsapp.measure.burden import FlairDiameters
from bidsapp.measure.lesions import Finding
from bidsapp.measure.quality import QualityMeasures
from bidsapp.measure.tracking import Change, Track
from bidsapp.measure.volumes import Volumes


class Status(StrEnum):
    OK = "ok"
    BRAIN_ONLY = "brain_only"
    FAILED = "failed"
    REJECTED = "rejected"


SessionStatus = Annotated[
    Status | None, "ok; brain_only if no tumor mask could be drawn; failed; or, in the cohort's table, rejected."
]


@dataclass(slots=True)
class BurdenRow:
    participant_id: ParticipantId
    session_id: SessionId
    day: Day = None
    status: SessionStatus = None
    brain_ml: Annotated[float | None, "The brain mask."] = None
    volumes: Annotated[Volumes, "", ""] = field(default_factory=Volumes)
    spd_mm2: Annotated[
        float | None, "The sum of the products of the diameters of this scan's five largest measurable lesions."
    ] = None
    reason: Annotated[str | None, "Why a value in this row is n/a."] = None
    day_zero: DayZero = None
    sequences: Annotated[str | None, "The sequences that were used."] = None
    slice_mm: Annotated[float | None, "The widest voxel spacing of the masks' grid."] = None
    mask_origin: Annotated[Origin | None, "Who drew the tumor mask: model, supplied or edited."] = None
    model: Annotated[str | None, "The tumor model's name and digest, if it drew the mask."] = None
    postop_validated: Annotated[bool | None, "Whether that model was validated on real post-operative scans."] = None
    phase: Annotated[Phase | None, "Whether the mask was drawn as before or after the first surgery."] = None
    lesions_tracked: Annotated[
        bool | None, "Whether the scan is aligned with the subject's others, so that lesions can be followed."
    ] = None
    masks_sha256: Annotated[str | None, "A hash of the mask files that were measured."] = None
    flair: Annotated[FlairDiameters, "Only without contrast: ", ""] = field(default_factory=FlairDiameters)


@dataclass(slots=True)
class LesionRow:
    participant_id: ParticipantId
    session_id: SessionId
    lesion_id: Annotated[int, "The same for one lesion in all of a subject's sessions."]
    volume_ml: Annotated[float, "Its enhancing voxels."]
    long_mm: Annotated[float, "The longest diameter in its axial slice of largest area."]
    short_mm: Annotated[float, "The longest diameter that crosses that one at 85 to 95 degrees."]
    measurable: Annotated[
        bool, "Both diameters reach 10 mm, or twice a slice spacing above 5 mm, and it is on two slices."
    ]
    product_mm2: Annotated[float | None, "long_mm times short_mm."] = None
    change: Annotated[
        Change | None, "Against earlier scans: first, same, new, merged or split; n/a if rejected or not aligned."
    ] = None
    overlaps: Annotated[str | None, "Earlier lesions in the same place, each as session:lesion_id."] = None
    side: Annotated[str | None, "left, right or midline; needs --output-spaces."] = None
    lobe: Annotated[str | None, "The lobe of the nearest cortex; needs --output-spaces."] = None
    long_ends_mm: Annotated[
        str | None, "The long diameter's two end points, x y z each, in the scan's RAS coordinates."
    ] = None
    short_ends_mm: Annotated[str | None, "The same for the short diameter."] = None


@dataclass(slots=True)
class QualityRow:
    participant_id: ParticipantId
    session_id: SessionId
    status: SessionStatus = None
    doubt: Annotated[
        float | None, "The worst check: 0 is typical, 1 or more deserves a look, and over 2 points to wrong input."
    ] = None
    warnings: Annotated[str | None, "The checks at 1 or more, in words."] = None
    notes: Annotated[str | None, "Choices made in reading the exam."] = None
    measures: Annotated[QualityMeasures, "", ""] = field(default_factory=QualityMeasures)
    review: Annotated[str | None, "The reader's mark."] = None
    review_note: Annotated[str | None, "The reader's note."] = None


def lesion_row(participant_id: str, session_id: str, finding: Finding, track: Track) -> LesionRow:
    long_ends, short_ends = (" ".join(f"{value:.2f}" for value in ends.ravel()) for ends in finding.ends_mm)
    overlaps = " ".join(f"{session}:{number}" for session, numbers in track.overlaps.items() for number in numbers)
    return LesionRow(
        participant_id,
        session_id,
        track.lesion_id,
        round(finding.volume_ml, 4),
        finding.long_mm,
        finding.short_mm,
        bool(finding.measurable),
        round(finding.long_mm * finding.short_mm, 2),
        track.change,
        overlaps or "none",
        long_ends_mm=f"({long_ends})",
        short_ends_mm=f"({short_ends})",
    )
