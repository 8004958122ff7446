"""What the response rules read."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Lesion:
    """An enhancing lesion on one scan."""

    lesion_id: int
    volume_ml: float
    long_mm: float
    short_mm: float
    measurable: bool
    # For each earlier session, the ids of its lesions that lay in the same place.
    overlaps: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def product_mm2(self) -> float:
        return self.long_mm * self.short_mm


@dataclass(frozen=True)
class Visit:
    """One session's clinical facts and measurements. None is unknown."""

    session_id: str
    day: float | None = None
    timepoint: str | None = None  # preop, postop or followup
    unordered: bool = False  # its place in time is not known
    steroid_mg: float | None = None
    clinical_status: str | None = None  # better, stable or worse
    antiangiogenic: bool | None = None
    new_lesion: bool | None = None
    comparison_session: str | None = None
    reader_rano: str | None = None
    reader_btrads: str | None = None

    enhancing_ml: float | None = None
    nonenhancing_ml: float | None = None
    spd_mm2: float | None = None
    lesions: tuple[Lesion, ...] | None = None
    absence: str = "no enhancing volume"  # why it has no measurements, if it has none
    protocol: dict[str, str] = field(default_factory=dict)  # what should be equal between compared scans
    residual_blocker: str | None = None  # why its enhancing volume is no measure of residual tumor
    caveat: str | None = None  # to go with its resection class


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
    biopsy_only: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Criteria:
    version: str = "2.0"  # or "2010"
    confirmation_days: float = 84.0  # after radiotherapy, in which progression is only preliminary

    @property
    def max_targets(self) -> int:
        return 3 if self.version == "2.0" else 5
