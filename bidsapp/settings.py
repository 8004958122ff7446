"""The settings of a participant or group run."""

from dataclasses import dataclass, field
from pathlib import Path

from bidsapp.response.records import Criteria


@dataclass(frozen=True)
class Settings:
    bids_dir: Path
    output_dir: Path
    participant_label: tuple[str, ...] = ()
    session_label: tuple[str, ...] = ()
    bids_filter_file: Path | None = None
    skip_bids_validation: bool = False
    derivatives: tuple[Path, ...] = ()
    models: tuple[Path, ...] = ()
    output_spaces: tuple[str, ...] = ()
    device: str = "auto"
    nprocs: int = 1
    work_dir: Path | None = None
    criteria: Criteria = field(default_factory=Criteria)
    hotspots: bool = False
    parameter_maps: tuple[Path, ...] = ()
    reference: Path | None = None
    adjust: tuple[str, ...] | None = None
    landmark_days: float = 183
