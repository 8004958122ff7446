"""Agreement between two masks on one grid."""

import numpy as np
from scipy.ndimage import binary_erosion

from bidsapp.imaging.image import bounding_box
from bidsapp.imaging.morphology import distance_mm


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """0 if only one mask is empty, and 1 if both are."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def hd95_mm(first: np.ndarray, second: np.ndarray, spacing_mm: np.ndarray) -> float | None:
    """The larger of the two directed 95th percentile surface distances. None if either mask is empty."""
    if not (first.any() and second.any()):
        return None
    box = bounding_box(first | second)
    a, b = (mask[box] & ~binary_erosion(mask[box]) for mask in (first, second))
    return float(max(np.percentile(distance_mm(to, spacing_mm)[start], 95) for start, to in ((a, b), (b, a))))
