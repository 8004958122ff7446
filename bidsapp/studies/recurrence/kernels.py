"""IBSI features of many small windows at once, in numba.

A window is a row of cells. `levels` holds each cell's gray level from 1, or 0 outside the mask, and
`ahead[direction, cell]` is the next cell along that direction, or -1. A window has few cells, so no kernel builds a
texture matrix: a sum over the matrix is a mean over the window's pairs, runs or zones, with a tally for the entropies.
Features are averaged over directions, and are NaN where a window has nothing to count.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

FIRST_ORDER = (
    *("Mean", "Variance", "Skewness", "Kurtosis", "Minimum", "10Percentile", "Median", "90Percentile", "Maximum"),
    *("InterquartileRange", "Range", "MeanAbsoluteDeviation", "RobustMeanAbsoluteDeviation"),
    *("Energy", "TotalEnergy", "RootMeanSquared", "Entropy", "Uniformity"),
)
COOCCURRENCE = (
    *("JointAverage", "SumSquares", "Autocorrelation", "Correlation", "ClusterTendency", "ClusterShade"),
    *("ClusterProminence", "Contrast", "DifferenceAverage", "DifferenceVariance", "Id", "Idn", "Idm", "Idmn"),
    *("InverseVariance", "MaximumProbability", "JointEnergy", "JointEntropy", "SumEntropy", "DifferenceEntropy"),
    *("Imc1", "Imc2"),
)
# Runs, zones and dependences share their formulas. Each row names one of them for GLRLM, GLSZM and GLDM.
_BY_SIZE = (
    ("ShortRunEmphasis", "SmallAreaEmphasis", "SmallDependenceEmphasis"),
    ("LongRunEmphasis", "LargeAreaEmphasis", "LargeDependenceEmphasis"),
    ("LowGrayLevelRunEmphasis", "LowGrayLevelZoneEmphasis", "LowGrayLevelEmphasis"),
    ("HighGrayLevelRunEmphasis", "HighGrayLevelZoneEmphasis", "HighGrayLevelEmphasis"),
    ("ShortRunLowGrayLevelEmphasis", "SmallAreaLowGrayLevelEmphasis", "SmallDependenceLowGrayLevelEmphasis"),
    ("ShortRunHighGrayLevelEmphasis", "SmallAreaHighGrayLevelEmphasis", "SmallDependenceHighGrayLevelEmphasis"),
    ("LongRunLowGrayLevelEmphasis", "LargeAreaLowGrayLevelEmphasis", "LargeDependenceLowGrayLevelEmphasis"),
    ("LongRunHighGrayLevelEmphasis", "LargeAreaHighGrayLevelEmphasis", "LargeDependenceHighGrayLevelEmphasis"),
    ("GrayLevelNonUniformity",) * 3,
    ("RunLengthNonUniformity", "SizeZoneNonUniformity", "DependenceNonUniformity"),
    ("RunLengthNonUniformityNormalized", "SizeZoneNonUniformityNormalized", "DependenceNonUniformityNormalized"),
    ("GrayLevelVariance",) * 3,
    ("RunVariance", "ZoneVariance", "DependenceVariance"),
    ("RunEntropy", "ZoneEntropy", "DependenceEntropy"),
    ("GrayLevelNonUniformityNormalized", "GrayLevelNonUniformityNormalized", ""),
    ("RunPercentage", "ZonePercentage", ""),
)
RUN_LENGTH, SIZE_ZONE, DEPENDENCE = (tuple(filter(None, names)) for names in zip(*_BY_SIZE))
SIZE_FEATURES = len(_BY_SIZE)


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # numba found no folder that it may write to
        return numba.njit(function, nogil=True, error_model="numpy")


@_compiled
def _log2_table(largest: int) -> np.ndarray:
    table = np.zeros(largest + 1)
    for count in range(1, largest + 1):
        table[count] = np.log2(count)
    return table


@_compiled
def _quantile(ordered: np.ndarray, count: int, share: float) -> float:
    position = share * (count - 1)
    below = int(position)
    return ordered[below] + (ordered[min(below + 1, count - 1)] - ordered[below]) * (position - below)


@_compiled
def first_order(values: np.ndarray, levels: np.ndarray, top: int, shift: float) -> np.ndarray:
    """`top` is the highest gray level, and `shift` is added to the values for the energies. Kurtosis is not excess."""
    windows, cells = levels.shape
    out = np.empty((windows, 18))
    ordered, tally, log2 = np.empty(cells), np.zeros(top + 1, np.int64), _log2_table(cells)
    for w in range(windows):
        count, total = 0, 0.0
        for cell in range(cells):
            if levels[w, cell]:
                place = count
                while place and ordered[place - 1] > values[w, cell]:
                    ordered[place] = ordered[place - 1]
                    place -= 1
                ordered[place] = values[w, cell]
                total += values[w, cell]
                tally[levels[w, cell]] += 1
                count += 1
        entropy = uniformity = 0.0
        for cell in range(cells):
            same = tally[levels[w, cell]]
            entropy += same * (log2[count] - log2[same])
            uniformity += same * same
            tally[levels[w, cell]] = 0

        mean, low, high = total / count, _quantile(ordered, count, 0.1), _quantile(ordered, count, 0.9)
        m1 = m2 = m3 = m4 = energy = inner_count = inner_total = inner_deviation = 0.0
        for k in range(count):
            off = ordered[k] - mean
            m1, m2, m3, m4 = m1 + abs(off), m2 + off**2, m3 + off**3, m4 + off**4
            energy += (ordered[k] + shift) ** 2
            if low <= ordered[k] <= high:
                inner_count, inner_total = inner_count + 1, inner_total + ordered[k]
        for k in range(count):
            if low <= ordered[k] <= high:
                inner_deviation += abs(ordered[k] - inner_total / inner_count)

        variance, flat = m2 / count, ordered[0] == ordered[count - 1]
        features = (
            mean,
            variance,
            0.0 if flat else m3 / count / (variance * np.sqrt(variance)),
            0.0 if flat else m4 / count / variance**2,
            ordered[0],
            low,
            _quantile(ordered, count, 0.5),
            high,
            ordered[count - 1],
            _quantile(ordered, count, 0.75) - _quantile(ordered, count, 0.25),
            ordered[count - 1] - ordered[0],
            m1 / count,
            inner_deviation / inner_count,
            energy,
            energy,  # times the volume of a 1 mm voxel
            np.sqrt(energy / count),
            entropy / count,
            uniformity / count**2,
        )
        for k in range(len(features)):
            out[w, k] = features[k]
    return out


@_compiled
def cooccurrence(levels: np.ndarray, ahead: np.ndarray, top: int) -> np.ndarray:
    """Symmetric GLCM features, of neighbors one step apart."""
    windows, cells = levels.shape
    out = np.zeros((windows, 22))
    first, second, log2 = np.empty(cells, np.int64), np.empty(cells, np.int64), _log2_table(2 * cells)
    joint, marginal = np.zeros((top + 1, top + 1), np.int32), np.zeros(top + 1, np.int32)
    sums, gaps = np.zeros(2 * top + 1, np.int32), np.zeros(top + 1, np.int32)
    for w in range(windows):
        directions = 0
        for direction in range(len(ahead)):
            pairs = level_total = gap_total = 0
            for cell in range(cells):
                other = ahead[direction, cell]
                if other >= 0 and levels[w, cell] and levels[w, other]:
                    i, j = levels[w, cell], levels[w, other]
                    first[pairs], second[pairs] = i, j
                    joint[i, j] += 1
                    joint[j, i] += 1
                    marginal[i] += 1
                    marginal[j] += 1
                    sums[i + j] += 1
                    gaps[abs(i - j)] += 1
                    pairs, level_total, gap_total = pairs + 1, level_total + i + j, gap_total + abs(i - j)
            if not pairs:
                continue

            mean, mean_gap = level_total / (2 * pairs), gap_total / pairs
            product = m2 = m3 = m4 = contrast = gap_spread = inverse = inverse_norm = moment = moment_norm = 0.0
            inverse_variance = largest = energy = joint_bits = marginal_bits = sum_bits = gap_bits = 0.0
            for k in range(pairs):
                i, j = first[k], second[k]
                gap, off = abs(i - j), i + j - 2 * mean
                product += i * j
                m2, m3, m4 = m2 + off**2, m3 + off**3, m4 + off**4
                contrast, gap_spread = contrast + gap**2, gap_spread + (gap - mean_gap) ** 2
                inverse, inverse_norm = inverse + 1 / (1 + gap), inverse_norm + top / (top + gap)
                moment, moment_norm = moment + 1 / (1 + gap**2), moment_norm + top**2 / (top**2 + gap**2)
                inverse_variance += 1 / gap**2 if gap else 0.0
                largest, energy = max(largest, joint[i, j]), energy + joint[i, j]
                joint_bits += log2[2 * pairs] - log2[joint[i, j]]
                marginal_bits += log2[2 * pairs] - (log2[marginal[i]] + log2[marginal[j]]) / 2
                sum_bits += log2[pairs] - log2[sums[i + j]]
                gap_bits += log2[pairs] - log2[gaps[gap]]
            for k in range(pairs):
                i, j = first[k], second[k]
                joint[i, j] = joint[j, i] = marginal[i] = marginal[j] = sums[i + j] = gaps[abs(i - j)] = 0

            # The matrix is symmetric, so the variance and covariance follow from those of the sum and the difference.
            spread, shared_bits = m2 + contrast, 2 * marginal_bits - joint_bits
            totals = (
                level_total / 2,
                spread / 4,
                product,
                pairs * ((m2 - contrast) / spread if spread else 1.0),
                m2,
                m3,
                m4,
                contrast,
                float(gap_total),
                gap_spread,
                inverse,
                inverse_norm,
                moment,
                moment_norm,
                inverse_variance,
                largest / 2,
                energy / (2 * pairs),
                joint_bits,
                sum_bits,
                gap_bits,
                -pairs * shared_bits / marginal_bits if spread else 0.0,
                pairs * np.sqrt(1 - np.exp(-2 * shared_bits / pairs)) if shared_bits > 1e-9 else 0.0,
            )
            for k in range(len(totals)):
                out[w, k] += totals[k] / pairs
            directions += 1
        for k in range(out.shape[1]):
            out[w, k] /= directions
    return out


@_compiled
def _add_size_features(
    level_of: np.ndarray, size_of: np.ndarray, count: int, tally: np.ndarray, log2: np.ndarray, out: np.ndarray, w: int
) -> None:
    """Add the features of `count` runs, zones or dependences to row `w`. The tally's row and column 0 are its sums."""
    level_total = size_total = 0
    for k in range(count):
        tally[level_of[k], size_of[k]] += 1
        tally[level_of[k], 0] += 1
        tally[0, size_of[k]] += 1
        level_total, size_total = level_total + level_of[k], size_total + size_of[k]
    small = large = low = high = small_low = small_high = large_low = large_high = same_level = same_size = bits = 0.0
    for k in range(count):
        level2, size2 = float(level_of[k] ** 2), float(size_of[k] ** 2)
        per_level2, per_size2 = 1 / level2, 1 / size2
        small, large, low, high = small + per_size2, large + size2, low + per_level2, high + level2
        small_low, small_high = small_low + per_size2 * per_level2, small_high + per_size2 * level2
        large_low, large_high = large_low + size2 * per_level2, large_high + size2 * level2
        same_level, same_size = same_level + tally[level_of[k], 0], same_size + tally[0, size_of[k]]
        bits += log2[count] - log2[tally[level_of[k], size_of[k]]]
    for k in range(count):
        tally[level_of[k], size_of[k]] = tally[level_of[k], 0] = tally[0, size_of[k]] = 0
    totals = (
        small,
        large,
        low,
        high,
        small_low,
        small_high,
        large_low,
        large_high,
        same_level,
        same_size,
        same_size / count,
        high - level_total**2 / count,
        large - size_total**2 / count,
        bits,
        same_level / count,
        count**2 / size_total,
    )
    for k in range(len(totals)):
        out[w, k] += totals[k] / count


@_compiled
def _size_scratch(levels: np.ndarray, top: int) -> tuple[np.ndarray, ...]:
    windows, cells = levels.shape
    level_of, size_of = np.empty(cells, np.int64), np.empty(cells, np.int64)
    tally = np.zeros((top + 1, cells + 1), np.int32)
    return level_of, size_of, tally, _log2_table(cells), np.zeros((windows, SIZE_FEATURES))


@_compiled
def run_length(levels: np.ndarray, ahead: np.ndarray, top: int) -> np.ndarray:
    """GLRLM features. As in PyRadiomics, a direction counts only if one of its lines holds two voxels of the mask."""
    level_of, size_of, tally, log2, out = _size_scratch(levels, top)
    starts_line = np.ones(ahead.shape, np.bool_)
    for direction in range(len(ahead)):
        for other in ahead[direction]:
            if other >= 0:
                starts_line[direction, other] = False
    for w in range(len(levels)):
        directions = 0
        for direction in range(len(ahead)):
            runs = fullest = 0
            for start in range(levels.shape[1]):
                cell, previous, filled = start if starts_line[direction, start] else -1, 0, 0
                while cell >= 0:
                    level = levels[w, cell]
                    if level and level == previous:
                        size_of[runs - 1] += 1
                    elif level:
                        level_of[runs], size_of[runs] = level, 1
                        runs += 1
                    cell, previous, filled = ahead[direction, cell], level, filled + (level > 0)
                fullest = max(fullest, filled)
            if fullest > 1:
                _add_size_features(level_of, size_of, runs, tally, log2, out, w)
                directions += 1
        for k in range(SIZE_FEATURES):
            out[w, k] /= directions
    return out


@_compiled
def _root(parent: np.ndarray, cell: int) -> int:
    while parent[cell] != cell:
        cell = parent[cell]
    return cell


@_compiled
def size_zone(levels: np.ndarray, ahead: np.ndarray, top: int) -> np.ndarray:
    """GLSZM features; a zone is connected along any direction."""
    level_of, size_of, tally, log2, out = _size_scratch(levels, top)
    cells = levels.shape[1]
    parent, members = np.empty(cells, np.int64), np.empty(cells, np.int64)
    for w in range(len(levels)):
        for cell in range(cells):
            parent[cell], members[cell] = cell, 1
        for direction in range(len(ahead)):
            for cell in range(cells):
                other = ahead[direction, cell]
                if other >= 0 and levels[w, cell] and levels[w, cell] == levels[w, other]:
                    kept, merged = _root(parent, cell), _root(parent, other)
                    if kept != merged:
                        parent[merged] = kept
                        members[kept] += members[merged]
        zones = 0
        for cell in range(cells):
            if levels[w, cell] and parent[cell] == cell:
                level_of[zones], size_of[zones] = levels[w, cell], members[cell]
                zones += 1
        _add_size_features(level_of, size_of, zones, tally, log2, out, w)
    return out


@_compiled
def dependence(levels: np.ndarray, ahead: np.ndarray, top: int) -> np.ndarray:
    """GLDM features, in the first columns; a voxel's dependence is 1 plus its neighbors of the same level."""
    level_of, size_of, tally, log2, out = _size_scratch(levels, top)
    cells = levels.shape[1]
    for w in range(len(levels)):
        for cell in range(cells):
            size_of[cell] = 1
        for direction in range(len(ahead)):
            for cell in range(cells):
                other = ahead[direction, cell]
                if other >= 0 and levels[w, cell] == levels[w, other]:
                    size_of[cell] += 1
                    size_of[other] += 1
        count = 0
        for cell in range(cells):
            if levels[w, cell]:
                level_of[count], size_of[count] = levels[w, cell], size_of[cell]
                count += 1
        _add_size_features(level_of, size_of, count, tally, log2, out, w)
    return out
