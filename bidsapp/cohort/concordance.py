"""Harrell's C-index, and the paired comparison of two."""

from dataclasses import replace

import numpy as np

from bidsapp.cohort.cox import MIN_EVENTS
from bidsapp.cohort.hazards import c_index, chi2_p
from bidsapp.cohort.rows import ConcordanceRow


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
    p = chi2_p(((index - other) / error) ** 2, 1) if error > 1e-12 else None
    return replace(row, reader_c_index=other, difference=index - other, difference_se=error, p=p)
