"""Linear registration of two images of a head, with a check of the result."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from bidsapp.errors import InputError
from bidsapp.imaging.ants_calls import Stage, fit_linear
from bidsapp.imaging.image import Image, bounding_box, cropped, points_mm, volume_ml
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.resample import resample
from bidsapp.imaging.transforms import displacement_mm, translation

FINE_MM, COARSE_MM = 1.5, 3.0
RIM_MM = 4  # the brain's outline is what holds a rigid fit steadiest
STILL_MM = 0.6  # a smaller mean motion is the method's own error, and resampling for it would only blur
FAILED_SHARPNESS = 0.1
DOUBTFUL_SHARPNESS = 0.2

COARSE: Stage = ("1", "0.7vox", "50", 0.15)
FINE: Stage = ("1", "0vox", "30", 0.08)


@dataclass(frozen=True)
class Target:
    """A fixed image cut down to what registration needs, small enough to send to a worker."""

    image: Image
    mask: Image


@dataclass(frozen=True)
class Alignment:
    moving_to_fixed: np.ndarray
    motion_mm: float
    sharpness: float  # the share of mutual information that a 5 mm shift destroys; near 0 if nothing lines up

    @property
    def failed(self) -> bool:
        return self.sharpness < FAILED_SHARPNESS


def make_target(image: Image, brain: Image) -> Target:
    grid = cropped(brain, 2 * RIM_MM).grid.respaced(FINE_MM)
    mask = distance_mm(resample(brain, grid).data > 0.5, grid.spacing_mm) <= RIM_MM
    return Target(_without_outliers(resample(image, grid)), Image(mask, grid.affine))


def make_moving(image: Image) -> Image:
    return _without_outliers(_coarsened(image.crop(bounding_box(image.data, 6)), FINE_MM))


def register(target: Target, moving: Image, *, affine: bool = False) -> Alignment:
    """Align `moving` (from `make_moving`) with the target, in a worker: rigidly, or two bare brains by `affine`."""
    points = points_mm(target.mask)
    rng = np.random.default_rng(0)
    # Off the voxel centers, so that no transform gains by escaping interpolation.
    points = rng.choice(points, 15_000) + rng.uniform(-FINE_MM / 2, FINE_MM / 2, (15_000, 3))
    fixed_bins = _bins(_sample(target.image, points))

    def information(transform: np.ndarray) -> float:
        return _mutual_information(fixed_bins, _bins(_sample(moving.moved(transform), points)))

    def judged(transform: np.ndarray) -> Alignment:
        shifted = np.mean([information(translation(shift) @ transform) for shift in 5 * np.r_[np.eye(3), -np.eye(3)]])
        motion = displacement_mm(np.linalg.inv(transform), points).mean()
        return Alignment(transform, float(motion), float(1 - (shifted + 1e-6) / (information(transform) + 1e-6)))

    # The header's position comes first; centers of mass are for scans whose coordinates are unrelated.
    header = np.eye(4)
    # A template can be half as large again as a brain, which is too far for the fit alone.
    scale = (volume_ml(target.image) / volume_ml(moving)) ** (1 / 3) if affine else 1
    sized = translation(_center_mm(target.image)) @ np.diag([scale] * 3 + [1]) @ translation(-_center_mm(moving))
    starts = [sized] if affine else [header, sized]
    results = [header]
    for start in sorted(starts, key=information, reverse=True):
        try:
            fitted = _fit(target, moving, start, affine)
        except InputError:
            continue
        results.append(header if displacement_mm(fitted, points).mean() < STILL_MM else fitted)
        if (best := judged(max(results, key=information))).sharpness >= DOUBTFUL_SHARPNESS:
            return best
    return judged(max(results, key=information))


def _fit(target: Target, moving: Image, start: np.ndarray, affine: bool) -> np.ndarray:
    coarse, mask = _coarsened(target.image, COARSE_MM), _coarsened(target.mask, COARSE_MM)
    stages = [("Rigid[1.5]", COARSE)]
    if affine:
        stages.append(("Affine[0.5]", COARSE))
    small = _coarsened(moving, COARSE_MM).moved(start)
    rough = fit_linear(coarse, mask.with_data(mask.data > 0.2), small, stages) @ start
    fixed = _blurred_like(target.image, moving.moved(rough))
    stages = [("Affine[0.25]" if affine else "Rigid[0.25]", FINE)]
    return fit_linear(fixed, target.mask, _between_slices(moving).moved(rough), stages) @ rough


def _blurred_like(fixed: Image, moving: Image) -> Image:
    """Sharp edges against thick slices pull the fit along the slice axis, by more than a millimeter at 5 mm."""
    along_fixed_axes = np.linalg.solve(fixed.affine[:3, :3], moving.affine[:3, :3])
    sigma = 0.31 * np.sqrt(((along_fixed_axes**2).sum(axis=1) - 1).clip(min=0))
    return fixed.with_data(ndimage.gaussian_filter(fixed.data, np.where(sigma > 0.3, sigma, 0)))


def _between_slices(image: Image) -> Image:
    """Thick slices interpolated with a cubic spline, which blurs less than the linear interpolation in ANTs."""
    axis = int(image.grid.spacing_mm.argmax())
    factor, count = int(image.grid.spacing_mm[axis] / FINE_MM), image.data.shape[axis]
    if factor < 2:
        return image
    weights = ndimage.zoom(np.eye(count, dtype=np.float32), (((count - 1) * factor + 1) / count, 1), mode="mirror")
    data = np.moveaxis(np.tensordot(weights, image.data, (1, axis)), 0, axis)
    return Image(
        data.clip(image.data.min(), image.data.max()), image.affine / np.where(np.arange(4) == axis, factor, 1)
    )


def _coarsened(image: Image, spacing_mm: float) -> Image:
    return resample(image, image.grid.respaced(np.maximum(image.grid.spacing_mm, spacing_mm)))


def _without_outliers(image: Image) -> Image:
    """A few bright vessels would leave the metric's histogram only a few bins for the brain."""
    values = image.data[::2, ::2, ::2]
    return image.with_data(image.data.clip(max=np.percentile(values[values >= min(values.mean(), values.max())], 99)))


def _center_mm(image: Image) -> np.ndarray:
    return apply_affine(image.affine, np.nan_to_num(ndimage.center_of_mass((image.data > image.data.mean()) + 1e-9)))


def _sample(image: Image, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(image.data, apply_affine(np.linalg.inv(image.affine), points).T, order=1)


def _bins(values: np.ndarray, count: int = 24) -> np.ndarray:
    return ((values - values.min()) / (np.ptp(values) or 1) * (count - 1)).round().astype(int)


def _mutual_information(first: np.ndarray, second: np.ndarray, count: int = 24) -> float:
    joint = np.bincount(first * count + second, minlength=count**2).reshape(count, count) / len(first)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    seen = joint > 0
    return float((joint[seen] * np.log(joint[seen] / independent[seen])).sum())
