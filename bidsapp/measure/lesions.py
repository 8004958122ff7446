"""The enhancing lesions of a tumor label image."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy.ndimage import find_objects

from bidsapp.imaging.image import Image, bounding_box, canonical, points_mm, volume_ml
from bidsapp.imaging.morphology import components, enclosed_parts, fill_holes
from bidsapp.labels import ENHANCING, FLAIR, NECROSIS
from bidsapp.measure.diameters import slice_diameters

SPECK_ML = 0.01  # smaller parts count toward the volumes, but are not lesions
ENCLOSED_SHARE = 0.75  # of necrosis's outline that enhancement must line; real rings have gaps
MEASURABLE_MM = 10
THICK_SLICE_MM = 5


@dataclass(frozen=True)
class Finding:
    """A lesion on one scan, before it has an id."""

    volume_ml: float
    long_mm: float
    short_mm: float
    measurable: bool
    ends_mm: np.ndarray  # (2, 2, 3): the long then the short diameter, each end, in RAS
    points_mm: np.ndarray  # (n, 3): its voxels, with what it encloses


def measurable_from_mm(spacing_mm: np.ndarray) -> float:
    thickest = round(float(spacing_mm.max()), 2)
    return 2 * thickest if thickest > THICK_SLICE_MM else MEASURABLE_MM


def find_lesions(tumor: Image) -> list[Finding]:
    """Largest volume first. "Axial" is the voxel plane nearest to axial, however the scan was acquired or stored."""
    if not tumor.data.any():
        return []
    labels = canonical(tumor.crop(bounding_box(tumor.data)))
    enhancing = labels.data == ENHANCING
    solid = np.zeros_like(enhancing)
    for k in np.flatnonzero(enhancing.any(axis=(0, 1))):
        solid[..., k] = _with_enclosed(labels.data[..., k], labels.grid.spacing_mm[:2])
    parts, _ = components(solid)
    findings = []
    for number, box in enumerate(find_objects(parts), 1):
        region = Image(parts[box] == number, labels.grid.crop(box).affine)
        own = region.with_data(region.data & enhancing[box])
        if volume_ml(own) >= SPECK_ML - 1e-9:
            findings.append(_measure(region, own))
    return sorted(findings, key=lambda finding: -finding.volume_ml)


def _with_enclosed(plane: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    solid = plane == ENHANCING
    solid |= enclosed_parts(plane == NECROSIS, solid, spacing_mm, ENCLOSED_SHARE)
    return solid | (fill_holes(solid) & ((plane == NECROSIS) | (plane == FLAIR)))


def _measure(region: Image, enhancing: Image) -> Finding:
    areas = region.data.sum(axis=(0, 1))
    distinct = {region.data[..., k].tobytes(): k for k in np.flatnonzero(areas == areas.max())}
    measured = {
        k: slice_diameters(region.data[..., k], enhancing.data[..., k], region.affine[:3, :2])
        for k in distinct.values()
    }
    k = max(measured, key=lambda k: measured[k].product_mm2)
    # Rounded as in the table, so that a reader of the table reaches the same call.
    long_mm, short_mm = round(measured[k].long_mm, 2), round(measured[k].short_mm, 2)
    return Finding(
        volume_ml(enhancing),
        long_mm,
        short_mm,
        measurable=short_mm >= measurable_from_mm(region.grid.spacing_mm) and len(areas) > 1,
        ends_mm=apply_affine(region.affine, np.dstack([measured[k].ends, np.full((2, 2), k)])),
        points_mm=points_mm(region),
    )
