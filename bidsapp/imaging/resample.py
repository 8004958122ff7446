"""Put an image on another grid. To apply a transform as well, pass `image.moved(...)`."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, sparse

from bidsapp.imaging.image import Box, Grid, Image, cropped

TOLERANCE_VOXELS = 0.01


def resample(image: Image, grid: Grid) -> Image:
    """Linear interpolation as float32, averaging where the grid is coarser. Zero outside the image."""
    if image.data.dtype == bool:
        # Spares converting the empty part of a large mask.
        image = cropped(image, 2 * max(*grid.spacing_mm, *image.grid.spacing_mm))
    to_source = np.linalg.solve(image.affine, grid.affine)
    if (axes := _parallel_axes(to_source, grid.shape)) is not None:
        return Image(_along_axes(image.data.transpose(axes), to_source[axes], grid.shape, nearest=False), grid.affine)
    finest_mm, spacing_mm = grid.spacing_mm.min(), image.grid.spacing_mm
    if (spacing_mm < finest_mm / 1.5).any():
        # Point samples of a much finer image would keep all its noise.
        factors = np.where(spacing_mm < finest_mm / 1.5, finest_mm / spacing_mm, 1)
        shrink = np.diag([*factors, 1])
        shrink[:3, 3] = (factors - 1) / 2
        shape = tuple(np.ceil(image.data.shape / factors).astype(int).tolist())
        return resample(resample(image, Grid(shape, image.affine @ shrink)), grid)
    data = ndimage.affine_transform(image.data, to_source, output_shape=grid.shape, output=np.float32, order=1)
    return Image(data, grid.affine)


def resample_labels(labels: Image, grid: Grid) -> Image:
    """The nearest voxel's value. Zero outside the image."""
    to_source = np.linalg.solve(labels.affine, grid.affine)
    if (axes := _parallel_axes(to_source, grid.shape)) is not None:
        return Image(_along_axes(labels.data.transpose(axes), to_source[axes], grid.shape, nearest=True), grid.affine)
    data = ndimage.affine_transform(labels.data, to_source, output_shape=grid.shape, order=0, mode="grid-constant")
    return Image(data, grid.affine)


def covering_box(grid: Grid, region: Grid) -> Box:
    """The voxels of `grid` that hold the region's field of view; at least one."""
    corners = apply_affine(np.linalg.inv(grid.affine), region.corners_mm)
    first = np.floor(corners.min(axis=0) + 0.5 + TOLERANCE_VOXELS).clip(0, np.array(grid.shape) - 1)
    last = np.ceil(corners.max(axis=0) + 0.5 - TOLERANCE_VOXELS).clip(first + 1, grid.shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(first, last))


def _parallel_axes(to_source: np.ndarray, shape: tuple[int, ...]) -> list[int] | None:
    """The source axis that each target axis runs along, or None if the grids are tilted against each other."""
    drift = np.abs(to_source[:3, :3]) * shape
    axes = drift.argmax(axis=0)
    drift[axes, range(3)] = 0
    return axes.tolist() if len(set(axes)) == 3 and drift.max() < TOLERANCE_VOXELS else None


def _along_axes(data: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], *, nearest: bool) -> np.ndarray:
    """Resample one axis at a time, which is many times faster than in 3D."""
    if not nearest:
        data = data.astype(np.float32, copy=False)
    # Axes that shrink most go first, and leave less work for the rest; the innermost in memory costs most to move.
    for axis in np.lexsort([-np.abs(data.strides), np.log2(np.divide(shape, data.shape)).round() // 2]):
        step = to_source[axis, axis]
        positions = to_source[axis, 3] + step * np.arange(shape[axis])
        on_centers = np.abs(positions - positions.round()).max() < TOLERANCE_VOXELS
        if nearest or (on_centers and abs(step) < 1.5):
            data = _pick(data, np.floor(positions + 0.5 + 1e-6).astype(int), axis)
        else:
            order = [axis, *(other for other in np.argsort(-np.abs(data.strides)) if other != axis)]
            rows = data.transpose(order)
            mixed = _overlap_weights(positions, max(abs(step), 1), len(rows)) @ rows.reshape(len(rows), -1)
            data = mixed.reshape(-1, *rows.shape[1:]).transpose(np.argsort(order))
    return data


def _pick(data: np.ndarray, indices: np.ndarray, axis: int) -> np.ndarray:
    rows = np.moveaxis(data, axis, 0)
    inside = (indices >= 0) & (indices < len(rows))
    if inside.all() and len(indices) > 1 and set(np.diff(indices).tolist()) in ({1}, {-1}):
        picked = rows[indices.min() : indices.max() + 1][:: indices[1] - indices[0]]
    else:
        picked = rows[indices.clip(0, len(rows) - 1)]
        picked[~inside] = 0
    return np.moveaxis(picked, 0, axis)


def _overlap_weights(positions: np.ndarray, width: float, count: int) -> sparse.csr_array:
    """How much of a window at each position falls on each source voxel. At width 1 this is linear interpolation."""
    offsets = np.arange(count) - positions[:, None]
    overlap = (np.minimum(offsets + 0.5, width / 2) - np.maximum(offsets - 0.5, -width / 2)).clip(min=0)
    total = overlap.sum(axis=1, keepdims=True)
    return sparse.csr_array((overlap / np.where(total > 0.49 * width, total, np.inf)).astype(np.float32))
