"""The AutoRANO diameters of a region in one slice.

End points lie on the outline: at the middle of a pixel's edge, between the region and what is outside it. All
positions are in half pixels, where pixel centers are even, so that the tests for containment are exact integers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

RIGHT_ANGLE_TOLERANCE = np.sin(np.radians(5))
TIE_MM = 1e-4
BATCH = 256


@dataclass(frozen=True)
class Diameters:
    long_mm: float
    short_mm: float
    ends: np.ndarray  # (2, 2, 2): the long then the short diameter, each end, in pixel coordinates

    @property
    def product_mm2(self) -> float:
        return self.long_mm * self.short_mm


def slice_diameters(region: np.ndarray, enhancing: np.ndarray, pixel_to_mm: np.ndarray) -> Diameters:
    """The longest line inside `region`, then the longest that crosses it at 85 to 95 degrees.

    Both run from an `enhancing` pixel to another. `pixel_to_mm` has one column for each pixel axis.
    """
    region, enhancing = np.pad(region, 1), np.pad(enhancing & region, 1)
    points = _outline(enhancing, region)
    walls = 2 * np.argwhere(binary_dilation(region, np.ones((3, 3))) & ~region).astype(np.int32)
    if len(points) < 2:
        return Diameters(0, 0, np.zeros((2, 2, 2)))
    first, second = np.triu_indices(len(points), 1)
    # A line along the pixels' edges would slip between two rows of outside pixels without entering either.
    along_edges = ((points[first] == points[second]) & (points[first] % 2 == 1)).any(axis=1)
    first, second = first[~along_edges], second[~along_edges]
    points_mm = points @ pixel_to_mm.T / 2
    steps_mm = points_mm[second] - points_mm[first]
    lengths = np.sqrt(np.einsum("ij,ij->i", steps_mm, steps_mm))

    def longest(pairs: np.ndarray) -> np.ndarray:
        """Those of the pairs that stay inside, and are as long as any that does."""
        blocked = np.zeros(0, int)
        # Long pairs first: in a compact lesion the answer is among the first few hundred.
        for share in (0.97, 0.85, 0.6, 0.3, 0):
            band = np.setdiff1d(pairs[lengths[pairs] >= share * lengths[pairs].max(initial=0)], blocked, True)
            likely = band[_probably_inside(points[first[band]], points[second[band]], region)]
            likely = likely[np.argsort(-lengths[likely], kind="stable")]
            for batch in np.split(likely, range(BATCH, len(likely), BATCH)):
                if (found := batch[_inside(points[first[batch]], points[second[batch]], walls)]).size:
                    tied = likely[np.abs(lengths[likely] - lengths[found[0]]) < TIE_MM]
                    return tied[_inside(points[first[tied]], points[second[tied]], walls)]
            blocked = np.concatenate([blocked, band])
        return pairs[:0]

    results = [Diameters(0, 0, np.zeros((2, 2, 2)))]
    # Every tie is tried, so that the answer does not depend on how the image is stored.
    for long in longest(np.arange(len(first))):
        ends = points[[first[long], second[long]]]
        across = np.flatnonzero(np.abs(steps_mm @ steps_mm[long]) <= RIGHT_ANGLE_TOLERANCE * lengths * lengths[long])
        short = longest(across[_crosses(points[first[across]], points[second[across]], *ends)])[:1]
        short_ends = points[[first[short[0]], second[short[0]]]] if short.size else ends[[0, 0]]
        results.append(
            Diameters(float(lengths[long]), float(lengths[short].sum()), np.array([ends, short_ends]) / 2 - 1)
        )
    return max(results, key=lambda result: (result.product_mm2, result.long_mm))


def _outline(source: np.ndarray, region: np.ndarray) -> np.ndarray:
    """The middles of the edges between `source` pixels and those outside the region."""
    steps = ((1, 0), (-1, 0), (0, 1), (0, -1))
    middles = [2 * np.argwhere(source & ~np.roll(region, (-i, -j), (0, 1))) + (i, j) for i, j in steps]
    return np.concatenate(middles).astype(np.int32)


def _probably_inside(starts: np.ndarray, stops: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Indices of the segments left after a few samples along each; never drops one that is inside."""
    kept = np.arange(len(starts))
    for sixteenths in (8, 4, 12, 2, 14, 6, 10, 1, 15):
        pixels, rest = np.divmod(starts[kept] * (16 - sixteenths) + stops[kept] * sixteenths + 16, 32)
        kept = kept[region[pixels[:, 0], pixels[:, 1]] | (rest == 0).any(axis=1)]
    return kept


def _inside(starts: np.ndarray, stops: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Whether each segment misses the interior of every wall pixel, by separating axes."""
    starts, stops = starts[:, None], stops[:, None]
    near = (walls + 1 > np.minimum(starts, stops)) & (walls - 1 < np.maximum(starts, stops))
    cut = np.abs(_cross(stops - starts, walls - starts)) < np.abs(stops - starts).sum(axis=2)
    return ~(near[..., 0] & near[..., 1] & cut).any(axis=1)


def _crosses(starts: np.ndarray, stops: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    straddles = np.sign(_cross(b - a, starts - a)) * np.sign(_cross(b - a, stops - a)) <= 0
    return straddles & (np.sign(_cross(stops - starts, a - starts)) * np.sign(_cross(stops - starts, b - starts)) <= 0)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
