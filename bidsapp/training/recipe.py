"""The settings of a training run."""

from dataclasses import dataclass

FILTERS = {"tumor": (48, 80, 128, 160, 192), "brain": (32, 64, 96, 96, 96)}
SPACING_MM = {"tumor": 1.0, "brain": 2.0}
# A curved field would take some of the contrast of a large FLAIR abnormality; on T1 a tumor hardly pulls the fit.
BIAS_DEGREES = {"t1": 3, "t1c": 3, "t2": 1, "flair": 1}
STEPS = 30_000
RATE_FROM_SCRATCH, RATE_FINE_TUNING = 1.5e-3, 1e-4


@dataclass(frozen=True)
class Recipe:
    """All that decides the weights. A run resumes only from a checkpoint of the same recipe and cases."""

    task: str = "tumor"
    steps: int | None = None  # for each fold
    minutes: float | None = None  # for all folds together
    folds: int = 1
    seed: int = 0
    spacing_mm: float = SPACING_MM["tumor"]
    filters: tuple[int, ...] = FILTERS["tumor"]
    cascade: bool = False
    patch_voxels: int = 128
    batch_size: int = 4
    learning_rate: float = RATE_FROM_SCRATCH
    surgery_share: float = 0.3
    cross_pseudo_weight: float | None = None  # None trains one network a fold; any number, a pair
    bfloat16: bool = False
    half_size: bool = False
    int8: bool = False


@dataclass(frozen=True)
class Machine:
    device: str = "cpu"
    nprocs: int = 1
    checkpoint_seconds: float = 60
