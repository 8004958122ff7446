"""Necrosis in an exam with neither T2 nor FLAIR, where a ventricle or plain edema is just as dark."""

import numpy as np

from bidsapp.imaging.image import Grid, Image, bounding_box
from bidsapp.imaging.resample import resample
from bidsapp.labels import ENHANCING, FLAIR, NECROSIS

ENCLOSURE = 0.6  # under 1% of what experts drew as FLAIR abnormality is enclosed this well
CSF_T1C_BELOW = 0.6  # of the brain's median
DIRECTIONS = np.array([step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1)]) - 1


def enclosure(wall: np.ndarray) -> np.ndarray:
    """For each voxel, the share of 26 straight rays from it that meet the wall: 1 in a shell, under 0.5 outside."""
    hits = np.zeros(wall.shape, np.uint8)
    for direction in DIRECTIONS:
        met, length = wall.copy(), 1
        # Each pass doubles how far the rays reach.
        while length < max(wall.shape):
            steps = (length * direction).tolist()
            here = tuple(slice(max(-step, 0), max(side - max(step, 0), 0)) for step, side in zip(steps, wall.shape))
            ahead = tuple(slice(max(step, 0), max(side + min(step, 0), 0)) for step, side in zip(steps, wall.shape))
            met[here] |= met[ahead]
            length *= 2
        hits += met
    return hits / np.float32(len(DIRECTIONS))


def open_necrosis(labels: np.ndarray, least_enclosure: float) -> np.ndarray:
    """The voxels of necrosis that enhancement does not surround."""
    result = labels == NECROSIS
    if result.any():
        box = bounding_box(result | (labels == ENHANCING))
        result[box] &= enclosure(labels[box] == ENHANCING) < least_enclosure
    return result


def without_open_necrosis(
    labels: Image, t1c: np.ndarray, brain: np.ndarray, grid: Grid, least_enclosure: float
) -> Image:
    """Such necrosis becomes FLAIR abnormality, or background where it is as dark as CSF. `t1c` lies on `grid`."""
    unproven = open_necrosis(labels.data, least_enclosure)
    if not unproven.any():
        return labels
    csf = resample(Image(t1c, grid.affine), labels.grid).data < CSF_T1C_BELOW * np.median(t1c[brain])
    data = labels.data.copy()
    data[unproven] = FLAIR
    data[unproven & csf] = 0
    return labels.with_data(data)
