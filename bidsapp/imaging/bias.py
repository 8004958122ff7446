"""Remove the smooth shading that receive coils put on an image (the bias field)."""

from functools import reduce

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.ndimage import binary_erosion

BLOCK_MM = 4.0
ITERATIONS = 12
BLOCKS_PER_TERM = 50  # with fewer, the fit would follow the anatomy


def remove_bias(image: np.ndarray, brain: np.ndarray, spacing_mm: np.ndarray, degree: int) -> np.ndarray:
    """The image divided by a field whose logarithm is a polynomial in x, y and z. Zeros stay zeros.

    The polynomial is fitted to the steps in log intensity between neighboring blocks, not to their levels. Within any
    one tissue a step is shading alone, and the few steps across an edge are outliers, so a tumor is not flattened.
    Shading that such a polynomial describes leaves the result the same, but for its scale.
    """
    block = np.maximum(np.round(BLOCK_MM / spacing_mm), 1).astype(int)
    # The brain's rim is mixed with what lies outside it.
    inside = binary_erosion(_over_blocks(np.logical_and, brain & (image > 0), block))
    powers = np.array([power for power in np.ndindex(*[degree + 1] * 3) if 0 < sum(power) <= degree])
    if np.count_nonzero(inside) < BLOCKS_PER_TERM * len(powers):
        return image
    levels = np.log(_over_blocks(np.add, image, block)[inside])

    polynomials, terms = [], np.ones((len(levels), len(powers)))
    for axis, indices in enumerate(np.nonzero(inside)):
        side = image.shape[axis]
        polynomials.append(legvander(np.linspace(-1, 1, side), degree).astype(np.float32))
        centers = (indices + 0.5) * block[axis] - 0.5
        terms *= legvander(2 * centers / (side - 1) - 1, degree)[:, powers[:, axis]]
    first, second = _neighbors(inside)
    fitted = _robust_fit(terms[first] - terms[second], levels[first] - levels[second])

    coefficients = np.zeros([degree + 1] * 3, np.float32)
    coefficients[*powers.T] = fitted
    log_field = np.einsum("abc,xa,yb,zc->xyz", coefficients, *polynomials, optimize=True)
    # Far from the fitted blocks a polynomial runs away; the rim needs a little room.
    seen = terms @ fitted
    room = 0.25 * np.ptp(seen)
    return image * np.exp(-log_field.clip(float(seen.min() - room), float(seen.max() + room)))


def _over_blocks(combine: np.ufunc, volume: np.ndarray, block: np.ndarray) -> np.ndarray:
    """One value for each block; a remainder at the far end is cut off. A `reshape` would be several times slower."""
    for axis in np.argsort(-np.abs(volume.strides)):
        rows, side = np.moveaxis(volume, axis, 0), block[axis]
        end = len(rows) - len(rows) % side
        volume = np.moveaxis(reduce(combine, (rows[start:end:side] for start in range(side))), 0, axis)
    return volume


def _neighbors(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of the mask's voxels that share a face, as two indices into `values[mask]`."""
    numbers = np.cumsum(mask).reshape(mask.shape) - 1
    first, second = [], []
    for axis in range(3):
        rows, valid = np.moveaxis(numbers, axis, 0), np.moveaxis(mask, axis, 0)
        both = valid[1:] & valid[:-1]
        first.append(rows[1:][both])
        second.append(rows[:-1][both])
    return np.concatenate(first), np.concatenate(second)


def _robust_fit(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Iteratively reweighted least squares with Cauchy weights."""
    design, values = design.astype(np.float32), values.astype(np.float32)
    weights = np.ones_like(values)
    for _ in range(ITERATIONS):
        weighted = design.T * weights
        # A thin slab leaves some terms undetermined, which `lstsq` sets to 0.
        coefficients = np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-5)[0]
        residuals = values - design @ coefficients
        scale = max(float(np.median(np.abs(residuals))) / 2, 1e-4)
        weights = 1 / (1 + (residuals / scale) ** 2)
    return coefficients
