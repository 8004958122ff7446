"""Simulated heads: the ICBM 152 tissue maps that nilearn ships, with a drawn skull, vessels and tumor."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bidsapp.imaging.image import Grid, Image
from bidsapp.imaging.morphology import distance_mm, fill_holes
from bidsapp.imaging.resample import resample
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, NECROSIS, SEQUENCES

# T1, post-contrast T1, T2 and FLAIR.
TISSUES = {
    "white": (1.0, 1.0, 0.75, 0.85),
    "gray": (0.72, 0.78, 1.1, 1.1),
    "fluid": (0.25, 0.28, 2.5, 0.25),
    "vessel": (0.6, 2.4, 0.5, 0.4),
    "bone": (0.1, 0.1, 0.1, 0.1),
    "scalp": (1.4, 1.5, 1.3, 1.2),
}
LESIONS = {
    FLAIR: (0.76, 0.8, 1.7, 1.8),
    ENHANCING: (0.7, 1.9, 1.5, 1.6),
    NECROSIS: (0.5, 0.55, 2.1, 1.4),
    CAVITY: (0.25, 0.28, 2.5, 0.3),
}
WALL_MM = 5
SIZE = 0.9  # the template is larger than most real brains


@dataclass(frozen=True)
class Tumor:
    """Radii in mm about a point in RAS. An enhancing mass thicker than its wall has a necrotic center."""

    center_mm: tuple[float, float, float]
    enhancing_mm: float = 0
    edema_mm: float = 0
    cavity_mm: float = 0


@dataclass(frozen=True)
class Phantom:
    images: dict[str, Image]  # by sequence
    brain: Image
    labels: Image


def simulate_exam(
    tumors: list[Tumor], rng: np.random.Generator, *, spacing_mm: float = 1.5, skull: bool = True
) -> Phantom:
    """All images share a grid. `rng` draws the noise and the coil's bias; the anatomy is always the same."""
    grid, shares, brain = _anatomy(spacing_mm)
    labels = _labels(tumors, grid) * brain
    images = {}
    for channel, name in enumerate(SEQUENCES):
        data = sum(share * np.float32(TISSUES[tissue][channel]) for tissue, share in shares.items())
        for label, levels in LESIONS.items():
            kept = 0.25 if label in (FLAIR, ENHANCING) else 0  # living tumor keeps some of the brain's texture
            data = np.where(
                labels == label, levels[channel] * (1 - kept + kept * data / TISSUES["white"][channel]), data
            )
        data = rescanned(Image(ndimage.gaussian_filter(data, 0.6 / spacing_mm), grid.affine), rng).data
        images[name] = Image((400 * data * (True if skull else brain)).astype(np.int16), grid.affine)
    return Phantom(images, Image(brain, grid.affine), Image(labels, grid.affine))


def rescanned(image: Image, rng: np.random.Generator, noise: float = 0.025) -> Image:
    """With a new bias field, and noise as a share of the bright voxels' mean."""
    bias = np.exp(_smooth_field(image.grid, rng, 90) * np.float32(0.04))
    sigma = np.float32(noise * image.data[image.data > image.data.mean()].mean())
    return image.with_data(np.abs(image.data * bias + sigma * rng.standard_normal(image.data.shape, np.float32)))


def random_motion(center_mm: np.ndarray, rng: np.random.Generator, shift_mm: float, degrees: float) -> np.ndarray:
    """A rigid transform of just this size, in a random direction."""
    direction, axis = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix()
    motion[:3, 3] = center_mm - motion[:3, :3] @ center_mm + direction * shift_mm
    return motion


@cache
def _anatomy(spacing_mm: float) -> tuple[Grid, dict[str, np.ndarray], np.ndarray]:
    from nilearn import datasets

    maps = [datasets.load_mni152_gm_template(resolution=1), datasets.load_mni152_wm_template(resolution=1)]
    affine = np.diag([SIZE, SIZE, SIZE, 1]) @ maps[0].affine
    grid = Grid(maps[0].shape, affine).respaced(spacing_mm)
    gray, white = (resample(Image(each.get_fdata(dtype=np.float32), affine), grid).data for each in maps)
    near = distance_mm(gray + white > 0.5, grid.spacing_mm) <= 7
    brain = distance_mm(~fill_holes(near), grid.spacing_mm) > 6
    # The maps average many heads, so their edges are softer than one head's.
    tissue = ((gray + white - 0.6) * 3 + 0.5).clip(0, 1) * brain
    whiteness = ((white / (gray + white + 1e-6) - 0.5) * 2 + 0.5).clip(0, 1)
    outside_mm = distance_mm(brain, grid.spacing_mm)
    rng = np.random.default_rng(0)
    curves = np.hypot(_smooth_field(grid, rng, 12), _smooth_field(grid, rng, 12)) < 0.16
    vessel = curves & brain & (distance_mm(~brain, grid.spacing_mm) < 4.5)
    shares = {
        "white": tissue * whiteness * ~vessel,
        "gray": tissue * (1 - whiteness) * ~vessel,
        "fluid": (1 - tissue) * (outside_mm <= 2) * ~vessel,
        "vessel": vessel,
        "bone": (outside_mm > 2) & (outside_mm <= 8),
        "scalp": (outside_mm > 8) & (outside_mm <= 14),
    }
    return grid, {name: share.astype(np.float32) for name, share in shares.items()}, brain


def _smooth_field(grid: Grid, rng: np.random.Generator, cell_mm: float) -> np.ndarray:
    coarse = grid.respaced(cell_mm)
    padded = coarse.crop(tuple(slice(-1, side + 1) for side in coarse.shape))
    return resample(Image(rng.standard_normal(padded.shape, np.float32), padded.affine), grid).data


def _labels(tumors: list[Tumor], grid: Grid) -> np.ndarray:
    rng = np.random.default_rng(1)
    lumps, fingers = 1 + 0.1 * _smooth_field(grid, rng, 12), 1 + 0.18 * _smooth_field(grid, rng, 14)
    labels = np.zeros(grid.shape, np.uint8)
    reaches = []
    for tumor in tumors:
        center = apply_affine(np.linalg.inv(grid.affine), tumor.center_mm)
        offsets = [
            (axis - at) * mm for axis, at, mm in zip(np.indices(grid.shape, sparse=True), center, grid.spacing_mm)
        ]
        reaches.append(np.sqrt(sum(offset**2 for offset in offsets)))
        labels[reaches[-1] * fingers < tumor.edema_mm] = FLAIR
    for tumor, reach_mm in zip(tumors, reaches):
        labels[reach_mm * lumps < tumor.enhancing_mm] = ENHANCING
        labels[reach_mm * lumps * fingers < tumor.enhancing_mm - WALL_MM - 1] = NECROSIS
    for tumor, reach_mm in zip(tumors, reaches):
        labels[reach_mm * lumps < tumor.cavity_mm] = CAVITY
    return labels
