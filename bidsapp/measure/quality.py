"""Signs that an exam's masks may be wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np
from scipy import ndimage

from bidsapp.imaging.image import Image, bounding_box
from bidsapp.imaging.morphology import distance_mm
from bidsapp.labels import ENHANCING, REGIONS

SMALLEST_JUDGED_ML = 0.1
OUTSIDE_MARGIN_MM = 2


@dataclass(frozen=True)
class QualityMeasures:
    uncertainty: Annotated[float | None, "The share of the tumor that the network expects to have wrong."] = None
    registration: Annotated[
        float | None, "Sharpness of the worst-aligned sequence: the share of mutual information lost in a 5 mm shift."
    ] = None
    motion_mm: Annotated[float | None, "The largest mean motion that registration corrected."] = None
    session_registration: Annotated[float | None, "Sharpness of the alignment with the subject's first scan."] = None
    coverage: Annotated[float | None, "The share of the brain in the sequence that covers least."] = None
    cut_cm2: Annotated[float | None, "The area of brain that the field of view cuts through."] = None
    brain_ml: Annotated[float | None, "The brain mask."] = None
    similarity: Annotated[float | None, "The highest correlation between two sequences in the brain."] = None
    t1c_rim: Annotated[
        float | None, "The brain's rim over its depth on the post-contrast T1; above 1 suggests T2 weighting."
    ] = None
    t2_fluid: Annotated[float | None, "Fluid over the brain's median on the T2."] = None
    flair_fluid: Annotated[float | None, "Fluid over the brain's median on the FLAIR."] = None
    vessel_contrast: Annotated[
        float | None, "The 99.8th over the 80th percentile of the brain on the post-contrast T1."
    ] = None
    contrast_gain: Annotated[float | None, "vessel_contrast over the same ratio on the pre-contrast T1."] = None
    enhancing_brightness: Annotated[
        float | None, "The enhancing label's median over that of 3 mm around it, on the post-contrast T1."
    ] = None
    tissue_contrast: Annotated[
        float | None, "The brain's 10th to 90th percentile over its median, in the flattest sequence; CT is flat."
    ] = None
    skull_brightness: Annotated[
        float | None, "The skull's median over the brain's, in the brightest sequence but the T2; bone is bright on CT."
    ] = None


@dataclass(frozen=True)
class Check:
    measure: str
    typical: float
    limit: float
    serious: float | None  # from here on the input is wrong, not just hard
    warning: str

    def doubt(self, value: float) -> float:
        """0 at the typical value, 1 at the limit, and above 2 only for a serious fault."""
        excess = max((value - self.typical) / (self.limit - self.typical), 0)
        if self.serious is not None and (value - self.serious) * (self.limit - self.typical) >= 0:
            return 2 + excess
        return excess if excess <= 1 else 2 - 1 / excess


# Limits on intensities and registration come from the tumor model's training cases, as they are and with images
# swapped between sequences and between patients.
CHECKS = (
    Check("uncertainty", 0.1, 0.25, None, "the network is unsure of {:.0%} of the tumor"),
    Check("registration", 0.45, 0.33, 0.3, "a sequence may be out of line (sharpness {:.2f})"),
    Check("session_registration", 0.45, 0.3, 0.27, "may be out of line with the first scan ({:.2f})"),
    Check("coverage", 1, 0.93, 0.85, "a sequence covers only {:.0%} of the brain"),
    Check("cut_cm2", 3, 25, 50, "the field of view cuts through {:.0f} cm2 of brain"),
    Check("brain_ml", 1250, 1000, 850, "the brain mask is small: {:.0f} mL"),
    Check("brain_ml", 1650, 1900, 2100, "the brain mask is large: {:.0f} mL"),
    Check("similarity", 0.85, 0.97, 0.97, "two sequences are nearly the same image (correlation {:.3f})"),
    Check("t1c_rim", 0.9, 1.03, 1.05, "the post-contrast T1 does not look T1-weighted (ratio {:.2f})"),
    Check("t2_fluid", 2, 1.35, 1.3, "fluid is not bright on the T2: it may be another sequence (ratio {:.2f})"),
    Check("flair_fluid", 0.6, 1.1, 1.2, "fluid is bright on the FLAIR: it may be a T2 (ratio {:.2f})"),
    Check("vessel_contrast", 1.8, 1.4, 1.4, "the post-contrast T1 shows no enhancing vessels (ratio {:.2f})"),
    Check("contrast_gain", 1.4, 1.05, 1.05, "the post-contrast T1 enhances no more than the T1 (ratio {:.2f})"),
    Check("enhancing_brightness", 1.3, 1.08, 1.03, "the enhancing label is not bright on the scan (ratio {:.2f})"),
    Check("tissue_contrast", 0.2, 0.1, 0.08, "the brain is too uniform for MRI: it may be a CT (spread {:.2f})"),
    Check("skull_brightness", 1.3, 1.8, 2, "the skull is bright: it may be a CT (ratio {:.1f})"),
)


def doubts(measures: QualityMeasures) -> list[tuple[float, str]]:
    """Each check's doubt and warning, the most doubtful first."""
    found = [(check, value) for check in CHECKS if (value := getattr(measures, check.measure)) is not None]
    return sorted(((check.doubt(value), check.warning.format(value)) for check, value in found), reverse=True)


def cut_area_cm2(brain: Image) -> float:
    """The area where the brain ends on a face of the field of view, or on a flat that no whole brain has."""
    grid, box, total = brain.grid, bounding_box(brain.data), 0.0
    for axis, (side, spacing_mm) in enumerate(zip(box, grid.spacing_mm)):
        slices = np.moveaxis(brain.data[box], axis, 0)
        for end, on_face in ((0, side.start == 0), (-1, side.stop == grid.shape[axis])):
            area_cm2 = np.count_nonzero(slices[end]) * grid.voxel_ml * 10 / spacing_mm
            # The last slice through a rounded brain grows with the slice's thickness.
            total += area_cm2 if on_face or area_cm2 > 25 + 5 * spacing_mm else 0
    return float(total)


def label_brightness(head: Image, labels: Image) -> dict[int, float]:
    """Each label's median over the head's, for the labels that are large enough to judge."""
    sample, box = head.data[::3, ::3, ::3], bounding_box(labels.data)
    tissue = sample[sample > sample.mean()]
    level = float(np.median(tissue)) if tissue.size else 0
    numbers, values = labels.data[box], head.data[box]
    large = np.flatnonzero(np.bincount(numbers.ravel()) * labels.grid.voxel_ml >= SMALLEST_JUDGED_ML)
    return {int(number): float(np.median(values[numbers == number])) / level for number in large if number and level}


def outside_brain_ml(tumor: Image, brain: Image) -> tuple[float, float]:
    """The tumor that lies clear of the brain mask, and all of it. Both masks are on one grid."""
    box = bounding_box(tumor.data, np.ceil(2 * OUTSIDE_MARGIN_MM / tumor.grid.spacing_mm).astype(int))
    whole, inside = np.isin(tumor.data[box], REGIONS["whole"]), brain.data[box] > 0
    outside = whole & ~inside
    if outside.any() and inside.any():
        outside &= distance_mm(inside, tumor.grid.spacing_mm) > OUTSIDE_MARGIN_MM
    return np.count_nonzero(outside) * tumor.grid.voxel_ml, np.count_nonzero(whole) * tumor.grid.voxel_ml


def modality_measures(images: Mapping[str, np.ndarray], brain: np.ndarray, spacing_mm: np.ndarray) -> dict[str, float]:
    """Signs of CT, in any window. The arrays share one grid of about 1 mm."""
    coarse = (slice(None, None, 3),) * 3
    inside = brain[coarse]
    away_mm = distance_mm(inside, 3 * spacing_mm)
    skull = (away_mm > 2) & (away_mm <= 6.5)
    spreads, bones = [], []
    for name, image in images.items():
        values = image[coarse][inside]
        if (values := values[values != 0]).size < 1000:
            continue
        low, median, high = np.percentile(values, [10, 50, 90])
        spreads.append((high - low) / abs(median))
        if name != "t2" and skull.any():
            bones.append(np.median(image[coarse][skull]) / abs(median))
    found = {"tissue_contrast": min(spreads, default=None), "skull_brightness": max(bones, default=None)}
    return {name: float(value) for name, value in found.items() if value is not None and np.isfinite(value)}


def _over_surroundings(image: np.ndarray, region: np.ndarray, brain: np.ndarray) -> float:
    """Not over the whole brain, since plain white matter is up to a fifth brighter than that."""
    box = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in ndimage.find_objects(region.view(np.uint8))[0])
    around = ndimage.maximum_filter(region[box], 7) & ~region[box] & brain[box]
    level = np.median(image[box][around]) if around.any() else 0
    return float(np.median(image[region]) / level) if level > 0 else np.nan


def sequence_measures(
    images: Mapping[str, np.ndarray], brain: np.ndarray, labels: np.ndarray, spacing_mm: np.ndarray
) -> dict[str, float]:
    """Whether each aligned sequence looks like what its name says. The arrays share one grid of about 1 mm."""
    half = (slice(None, None, 2),) * 3
    depth_mm = distance_mm(~np.pad(brain[half], 1), 2 * spacing_mm)[1:-1, 1:-1, 1:-1][brain[half]]
    values = {name: image[half][brain[half]] for name, image in images.items()}
    # The outermost voxels are left out, since two skull-stripped images never share quite the same edge.
    seen = {name: voxels[depth_mm > 4] != 0 for name, voxels in values.items()}
    common = np.all([voxels != 0 for voxels in values.values()], axis=0)
    measures = {"coverage": min(float(covered.mean()) if covered.size else 0 for covered in seen.values())}
    deep = common & (depth_mm > 12) & (labels[half][brain[half]] == 0)
    if deep.sum() < 1000:
        return measures
    values = {name: voxels / (np.median(voxels[common]) or 1) for name, voxels in values.items()}
    if pairs := list(combinations(values.values(), 2)):
        with np.errstate(invalid="ignore"):
            measures["similarity"] = max(np.nan_to_num(np.corrcoef(a[common], b[common])[0, 1]) for a, b in pairs)
    if (anatomy := values.get("t1c", values.get("t1"))) is not None:
        fluid = deep & (anatomy <= np.percentile(anatomy[deep], 2))
        measures |= {f"{name}_fluid": np.median(values[name][fluid]) for name in ("t2", "flair") if name in values}
    if "t1c" in values:

        def tail(name: str) -> float:
            return np.percentile(values[name][common], 99.8) / np.percentile(values[name][common], 80)

        # White matter fills the depth of the brain, and is brighter than the rim only with T1 weighting.
        measures["t1c_rim"] = np.median(values["t1c"][common & (depth_mm <= 6)]) / np.median(values["t1c"][deep])
        measures["vessel_contrast"] = tail("t1c")
        enhancing = (labels == ENHANCING) & brain
        if enhancing.sum() * np.prod(spacing_mm) / 1000 >= SMALLEST_JUDGED_ML:
            measures["enhancing_brightness"] = _over_surroundings(images["t1c"], enhancing, brain)
        if "t1" in values:
            measures["contrast_gain"] = tail("t1c") / tail("t1")
    return {name: round(float(value), 4) for name, value in measures.items() if np.isfinite(value)}
