"""What is known of a scan before it is imported."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path


class Kind(StrEnum):
    """The words of the plan's `sequence` column."""

    T1 = "t1"
    T1C = "t1c"
    T2 = "t2"
    FLAIR = "flair"
    ADC = "adc"
    DSC = "dsc"
    MASK = "mask"
    OTHER = "other"
    UNSURE = "unsure"

    @property
    def imported(self) -> bool:
        return self not in (Kind.OTHER, Kind.UNSURE)


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    reason: str
    # Set where the headers leave these kinds open, and a look at the image may choose between them.
    candidates: tuple[Kind, ...] = ()


@dataclass(frozen=True)
class Acquisition:
    """What a header or a sidecar says. Any of it may be unknown."""

    description: str = ""
    modality: str = "MR"
    body_part: str = ""
    image_type: frozenset[str] = frozenset()
    technique: frozenset[str] = frozenset()  # DICOM's ScanningSequence and SequenceVariant: SE, GR, EP, IR, MP, TOF
    sequence_name: str = ""
    repetition_ms: float | None = None
    echo_ms: float | None = None  # the longest of the series
    inversion_ms: float | None = None
    flip_degrees: float | None = None
    contrast_agent: bool = False
    images: int | None = None  # slices, times volumes
    number: int | None = None
    time: datetime | None = None


@dataclass(frozen=True)
class Occasion:
    """When a study was made, as far as the source says."""

    time: datetime | None = None
    day: float | None = None
    name: str = ""  # the source's own word for it, such as preop or week-012


@dataclass(frozen=True)
class Series:
    """A DICOM series, or one image file."""

    source: str  # a path under SOURCE
    files: tuple[Path, ...]
    signature: str  # changes when the files do, and tells nothing about the patient
    patient: str = ""  # as the source has it; empty if it does not say
    person: str = ""  # tells apart two people with one id
    study: str = ""
    occasion: Occasion = Occasion()
    uid: str = ""  # empty unless it is DICOM
    acquisition: Acquisition = field(default_factory=Acquisition)
    verdict: Verdict | None = None  # set where the file's name or its state leaves nothing to work out
    public_id: bool = False  # the patient's id is a published data set's own pseudonym
    timepoint: str = ""
    mask_labels: str = ""  # the layout's known scheme, in the words of --mask-labels
