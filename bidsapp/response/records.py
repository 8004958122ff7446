"""What the response rules read."""

from dataclasses import dataclass, field
from enum import StrEnum


class Timepoint(StrEnum):
    PREOP = "preop"
    POSTOP = "postop"  # the early scan after a surgery
    FOLLOWUP = "followup"


class ClinicalStatus(StrEnum):
    BETTER = "better"
    STABLE = "stable"
    WORSE = "worse"


class Pathology(StrEnum):
    TUMOR = "tumor"
    TREATMENT_EFFECT = "treatment effect"


class Procedure(StrEnum):
    BIOPSY = "biopsy"
    RESECTION = "resection"


class Rano(StrEnum):
    """After the baseline, from best to worst."""

    BASELINE = "baseline"
    CR = "CR"
    PR = "PR"
    MR = "MR"
    SD = "SD"
    PRELIMINARY_PD = "preliminary PD"
    PD = "PD"


RESPONSES = (Rano.CR, Rano.PR, Rano.MR)
BEST_FIRST = (*RESPONSES, Rano.SD, Rano.PRELIMINARY_PD, Rano.PD)


@dataclass(frozen=True)
class Lesion:
    """An enhancing lesion on one scan."""

    lesion_id: int
    volume_ml: float
    long_mm: float
    short_mm: float
    measurable: bool
    # For each other session, the ids of its lesions that lie in the same place.
    overlaps: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def product_mm2(self) -> float:
        return self.long_mm * self.short_mm


@dataclass(frozen=True)
class Scan:
    """What was measured at a visit. None is unknown."""

    enhancing_ml: float | None = None
    nonenhancing_ml: float | None = None
    spd_mm2: float | None = None
    lesions: tuple[Lesion, ...] | None = None  # None if they cannot be followed from scan to scan
    absence: str = "no enhancing volume"  # why it has none, if it has none
    without_contrast: bool = False  # so its non-enhancing volume holds whatever would have enhanced
    protocol: dict[str, str] = field(default_factory=dict)  # what should be equal between compared scans
    residual_blocker: str | None = None  # why its enhancing volume is no measure of residual tumor
    caveat: str | None = None  # to go with its resection class

    @property
    def shows_enhancement(self) -> bool:
        """Whether enhancement was assessed, be there any or none."""
        return self.enhancing_ml is not None or self.spd_mm2 is not None


@dataclass(frozen=True)
class Visit:
    """One session's clinical facts and its scan. None is unknown."""

    session_id: str
    day: float | None = None
    timepoint: Timepoint | None = None
    unordered: bool = False  # its place in time is not known
    steroid_mg: float | None = None
    clinical_status: ClinicalStatus | None = None
    antiangiogenic: bool | None = None
    new_lesion: bool | None = None
    pathology: Pathology | None = None
    comparison_session: str | None = None
    reader_rano: Rano | None = None
    reader_btrads: int | None = None
    reader_spd_mm2: float | None = None
    reader_resection_class: str | None = None  # one of RANO resect, or only its number
    scan: Scan = field(default_factory=Scan)

    @property
    def worse(self) -> bool:
        return self.clinical_status == ClinicalStatus.WORSE


@dataclass(frozen=True)
class Patient:
    """Visits are in order of time. Every day counts from `day_zero`."""

    participant_id: str
    visits: tuple[Visit, ...]
    day_zero: str = "first scan"
    surgery_day: float | None = None
    rt_end_day: float | None = None
    os_days: float | None = None
    os_event: bool | None = None
    idh_mutant: bool | None = None
    procedure: Procedure | None = None  # at the first surgery
    notes: tuple[str, ...] = ()
    reader_progression_day: float | None = None

    def can_be_assessed(self, visit: Visit) -> bool:
        """Without contrast, only a tumor that may be IDH mutant can be."""
        return visit.scan.shows_enhancement or (visit.scan.nonenhancing_ml is not None and self.idh_mutant is not False)
