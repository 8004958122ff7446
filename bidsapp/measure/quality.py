"""Signs that an exam's masks may be wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bidsapp.imaging.image import Image, bounding_box
from bidsapp.imaging.morphology import distance_mm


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
)


def doubts(measures: Mapping[str, float | None]) -> list[tuple[float, str]]:
    """Each check's doubt and warning, the most doubtful first."""
    found = [(check, value) for check in CHECKS if (value := measures.get(check.measure)) is not None]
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


def sequence_measures(
    images: Mapping[str, np.ndarray], brain: np.ndarray, lesion: np.ndarray, spacing_mm: np.ndarray
) -> dict[str, float]:
    """Whether each aligned sequence looks like what its name says. The arrays share one grid of about 1 mm."""
    half = (slice(None, None, 2),) * 3
    depth_mm = distance_mm(~np.pad(brain[half], 1), 2 * spacing_mm)[1:-1, 1:-1, 1:-1][brain[half]]
    values = {name: image[half][brain[half]] for name, image in images.items()}
    # The outermost voxels are left out, since two skull-stripped images never share quite the same edge.
    seen = {name: voxels[depth_mm > 4] != 0 for name, voxels in values.items()}
    common = np.all([voxels != 0 for voxels in values.values()], axis=0)
    measures = {"coverage": min(float(covered.mean()) if covered.size else 0 for covered in seen.values())}
    deep = common & (depth_mm > 12) & ~lesion[half][brain[half]]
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
        if "t1" in values:
            measures["contrast_gain"] = tail("t1c") / tail("t1")
    return {name: round(float(value), 4) for name, value in measures.items() if np.isfinite(value)}
