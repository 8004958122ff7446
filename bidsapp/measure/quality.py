"""Signs that an exam's masks may be wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bidsapp.imaging.image import Image
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.registration import DOUBTFUL_SHARPNESS


@dataclass(frozen=True)
class Check:
    """A measure's doubt is 0 at its typical value and 1 at its limit, and goes on rising beyond."""

    measure: str
    typical: float
    limit: float
    warning: str

    def doubt(self, value: float) -> float:
        return max((value - self.typical) / (self.limit - self.typical), 0)


CHECKS = (
    Check("uncertainty", 0.05, 0.25, "the network is unsure of {:.0%} of the tumor"),
    Check("registration", 0.4, DOUBTFUL_SHARPNESS, "a sequence may be out of line with the others (sharpness {:.2f})"),
    Check(
        "session_registration", 0.4, DOUBTFUL_SHARPNESS, "it may be out of line with the first scan (sharpness {:.2f})"
    ),
    Check("coverage", 1, 0.93, "a sequence covers only {:.0%} of the brain"),
    Check("cut_cm2", 3, 20, "the field of view cuts through {:.0f} cm2 of brain"),
    Check("brain_ml", 1250, 1000, "the brain mask is small: {:.0f} mL"),
    Check("brain_ml", 1650, 1950, "the brain mask is large: {:.0f} mL"),
    Check("similarity", 0.96, 0.99, "two sequences are nearly the same image (correlation {:.3f})"),
    Check("t1c_fluid", 0.7, 1.2, "fluid is bright on the T1 images, as on a T2 (ratio {:.2f})"),
    Check("t2_fluid", 1.7, 1.15, "fluid is not bright on the T2: it may be another sequence (ratio {:.2f})"),
    Check("flair_fluid", 0.9, 1.35, "fluid is bright on the FLAIR: it may be a T2 (ratio {:.2f})"),
    Check("vessel_contrast", 1.8, 1.35, "the post-contrast T1 shows no enhancing vessels (ratio {:.2f})"),
    Check("contrast_gain", 1.3, 0.95, "the T1 enhances more than the post-contrast T1: swapped? (ratio {:.2f})"),
)


def doubts(measures: Mapping[str, float | None]) -> list[tuple[float, str]]:
    """Each check's doubt and warning, the most doubtful first."""
    found = [(check, value) for check in CHECKS if (value := measures.get(check.measure)) is not None]
    return sorted(((check.doubt(value), check.warning.format(value)) for check, value in found), reverse=True)


def cut_area_cm2(brain: Image) -> float:
    """The area of brain on the faces of the field of view."""
    grid = brain.grid
    counts = [np.count_nonzero(np.moveaxis(brain.data, axis, 0)[[0, -1]]) for axis in range(3)]
    return float((counts * (grid.voxel_ml * 10 / grid.spacing_mm)).sum())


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
        # White matter fills the depth of the brain, and is brighter than the rim only with T1 weighting.
        def tail(name: str) -> float:
            return np.percentile(values[name][common], 99.8) / np.percentile(values[name][common], 80)

        measures["t1c_fluid"] = np.median(values["t1c"][common & (depth_mm <= 6)]) / np.median(values["t1c"][deep])
        measures["vessel_contrast"] = tail("t1c")
        if "t1" in values:
            measures["contrast_gain"] = tail("t1c") / tail("t1")
    return {name: round(float(value), 4) for name, value in measures.items() if np.isfinite(value)}
