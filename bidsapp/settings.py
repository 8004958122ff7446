"""The settings of a participant or group run."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class RanoVersion(StrEnum):
    V2 = "2.0"
    V2010 = "2010"


@dataclass(frozen=True)
class Criteria:
    version: RanoVersion = RanoVersion.V2
    confirmation_days: float = 84.0  # after radiotherapy, in which progression is only preliminary

    @property
    def max_targets(self) -> int:
        return 3 if self.version == RanoVersion.V2 else 5


@dataclass(frozen=True)
class CohortOptions:
    adjust: tuple[str, ...] | None = None  # None for age, sex and idh, if they are given
    landmark_days: float = 183
    by: tuple[str, ...] = ()  # columns to split the analyses by
    describe: tuple[str, ...] = ()  # more columns for Table 1


@dataclass(frozen=True)
class Settings:
    """Each plain field has the name of its option."""

    bids_dir: Path
    output_dir: Path
    participant_label: tuple[str, ...] = ()
    session_label: tuple[str, ...] = ()
    bids_filter_file: Path | None = None
    skip_bids_validation: bool = False
    derivatives: tuple[Path, ...] = ()
    mask_labels: str | None = None
    column: tuple[str, ...] = ()  # each as NAME=HEADER
    models: tuple[Path, ...] = ()
    output_spaces: tuple[str, ...] = ()
    device: str = "auto"
    nprocs: int = 1
    work_dir: Path | None = None
    criteria: Criteria = field(default_factory=Criteria)
    save_aligned: bool = False
    hotspots: bool = False
    parameter_maps: tuple[Path, ...] = ()
    reference: Path | None = None
    cohort: CohortOptions = field(default_factory=CohortOptions)
