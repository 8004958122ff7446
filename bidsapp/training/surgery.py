"""Simulated surgery on a pre-operative scan. It teaches a network the look-alikes; it validates nothing."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter

from bidsapp.imaging.morphology import distance_mm
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, REGIONS
from bidsapp.training.augment import smooth_noise

# Ranges of intensity, as multiples of the brain's mean.
TISSUES = {
    "fluid": {"t1": (0.25, 0.6), "t1c": (0.25, 0.6), "t2": (1.7, 2.8), "flair": (0.15, 1.8)},
    "blood": {"t1": (1.1, 1.9), "t1c": (1.1, 1.9), "t2": (0.3, 1.7), "flair": (0.5, 1.9)},
    "air": dict.fromkeys(("t1", "t1c", "t2", "flair"), (0.03, 0.12)),
    "gliosis": {"t1": (0.75, 0.95), "t1c": (0.75, 0.95), "t2": (1.3, 1.8), "flair": (1.35, 1.8)},
    "enhancement": {"t1": (0.75, 1.0), "t1c": (1.4, 2.2), "t2": (1.1, 1.6), "flair": (1.2, 1.7)},
}
SMALLEST_CORE_MM3 = 200


def operate(
    rng: Generator,
    images: Mapping[str, np.ndarray],
    labels: np.ndarray,
    brain: np.ndarray,
    spacing_mm: float,
    *,
    complete: bool = False,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The images and labels after a resection of the core. In the images, the brain's mean is 1.

    A `complete` resection leaves no enhancing tumor, and always has the thin reactive rim that imitates it.
    """
    core = np.isin(labels, REGIONS["core"])
    result, labels = dict(images), labels.copy()
    if np.count_nonzero(core) * spacing_mm**3 < SMALLEST_CORE_MM3:
        return result, labels

    def noise(cell_mm: float) -> np.ndarray:
        return smooth_noise(rng, labels.shape, cell_mm / spacing_mm)

    # A cavity with a texture of its own would be learnt by that texture, so it gets the scan's grain.
    grain = {name: (image - uniform_filter(image, 3)).clip(-0.1, 0.1) for name, image in images.items()}

    def fill(tissue: str, inside_mm: np.ndarray, strength: float = 1) -> np.ndarray:
        share = (inside_mm / spacing_mm + 0.5).clip(0, 1) * brain
        levels = {name: rng.uniform(*span) for name, span in TISSUES[tissue].items()}
        if tissue != "enhancement":
            levels["t1c"] = levels["t1"]  # which is how blood is told from tumor
        for name, image in result.items():
            result[name] = image + strength * share * (levels[name] + rng.uniform(0.3, 1) * grain[name] - image)
        return share > 0.5

    spacing = np.full(3, spacing_mm)
    into_core = distance_mm(~core, spacing) - distance_mm(core, spacing)
    wall = rng.uniform(-3, 3) + rng.uniform(1, 4) * noise(20)
    depth = into_core + (wall.clip(min=1.5) if complete else wall)  # mm inside the cavity
    if rng.random() < 0.7:
        depth = np.maximum(depth, rng.uniform(4, 12) + noise(12) - _corridor_mm(core, brain, spacing))
    depth = uniform_filter(depth, 3)
    if complete:
        depth = np.maximum(depth, into_core)

    if rng.random() < 0.5:
        band = np.where(labels == 0, depth + rng.uniform(1, 6) + 2 * noise(15), -spacing_mm)
        labels[fill("gliosis", band)] = FLAIR
    if complete or rng.random() < 0.4:
        rim = np.where(labels == ENHANCING, -spacing_mm, depth + rng.uniform(0.5, 1.3))
        fill("enhancement", rim, rng.uniform(0.4, 0.9))
    if not complete and rng.random() < 0.4:
        thickness = (6 * (noise(14) - rng.uniform(0, 1.2))).clip(max=9)
        labels[fill("enhancement", np.minimum(depth + thickness, thickness - 2))] = ENHANCING
    labels[fill("fluid", depth)] = CAVITY
    for tissue, probability, least in (("blood", 0.5, 0.3), ("air", 0.25, 1.0)):
        if rng.random() < probability:
            fill(tissue, np.minimum(depth, 4 * (noise(10) - rng.uniform(least, 2))))
    return result, labels


def _corridor_mm(core: np.ndarray, brain: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The distance from a straight path between the core's center and the nearest surface above or beside it."""
    center = np.argwhere(core).mean(axis=0)
    outside = 2 * np.argwhere(~brain[::2, ::2, ::2])
    outside = outside[outside[:, 2] >= center[2]]
    end = outside[np.linalg.norm(outside - center, axis=1).argmin()] if len(outside) else center
    path = np.zeros(core.shape, bool)
    path[*np.linspace(center, end, 2 * max(core.shape)).round().astype(int).T] = True
    return distance_mm(path, spacing_mm)
