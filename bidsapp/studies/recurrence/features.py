"""Voxel-wise radiomics. A feature is named `sequence_image_family_feature`, as in `t1c_log-3mm_glcm_Contrast`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bidsapp.studies.recurrence import kernels
from bidsapp.studies.recurrence.filters import IMAGES, filtered

FAMILIES = {
    "firstorder": kernels.FIRST_ORDER,
    "glcm": kernels.COOCCURRENCE,
    "glrlm": kernels.RUN_LENGTH,
    "glszm": kernels.SIZE_ZONE,
    "gldm": kernels.DEPENDENCE,
}
TEXTURES = {
    "glcm": kernels.cooccurrence,
    "glrlm": kernels.run_length,
    "glszm": kernels.size_zone,
    "gldm": kernels.dependence,
}
SAGITTAL = (0, 1, 1)  # the window's radius along each axis
BIN_WIDTH, LBP_BIN_WIDTH, ENERGY_SHIFT = 25.0, 1.0, 300.0


@dataclass(frozen=True)
class Windows:
    members: np.ndarray  # (windows, cells): the number of each cell among the mask's voxels, or -1 outside the mask
    ahead: np.ndarray  # (directions, cells): see kernels.py


def feature_names(sequences: Sequence[str]) -> list[str]:
    return [
        f"{sequence}_{image}_{family}_{feature}"
        for sequence in sequences
        for image in IMAGES
        for family, features in FAMILIES.items()
        for feature in features
    ]


def sequences_of(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.split("_")[0] for name in names))


def voxel_features(
    scans: Mapping[str, np.ndarray], mask: np.ndarray, names: Sequence[str], chosen: np.ndarray | None = None
) -> np.ndarray:
    """(voxels, names) for 1 mm scans, computing only the filters and families that the names need.

    The rows are the mask's voxels in the order of `np.argwhere`, or those of them that `chosen` numbers.
    """
    windows = make_windows(mask, SAGITTAL, chosen)
    plan: dict[str, dict[tuple[str, str], dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    for column, name in enumerate(names):
        sequence, image, family, feature = name.split("_")
        plan[sequence][image, family][column] = FAMILIES[family].index(feature)
    table = np.empty((len(windows.members), len(names)), np.float32)
    for sequence, parts in plan.items():
        images = filtered(scans[sequence], mask, {image for image, _ in parts})
        for (image, family), columns in parts.items():
            width = LBP_BIN_WIDTH if image.startswith("lbp") else BIN_WIDTH
            found = family_features(family, images[image], windows, bin_width=width, shift=ENERGY_SHIFT)
            table[:, list(columns)] = found.astype(np.float32)[:, list(columns.values())]
    return table


def make_windows(mask: np.ndarray, radius: tuple[int, ...], chosen: np.ndarray | None = None) -> Windows:
    numbers = np.full(np.add(mask.shape, 2 * np.array(radius)), -1, np.int32)
    centers = np.argwhere(mask)
    numbers[tuple((centers + radius).T)] = np.arange(len(centers))
    shape = tuple(2 * side + 1 for side in radius)
    cells = np.array(list(np.ndindex(shape)))
    corners = np.ravel_multi_index(tuple((centers if chosen is None else centers[chosen]).T), numbers.shape)
    members = numbers.ravel()[corners[:, None] + np.ravel_multi_index(tuple(cells.T), numbers.shape)]

    steps = [step for step in np.array(list(np.ndindex(3, 3, 3)))[14:] - 1 if (np.abs(step) <= radius).all()]
    bordered = np.pad(np.arange(len(cells)).reshape(shape), 1, constant_values=-1)
    return Windows(members, np.array([bordered[tuple((cells + 1 + step).T)] for step in steps]))


def family_features(family: str, values: np.ndarray, windows: Windows, *, bin_width: float, shift: float) -> np.ndarray:
    """(windows, the family's features), from the values at the mask's voxels. The lowest filled bin is level 1."""
    values = values.astype(float)
    bins = np.floor(values / bin_width).astype(np.int64)
    # Cells outside the mask are numbered -1, and so pick the appended 0.
    levels, top = np.append(bins - bins.min() + 1, 0)[windows.members], int(np.ptp(bins)) + 1
    if family == "firstorder":
        return kernels.first_order(values[windows.members], levels, top, float(shift))
    return TEXTURES[family](levels, windows.ahead, top)[:, : len(FAMILIES[family])]
