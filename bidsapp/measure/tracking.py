"""Follow lesions from scan to scan."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import count

import numpy as np
from scipy.spatial import KDTree

CELL_MM = 2.0
SHIFT_MM = 5.0  # how far the brain may carry a small lesion after surgery, or with edema


class Change(StrEnum):
    FIRST = "first"
    SAME = "same"
    NEW = "new"
    MERGED = "merged"
    SPLIT = "split"


@dataclass(frozen=True)
class Track:
    lesion_id: int
    change: Change | None  # None if it was not followed
    overlaps: dict[str, tuple[int, ...]]  # for each earlier session, the ids of the lesions in the same place


def track_lesions(
    sessions: Mapping[str, Sequence[np.ndarray]], left_out: Collection[str] = ()
) -> dict[str, list[Track]]:
    """Each session, in order of time, gives the (n, 3) points of each lesion in one common space, in mm.

    A merged lesion keeps the id of its largest share; so does the largest part of a split one. The lesions of the
    sessions that are `left_out` get ids of their own, and play no part in the others'.
    """
    ids = count(1)
    earlier: dict[str, tuple[KDTree, np.ndarray]] = {}
    tracks: dict[str, list[Track]] = {}
    for session, lesions in sessions.items():
        if session in left_out:
            continue
        clouds = [_cells(points) for points in lesions]
        shares = [{name: found for name in earlier if (found := _shares(cloud, *earlier[name]))} for cloud in clouds]
        latest = [next(reversed(share.values()), Counter()) for share in shares]
        inherited: dict[int, int] = {}
        claims = [(size, -index, parent) for index, share in enumerate(latest) for parent, size in share.items()]
        for _, negated, parent in sorted(claims, reverse=True):
            if -negated not in inherited and parent not in inherited.values():
                inherited[-negated] = parent
        tracks[session] = [
            Track(
                inherited.get(index) or next(ids),
                _change(len(latest[index]), index in inherited) if tracks else Change.FIRST,
                {name: tuple(sorted(found)) for name, found in shares[index].items()},
            )
            for index in range(len(clouds))
        ]
        if clouds:
            owners = np.repeat([track.lesion_id for track in tracks[session]], [len(cloud) for cloud in clouds])
            earlier[session] = KDTree(np.concatenate(clouds)), owners
    return {name: tracks.get(name) or [Track(next(ids), None, {}) for _ in sessions[name]] for name in sessions}


def _change(parents: int, kept_id: bool) -> Change:
    if not parents:
        return Change.NEW
    if not kept_id:
        return Change.SPLIT
    return Change.MERGED if parents > 1 else Change.SAME


def _cells(points_mm: np.ndarray) -> np.ndarray:
    cells = np.floor(points_mm / CELL_MM).astype(int)
    offsets = cells - cells.min(axis=0)
    _, first = np.unique(np.ravel_multi_index(tuple(offsets.T), offsets.max(axis=0) + 1), return_index=True)
    return cells[first] * CELL_MM


def _shares(cloud: np.ndarray, tree: KDTree, owners: np.ndarray) -> Counter[int]:
    """Cells in common with each earlier lesion; if there are none, the one lesion that is near enough."""
    distances, nearest = tree.query(cloud, distance_upper_bound=SHIFT_MM)
    chosen = distances == 0
    chosen[distances.argmin()] = np.isfinite(distances.min())
    return Counter(owners[nearest[chosen]].tolist())
