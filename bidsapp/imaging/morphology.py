"""Operations on boolean arrays."""

from typing import Any

import cc3d
import edt
import numpy as np


def components(mask: np.ndarray, *, diagonal: bool = True) -> tuple[np.ndarray, int]:
    """Connected parts of a 2D or 3D mask, numbered from 1, and their count."""
    connectivity: Any = 3**mask.ndim - 1 if diagonal else 2 * mask.ndim
    return cc3d.connected_components(np.ascontiguousarray(mask), connectivity=connectivity, return_N=True)


def largest_component(mask: np.ndarray) -> np.ndarray:
    parts, count = components(mask)
    return mask if count < 2 else parts == cc3d.statistics(parts)["voxel_counts"][1:].argmax() + 1


def fill_holes(mask: np.ndarray) -> np.ndarray:
    outside, _ = components(np.pad(~mask, 1, constant_values=True), diagonal=False)
    return (outside != outside.flat[0])[(slice(1, -1),) * mask.ndim]


def distance_mm(mask: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The distance from each voxel to the nearest voxel of the mask."""
    return edt.edt(np.ascontiguousarray(~mask), anisotropy=tuple(map(float, spacing_mm)))


def touching_faces(parts: np.ndarray, count: int, other: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """For parts 0..count, the surface (in 2D, the outline) that each shares with `other`."""
    shared = np.zeros(count + 1)
    for axis in range(parts.ndim):
        own, neighbors = np.moveaxis(parts, axis, 0), np.moveaxis(other, axis, 0)
        touching = np.concatenate([own[:-1][neighbors[1:]], own[1:][neighbors[:-1]]])
        shared += np.bincount(touching, minlength=count + 1) * np.prod(spacing_mm) / spacing_mm[axis]
    return shared


def enclosed_parts(mask: np.ndarray, wall: np.ndarray, spacing_mm: np.ndarray, share: float) -> np.ndarray:
    """The connected parts of `mask` that border `wall` along at least `share` of their surface."""
    parts, count = components(np.pad(mask, 1), diagonal=False)
    walled = touching_faces(parts, count, np.pad(wall, 1), spacing_mm)
    enclosed = walled >= share * touching_faces(parts, count, parts == 0, spacing_mm)
    enclosed[0] = False
    return enclosed[parts][(slice(1, -1),) * mask.ndim]
