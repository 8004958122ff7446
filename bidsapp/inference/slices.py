"""Make a scan with thick slices look, to a network, as much like a thin one as it can.

A slice averages its slab, and interpolating between slices blurs as much again. Left so, a thin enhancing rim comes out
several millimeters wide.
"""

from dataclasses import dataclass

import numpy as np

from bidsapp.imaging.image import Grid

THICK_FROM = 1.5  # times both the scan's finest spacing and the network's
SHARPENING = 0.55


@dataclass(frozen=True)
class Slices:
    """A scan's slices, as they lie on the network's grid."""

    axis: int
    voxels: float  # from one to the next


def thick_slices_of(scan: Grid, grid: Grid) -> Slices | None:
    steps = np.linalg.solve(grid.affine[:3, :3], scan.affine[:3, :3])
    lengths = np.linalg.norm(steps, axis=0)
    if lengths.max() <= THICK_FROM * max(lengths.min(), 1):
        return None
    return Slices(int(np.abs(steps[:, lengths.argmax()]).argmax()), float(lengths.max()))


def sharpened(image: np.ndarray, slices: Slices, strength: float) -> np.ndarray:
    """Unsharp masking across the slices. Zeros stay zeros, and tissue stays positive."""
    curvature = _along(image, slices.axis, slices.voxels) + _along(image, slices.axis, -slices.voxels) - 2 * image
    result = image - np.float32(strength * (1 - 1 / slices.voxels)) * curvature
    return np.where(image > 0, np.maximum(result, image / 5), image)


def interior(brain: np.ndarray, slices: Slices) -> np.ndarray:
    """The brain without its outermost slice at either end, which is mixed with what lies outside."""
    rows, count = np.moveaxis(brain, slices.axis, 0), round(slices.voxels)
    inside = np.zeros_like(rows)
    inside[count:-count] = rows[count:-count] & rows[: -2 * count] & rows[2 * count :]
    return np.moveaxis(inside, 0, slices.axis)


def _along(image: np.ndarray, axis: int, voxels: float) -> np.ndarray:
    """The values this far along an axis. Where the scan does not reach, as beyond a slab, each voxel's own."""
    whole, part = int(voxels // 1), np.float32(voxels % 1)
    near, far = (image.take(np.arange(image.shape[axis]) + step, axis, mode="clip") for step in (whole, whole + 1))
    values = near + part * (far - near)
    return np.where(values == 0, image, values)
