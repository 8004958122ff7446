"""What is known of a scan before it is imported."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from bidsapp.files import fingerprint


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


class Placement(StrEnum):
    """What says whose scan it is."""

    HEADER = "header"
    LAYOUT = "layout"
    PATTERN = "pattern"
    FOLDER = "folder"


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
    volume: bool = False  # a 3D acquisition
    repetition_ms: float | None = None
    echo_ms: float | None = None  # the longest of the series
    inversion_ms: float | None = None
    flip_degrees: float | None = None
    contrast_agent: bool = False
    images: int | None = None  # slices, times volumes
    number: int | None = None
    time: datetime | None = None


@dataclass(frozen=True)
class Origin:
    """Whose a scan is and when it was made, in the source's own terms. This never enters the data set."""

    patient: str = ""  # empty if the source does not say
    person: str = ""  # tells apart two people with one id
    study: str = ""
    time: datetime | None = None
    day: float | None = None
    visit: str = ""  # the source's word for the study, such as preop or week-012
    timepoint: str = ""
    public: bool = False  # the ids are a published data set's own pseudonyms


@dataclass(frozen=True)
class Series:
    """A DICOM series, or one image file."""

    source: str  # a path under SOURCE
    files: tuple[Path, ...]
    key: str  # finds its row in the plan again
    signature: str  # changes when the files do, and tells nothing about the patient
    origin: Origin = Origin()
    acquisition: Acquisition = Acquisition()
    verdict: Verdict | None = None  # set where the file's name or its state leaves nothing to work out
    dicom: bool = False
    damaged: bool = False
    mask_labels: str = ""  # the layout's known scheme, in the words of --mask-labels
    placed_by: Placement = Placement.HEADER


def study_of(origin: Origin) -> tuple[str, str, str]:
    return origin.patient, origin.person, origin.study


def in_time(origin: Origin) -> tuple[str, datetime, float, str]:
    """Sorts by patient, and then by date."""
    return origin.patient, origin.time or datetime.min, origin.day or 0, origin.study


def signature_of(*parts: object) -> str:
    """A short hash that starts with a letter, so that no spreadsheet takes it for a number."""
    return f"s{fingerprint(*parts)[:15]}"
