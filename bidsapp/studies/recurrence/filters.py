"""The filtered images of a 1 mm scan, as PyRadiomics defines them. Axis 0 runs across the sagittal planes.

Each filter reads the whole scan, and returns its float32 values at the mask's voxels, in the order of `np.argwhere`.
"""

from collections.abc import Callable, Collection
from functools import partial
from itertools import combinations

import numpy as np
import pywt
from scipy import ndimage, stats

from bidsapp.imaging.image import Box, bounding_box

WAVELET_MARGIN, SPLINE_MARGIN = 6, 16  # voxels beyond which the scan no longer reaches the result
# Deriche's fit of a Gaussian and of its second derivative by two damped waves, with ITK's constants.
WAVES = ((0.6681, -1.3932), (2.0787, -1.3732))  # frequency, decay
GAUSSIAN, CURVATURE = ((1.3530, 1.8151), (-0.3531, 0.0902)), ((-1.3563, 5.2318), (0.3446, -2.2355))  # cosine, sine


def _original(scan: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    return [scan[mask]]


def _wavelets(scan: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """One level of the stationary Coiflet-1 transform, in each sagittal plane."""
    box = bounding_box(mask, np.array([0, WAVELET_MARGIN, WAVELET_MARGIN]))
    part = scan[box]
    even = np.pad(part, [(0, 0), (0, part.shape[1] % 2), (0, part.shape[2] % 2)], "wrap")
    bands = pywt.swtn(even, "coif1", level=1, axes=(2, 1))[0]
    return [bands[key][np.nonzero(mask[box])] for key in ("ad", "da", "dd", "aa")]


def _laplacian_of_gaussian(scan: np.ndarray, mask: np.ndarray, sigma_mm: float) -> list[np.ndarray]:
    """Normalized across scales."""
    offsets = np.arange(-int(14 * sigma_mm), int(14 * sigma_mm) + 1)
    x = np.abs(offsets) / sigma_mm
    smooth, curve = (
        sum((a * np.cos(w * x) + b * np.sin(w * x)) * np.exp(decay * x) for (a, b), (w, decay) in zip(fit, WAVES))
        for fit in (GAUSSIAN, CURVATURE)
    )
    smooth = smooth / np.sum(smooth)
    curve = curve - smooth * np.sum(curve)
    curve = curve * 2 * sigma_mm**2 / np.sum(curve * offsets**2)
    box = bounding_box(mask)
    total = sum(_separable(scan, [curve if axis == bent else smooth for axis in range(3)], box) for bent in range(3))
    return [np.asarray(total)[mask[box]]]


def _separable(scan: np.ndarray, kernels: list[np.ndarray], box: Box) -> np.ndarray:
    """As matrix products, which yield only the box and are much faster than sliding a long kernel."""
    for kernel, side in zip(kernels, box):
        weights = ndimage.correlate1d(np.eye(len(scan)), kernel, axis=0, mode="nearest")[side]
        scan = np.tensordot(scan, weights, axes=(0, 1))
    return scan


def _local_binary_patterns(scan: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """Of 42 points at 1 mm: the first two spherical harmonics of those at or above the center, and their kurtosis."""
    box, sphere = bounding_box(mask, SPLINE_MARGIN), _icosphere()
    points = np.argwhere(mask[box])[:, None] + sphere
    around = ndimage.map_coordinates(scan[box], np.moveaxis(points, -1, 0), order=3, mode="mirror")
    above = (around >= scan[mask][:, None]).astype(float)
    # PyRadiomics swaps the two angles in its harmonics. The published features are its, so this does too.
    polar, azimuth = np.arccos(sphere[:, 2]), np.arctan2(sphere[:, 1], sphere[:, 0])
    cosine, sine = np.cos(azimuth), np.abs(np.sin(azimuth))
    degree_one = 3 * (np.outer(cosine, cosine) + np.outer(sine, sine) * np.cos(polar[:, None] + polar))
    harmonics = [np.linalg.norm(above @ kernel, axis=1) / (4 * np.pi) for kernel in (np.ones((42, 42)), degree_one)]
    varied = np.ptp(around, axis=1) > 0
    kurtosis = np.zeros(len(around))
    kurtosis[varied] = stats.kurtosis(around[varied].astype(float), axis=1)
    return [*harmonics, kurtosis]


def _icosphere() -> np.ndarray:
    """The corners of an icosahedron and the middles of its edges, on the unit sphere."""
    golden = (1 + 5**0.5) / 2
    corners = [np.roll([a, b * golden, 0], turn) for a in (-1, 1) for b in (-1, 1) for turn in range(3)]
    points = np.array(corners + [a + b for a, b in combinations(corners, 2) if np.linalg.norm(a - b) < 2.1])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


FILTERS: dict[tuple[str, ...], Callable[[np.ndarray, np.ndarray], list[np.ndarray]]] = {
    ("original",): _original,
    ("wavelet-LH", "wavelet-HL", "wavelet-HH", "wavelet-LL"): _wavelets,
    **{(f"log-{sigma}mm",): partial(_laplacian_of_gaussian, sigma_mm=sigma) for sigma in (1, 3, 5)},
    ("lbp-m1", "lbp-m2", "lbp-k"): _local_binary_patterns,
}
IMAGES = tuple(name for names in FILTERS for name in names)


def filtered(scan: np.ndarray, mask: np.ndarray, wanted: Collection[str] = IMAGES) -> dict[str, np.ndarray]:
    scan = np.ascontiguousarray(scan, np.float32)
    return {
        name: values.astype(np.float32)
        for names, apply in FILTERS.items()
        if any(name in wanted for name in names)
        for name, values in zip(names, apply(scan, mask))
        if name in wanted
    }
