"""Random geometry, and what scanners and registration do to an image."""

import numpy as np
import torch
from nibabel.affines import from_matvec
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch.nn.functional import grid_sample, interpolate

from bidsapp.imaging.image import Box, Image
from bidsapp.imaging.resample import resample


def smooth_noise(rng: Generator, shape: tuple[int, ...], cell_voxels: float) -> np.ndarray:
    """Noise with an SD near 1 that changes over about `cell_voxels`."""
    knots = rng.standard_normal([int(side / max(cell_voxels, 1)) + 2 for side in shape], np.float32)
    field = interpolate(torch.from_numpy(knots)[None, None], shape, mode="trilinear", align_corners=True)
    return field[0, 0].numpy() * np.float32(1.5**1.5)  # interpolation takes a third of the variance on each axis


def random_points(rng: Generator, center: np.ndarray, side: int, spacing_mm: float) -> np.ndarray:
    """The (3, side, side, side) source voxels of a patch that is tilted, zoomed, bent and perhaps mirrored."""
    turn = Rotation.from_rotvec(rng.normal(0, 12, 3), degrees=True).as_matrix()
    matrix = turn * np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.04, 3)) * [rng.choice([-1, 1]), 1, 1]
    line = np.arange(side, dtype=np.float32) - (side - 1) / 2
    i, j, k = np.meshgrid(line, line, line, indexing="ij", sparse=True)
    bend = rng.uniform(0, 3) / spacing_mm
    return np.stack(
        [
            middle + a * i + b * j + c * k + bend * smooth_noise(rng, (side,) * 3, 30 / spacing_mm)
            for middle, (a, b, c) in zip(center.tolist(), matrix.tolist())
        ]
    )


def reach(points: np.ndarray, shape: tuple[int, ...]) -> Box:
    """The part of a volume that the points touch; at least two voxels a side."""
    starts = [int(np.clip(axis.min() - 1, 0, side - 2)) for axis, side in zip(points, shape)]
    return tuple(slice(start, max(int(axis.max()) + 2, start + 2)) for start, axis in zip(starts, points))


def values_at(channels: np.ndarray, points: np.ndarray, box: Box) -> np.ndarray:
    """Linear interpolation in channels that were cut to `box`. Zero outside them."""
    unit = [(axis - side.start) * (2 / (size - 1)) - 1 for axis, side, size in zip(points, box, channels.shape[1:])]
    grid = torch.from_numpy(np.stack(unit[::-1], axis=-1))
    return grid_sample(torch.from_numpy(channels.astype(np.float32))[None], grid[None], align_corners=True)[0].numpy()


def thick_slices(image: np.ndarray, axis: int, thickness_voxels: float) -> np.ndarray:
    """Average into slabs, and interpolate back as inference would."""
    fine = Image(image, np.eye(4))
    slabs = fine.grid.respaced(np.where(np.arange(3) == axis, max(thickness_voxels, 1), 1))
    return resample(resample(fine, slabs), fine.grid).data


def shifted(image: np.ndarray, shift_voxels: np.ndarray) -> np.ndarray:
    return resample(Image(image, from_matvec(np.eye(3), shift_voxels)), Image(image, np.eye(4)).grid).data


def rescanned(rng: Generator, image: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Another contrast curve, coil bias and noise level, for an image in which tissue is near 1."""
    curved = image.clip(min=0) ** float(np.exp(rng.normal(0, 0.15)))
    bias = np.exp(rng.uniform(0, 0.14) * smooth_noise(rng, image.shape, 70 / spacing_mm))
    return curved * bias + 0.07 * rng.random() ** 2 * rng.standard_normal(image.shape, np.float32)


def cut_short(rng: Generator, image: np.ndarray) -> np.ndarray:
    """A field of view that ends early."""
    axis = rng.choice(3, p=[0.2, 0.1, 0.7])
    kept = np.arange(image.shape[axis]) >= rng.uniform(0, 0.3) * image.shape[axis]
    return image * np.expand_dims(kept[:: rng.choice([-1, 1])], [other for other in range(3) if other != axis])
