"""The hotspot, the extended edema and the normal-appearing white matter of one exam."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage, stats

from bidsapp.imaging.image import Image, canonical, cropped, points_mm, volume_ml
from bidsapp.imaging.midline import find_midline
from bidsapp.imaging.morphology import distance_mm, largest_component
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.labels import ENHANCING, FLAIR

HOTSPOT_PERCENTILE = 90
SPACING_MM = 2.0
# The centrum semiovale, from the brain's center: beside the midline's cortex, and above the deep gray nuclei.
LATERAL_MM, FORWARD_MM, UPWARD_MM = (12, 40), (-35, 35), (14, 44)
DEPTH_MM, TUMOR_MARGIN_MM = 10, 10
TOLERANCE_SD = 2.5
MIN_WHITE_ML = 0.5


def lesion_regions(t1c: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Ties at the percentile go to the hotspot. It exists even if nothing enhances."""
    enhancing, edema = labels == ENHANCING, labels == FLAIR
    lesion = enhancing | edema
    hotspot = lesion & (t1c >= np.percentile(t1c[lesion], HOTSPOT_PERCENTILE)) if lesion.any() else lesion
    return {"enhancing": enhancing, "edema": edema, "hotspot": hotspot, "extended_edema": lesion & ~hotspot}


def white_matter(aligned: Mapping[str, Image], brain: Image, tumor: Image) -> tuple[Image | None, str]:
    """On the tumor mask's grid, None if too little is found, and its side: that with less of the tumor and cavity."""
    grid = cropped(canonical(brain), 4).grid.respaced(SPACING_MM)
    inside = Image(resample_labels(brain, grid).data > 0, grid.affine)
    scans = {name: resample(image, grid).data for name, image in aligned.items()}
    midline = find_midline(inside.with_data(scans["t1c"] * inside.data))
    lesion = cropped(tumor)
    lesion = lesion.with_data(lesion.data > 0)
    on_left = np.median(midline.coordinates_mm(points_mm(lesion))[:, 0]) > 0

    away_mm = distance_mm(resample(lesion, grid).data > 0, grid.spacing_mm)
    zone = (distance_mm(~inside.data, grid.spacing_mm) >= DEPTH_MM) & (away_mm >= TUMOR_MARGIN_MM + SPACING_MM)
    places = midline.coordinates_mm(points_mm(inside.with_data(zone))) * [-1 if on_left else 1, 1, 1]
    low, high = np.transpose([LATERAL_MM, FORWARD_MM, UPWARD_MM])
    zone[zone] = ((places >= low) & (places <= high)).all(axis=1)

    side = "left" if on_left else "right"
    found = inside.with_data(largest_component(ndimage.binary_erosion(_typical(scans, zone))))
    if volume_ml(found) < MIN_WHITE_ML:
        return None, side
    return resample_labels(cropped(found), tumor.grid), side


def _typical(scans: Mapping[str, np.ndarray], zone: np.ndarray) -> np.ndarray:
    """The zone's voxels that look like its white matter on every sequence: no cortex, fluid, vessel or lesion."""
    values = {name: scan[zone] for name, scan in scans.items() if zone.any() and np.mean(scan[zone] != 0) > 0.9}
    if "t1c" not in values:
        return np.zeros_like(zone)
    # White matter is the zone's brightest tissue on T1.
    t1 = values.get("t1", values["t1c"])
    keep = (t1 >= np.percentile(t1, 50)) & (t1 <= np.percentile(t1, 95))
    for _ in range(2):
        keep = np.all([_near(one, one[keep]) for one in values.values()], axis=0) if keep.any() else keep
    typical = zone.copy()
    typical[zone] = keep
    return typical


def _near(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    center = np.median(sample)
    spread = max(stats.median_abs_deviation(sample, scale="normal"), 0.01 * abs(center))
    return np.abs(values - center) <= TOLERANCE_SD * spread
