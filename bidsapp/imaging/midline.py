"""The mid-sagittal plane, as the mirror in which a brain looks most like itself."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from bidsapp.imaging.image import Image, points_mm

SEARCH_DEGREES = range(-30, 31, 6)
SAMPLES = 3000


@dataclass(frozen=True)
class Midline:
    origin_mm: np.ndarray  # the point of the plane that is nearest the brain's center
    axes: np.ndarray  # rows: the brain's own right, anterior and superior, in RAS

    def coordinates_mm(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin_mm) @ self.axes.T


def find_midline(brain: Image) -> Midline:
    """`brain` is 0 outside, at about 2 mm. The head may be turned or tilted by up to 30 degrees."""
    points = points_mm(brain)
    center, rng = points.mean(axis=0), np.random.default_rng(0)
    # Scattered past the outline, so that the brain's shape counts as well as its contents.
    points = rng.choice(points, SAMPLES) + rng.normal(0, 5, (SAMPLES, 3))
    smooth = ndimage.gaussian_filter(brain.data.clip(max=np.percentile(brain.data[brain.data > 0], 90)), 1.2)
    to_voxels = np.linalg.inv(brain.affine)

    def values(places: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(smooth, apply_affine(to_voxels, places).T, order=1)

    def plane(pose: np.ndarray) -> Midline:
        axes = Rotation.from_euler("yz", pose[:2], degrees=True).as_matrix().T
        return Midline(center + pose[2] * axes[0], axes)

    def asymmetry(pose: np.ndarray) -> float:
        mirror = plane(pose)
        mirrored = points - 2 * mirror.coordinates_mm(points)[:, :1] * mirror.axes[0]
        return float(np.abs(values(mirrored) - own).mean())

    own = values(points)
    start = min((np.array([tilt, turn, 0.0]) for tilt in SEARCH_DEGREES for turn in SEARCH_DEGREES), key=asymmetry)
    options = {"initial_simplex": start + 3 * np.eye(4, 3), "xatol": 0.2, "fatol": np.inf}
    return plane(optimize.minimize(asymmetry, start, method="Nelder-Mead", options=options).x)
