"""Harrell's C-index, and the paired comparison of two."""

from dataclasses import replace

import numpy as np
from scipy import stats

from bidsapp.cohort.rows import ConcordanceRow
from bidsapp.cohort.survival import MIN_EVENTS


def c_index(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> tuple[float, np.ndarray]:
    """The index, and each patient's influence on it; their squares sum to its variance (infinitesimal jackknife).

    Counting by level of risk keeps this near linear for the few levels of a response scale.
    """
    # Someone censored on the day of a death outlived it.
    order = 2 * stats.rankdata(times, "dense") + ~events
    agreeing, comparable = np.zeros(len(times)), np.zeros(len(times))
    for level in np.unique(risks):
        everyone, dead = np.sort(order[risks == level]), np.sort(order[(risks == level) & events])
        outlived_by = (len(everyone) - np.searchsorted(everyone, order, "right")) * events
        outlives = np.searchsorted(dead, order, "left")
        higher = (np.sign(risks - level) + 1) / 2
        agreeing += outlived_by * higher + outlives * (1 - higher)
        comparable += outlived_by + outlives
    pairs = comparable.sum() / 2 or np.nan
    index = agreeing.sum() / 2 / pairs
    return float(index), (agreeing - index * comparable) / pairs


def compare_c_indices(
    times: np.ndarray, events: np.ndarray, first: np.ndarray, second: np.ndarray | None
) -> ConcordanceRow:
    """The C-index of `first`; with `second`, that one's too, and the test of their difference on the same patients."""
    row = ConcordanceRow(n=len(times), events=int(events.sum()))
    if events.sum() < MIN_EVENTS:
        return replace(row, note=f"no C-index: too few events, {row.events} of the {MIN_EVENTS} needed")
    index, influence = c_index(times, events, first)
    half = 1.96 * float(np.linalg.norm(influence))
    row = replace(row, c_index=index, ci_low=max(index - half, 0), ci_high=min(index + half, 1))
    if second is None:
        return row
    other, other_influence = c_index(times, events, second)
    error = float(np.linalg.norm(influence - other_influence))
    p = 2 * float(stats.norm.sf(abs(index - other) / error)) if error > 1e-12 else None
    return replace(row, reader_c_index=other, difference=index - other, difference_se=error, p=p)
