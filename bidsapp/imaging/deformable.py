"""Deformable registration of two scans of one brain, with a check of the result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from bidsapp.imaging.ants_calls import SEED, scratch_folder, to_ants
from bidsapp.imaging.image import Image, bounding_box, cropped
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.registration import make_moving, make_target, register
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.transforms import RAS_TO_LPS

SPACING_MM = 2.0
RIM_MM = 4
DETAIL_MM = 6  # what is coarser than this, such as a coil's bias, says nothing of the alignment
MIN_CORRELATION = 0.5


@dataclass(frozen=True)
class Warp:
    shifts_mm: list[Image]  # right, anterior and superior: from a fixed point to its match in the rigidly moved scan
    moving_to_fixed: np.ndarray
    correlation: float | None  # of the two brains' fine detail, after the warp
    failure: str | None

    def to_moving(self, fixed_mm: np.ndarray) -> np.ndarray:
        """Where (n, 3) points of the fixed scan lie in the moving one."""
        voxels = apply_affine(np.linalg.inv(self.shifts_mm[0].affine), fixed_mm).T
        shifts = [ndimage.map_coordinates(shift.data, voxels, order=1, mode="nearest") for shift in self.shifts_mm]
        return apply_affine(np.linalg.inv(self.moving_to_fixed), fixed_mm + np.transpose(shifts))


def painted_over(scan: Image, lesion: np.ndarray, tissue: np.ndarray) -> Image:
    """The lesion at the median of the tissue around it. On a coarser grid, this would shrink a cavity beside it."""
    box, data = bounding_box(lesion, 4), scan.data.copy()
    around = tissue[box] & ~lesion[box]
    if around.any():
        data[lesion] = np.median(data[box][around])
    return scan.with_data(data)


def register_deformably(fixed: Image, moving: Image, new_tissue: Image) -> Warp:
    """Rigid, then SyN, for two brains that are 0 outside. Run it in a worker.

    `new_tissue` masks what only the moving scan has, which the warp would otherwise squeeze away. Blurring carries
    its brightness past any mask, so paint it over first, with `painted_over`.
    """
    rigid = register(make_target(fixed, fixed.with_data(fixed.data > 0)), make_moving(moving))
    to_fixed = rigid.moving_to_fixed
    if rigid.failed:
        return Warp([], to_fixed, None, f"the rigid registration failed (sharpness {rigid.sharpness:.2f})")
    grid = cropped(fixed, RIM_MM).grid.respaced(SPACING_MM)
    still, moved = resample(fixed, grid), resample(moving.moved(to_fixed), grid)
    old = resample(new_tissue.moved(to_fixed), grid).data == 0
    near = distance_mm(still.data > 0, grid.spacing_mm) <= RIM_MM
    shifts_mm = _syn(still, moved, still.with_data(near), still.with_data(old))

    places = np.indices(grid.shape) + np.tensordot(np.linalg.inv(grid.affine[:3, :3]), shifts_mm, 1)
    warped = ndimage.map_coordinates(moved.data, places, order=1)
    # The brain's outline matches between any two people, so only its depth is judged.
    brain = resample_labels(fixed, grid).data > 0
    deep = (distance_mm(~brain, grid.spacing_mm) > DETAIL_MM) & old
    correlation = float(np.corrcoef([_detail(scan, deep) for scan in (still.data, warped)])[0, 1])
    jacobian = np.linalg.det(np.array([[slope[brain] for slope in np.gradient(axis)] for axis in places]).T)
    failure = None
    if not correlation >= MIN_CORRELATION:
        failure = f"after the warp the brains correlate at only {correlation:.2f}, under {MIN_CORRELATION}"
    elif jacobian.min() <= 0:
        failure = "the warp folds the brain over itself"
    return Warp([still.with_data(shift) for shift in shifts_mm], to_fixed, correlation, failure)


def _detail(scan: np.ndarray, mask: np.ndarray) -> np.ndarray:
    total, weight = (ndimage.gaussian_filter(part, DETAIL_MM / SPACING_MM) for part in (scan * mask, mask * 1.0))
    return scan[mask] - total[mask] / weight[mask]


def _syn(*images: Image) -> np.ndarray:
    """(3, x, y, z) shifts in RAS, from the fixed and moving images and their masks, all on one grid."""
    import ants

    held = [to_ants(image) for image in images]
    fixed, moving, fixed_mask, moving_mask = map(ants.internal.get_pointer_string, held)
    with scratch_folder() as folder:
        # A stiff warp: it has to carry the shift around a new lesion on through that lesion.
        arguments = f"-d 3 --float 1 --random-seed {SEED} -u 0 -x [{fixed_mask},{moving_mask}] -t SyN[0.25,12,0]"
        arguments += f" -m Mattes[{fixed},{moving},1,32] -f 3x2x1 -s 1.5x1x0vox -c [40x30x4,1e-6,8]"
        ants.registration([*arguments.split(), "-o", f"{folder}/"], None)
        shifts_lps = ants.image_read(str(Path(folder, "0Warp.nii.gz"))).numpy()
    return np.moveaxis(shifts_lps @ RAS_TO_LPS[:3, :3], -1, 0).astype(np.float32)
