"""The image type. Every affine maps voxel indices to RAS+ millimeters."""

from dataclasses import dataclass

import numpy as np
from nibabel import orientations
from nibabel.affines import apply_affine

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def center_mm(self) -> np.ndarray:
        return apply_affine(self.affine, (np.array(self.shape) - 1) / 2)

    @property
    def corners_mm(self) -> np.ndarray:
        """The (8, 3) outer corners of the field of view."""
        return apply_affine(self.affine, np.array(list(np.ndindex(2, 2, 2))) * self.shape - 0.5)

    def crop(self, box: Box) -> "Grid":
        affine = self.affine.copy()
        affine[:3, 3] = apply_affine(self.affine, [side.start for side in box])
        return Grid(tuple(side.stop - side.start for side in box), affine)

    def matches(self, other: "Grid") -> bool:
        """The same voxels, but for the rounding in a header."""
        return self.shape == other.shape and np.allclose(self.corners_mm, other.corners_mm, rtol=0, atol=0.02)

    def respaced(self, spacing_mm: float | tuple[float, ...] | np.ndarray) -> "Grid":
        """The same field of view at another spacing, on right-angled axes that follow this grid's own."""
        left, _, right = np.linalg.svd(self.affine[:3, :3] / self.spacing_mm)
        shape = np.maximum(np.ceil(self.spacing_mm * self.shape / spacing_mm - 0.01), 1).astype(int)
        affine = np.eye(4)
        affine[:3, :3] = left @ right * spacing_mm
        affine[:3, 3] = self.center_mm - affine[:3, :3] @ (shape - 1) / 2
        return Grid(tuple(shape.tolist()), affine)


@dataclass(frozen=True)
class Image:
    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape, self.affine)

    def crop(self, box: Box) -> "Image":
        return Image(self.data[box], self.grid.crop(box).affine)

    def with_data(self, data: np.ndarray) -> "Image":
        return Image(data, self.affine)

    def moved(self, old_to_new_mm: np.ndarray) -> "Image":
        """The same voxels at another place in the world."""
        return Image(self.data, old_to_new_mm @ self.affine)


def canonical(image: Image) -> Image:
    """A view whose voxel axes run nearest to right, anterior and superior. Nothing is interpolated."""
    turn = orientations.io_orientation(image.affine)
    affine = image.affine @ orientations.inv_ornt_aff(turn, image.data.shape)
    return Image(orientations.apply_orientation(image.data, turn), affine)


def bounding_box(mask: np.ndarray, margin: int | np.ndarray = 0) -> Box:
    """The slices that hold every non-zero voxel, widened by `margin` voxels. An empty mask gives its first voxel."""
    box = []
    for axis, extra in enumerate(np.broadcast_to(margin, mask.ndim)):
        filled = np.flatnonzero(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
        first, last = (filled[0], filled[-1]) if filled.size else (0, 0)
        box.append(slice(int(max(first - extra, 0)), int(min(last + 1 + extra, mask.shape[axis]))))
    return tuple(box)


def cropped(mask: Image, margin_mm: float = 0) -> Image:
    return mask.crop(bounding_box(mask.data, np.ceil(margin_mm / mask.grid.spacing_mm).astype(int)))


def volume_ml(mask: Image) -> float:
    return int(np.count_nonzero(mask.data)) * mask.grid.voxel_ml


def points_mm(mask: Image) -> np.ndarray:
    """The (n, 3) world positions of the non-zero voxels."""
    return apply_affine(mask.affine, np.argwhere(mask.data))
