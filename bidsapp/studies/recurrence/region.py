"""The peritumoral region of one exam, and its scans as the features need them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from bidsapp.errors import InputError
from bidsapp.imaging.image import Image, canonical, cropped, points_mm, volume_ml
from bidsapp.imaging.morphology import distance_mm, largest_component
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.labels import CAVITY, FLAIR, REGIONS

SCALE = 100
MIN_ML = 0.1
MIN_COVERAGE = 0.95


class Unsuitable(InputError):
    """The method does not apply to this exam or patient, which is no failure."""


@dataclass(frozen=True)
class Region:
    """The FLAIR abnormality on the tumor mask's grid. Arrays have a row per voxel, in the order of `np.argwhere`."""

    mask: Image
    distance_mm: np.ndarray  # to the cavity, or before surgery to the tumor core
    offsets_mm: np.ndarray  # (voxels, 3), in RAS from the center of that


@dataclass(frozen=True)
class Scans:
    """At 1 mm, with axes that run nearest to right, anterior and superior."""

    standardized: dict[str, np.ndarray]
    mask: np.ndarray
    nearest: np.ndarray  # for each voxel of the region, the number of the nearest voxel of this mask


def peritumoral_region(tumor: Image, *, operated: bool) -> Region:
    labels = cropped(tumor)
    source = np.isin(labels.data, (CAVITY,) if operated else REGIONS["core"])
    mask = labels.with_data(labels.data == FLAIR)
    if not source.any():
        raise Unsuitable(f"the tumor mask has no {'cavity' if operated else 'core'} to measure distances from")
    if volume_ml(mask) < MIN_ML:
        raise Unsuitable(f"the tumor mask has under {MIN_ML} mL of FLAIR abnormality")
    center = points_mm(labels.with_data(largest_component(source))).mean(axis=0)
    distance = distance_mm(source, labels.grid.spacing_mm)[mask.data]
    return Region(tumor.with_data(tumor.data == FLAIR), distance, points_mm(mask) - center)


def prepare_scans(aligned: Mapping[str, Image], brain: Image, region: Region) -> Scans:
    grid = cropped(canonical(brain), 4).grid.respaced(1.0)
    inside, mask = resample_labels(brain, grid).data > 0, resample_labels(region.mask, grid)
    if not mask.data.any():
        raise Unsuitable("the FLAIR abnormality lies outside the brain mask")
    scans = {}
    for name, image in aligned.items():
        values = resample(image, grid).data
        if (coverage := np.mean(values[mask.data] != 0)) < MIN_COVERAGE:
            raise Unsuitable(f"the {name} image covers only {coverage:.0%} of the FLAIR abnormality")
        scans[name] = standardized(values, inside | mask.data)
    return Scans(scans, mask.data, KDTree(points_mm(mask)).query(points_mm(region.mask))[1])


def standardized(values: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """100 times the z-score in the brain. The skull is removed, so that stripped and whole heads filter alike."""
    tissue = values[brain & (values != 0)].astype(float)
    if not tissue.std() > 0:
        raise Unsuitable("an image has one value throughout the brain")
    return ((values * brain - tissue.mean()) * (SCALE / tissue.std())).astype(np.float32)


def on_grid(region: Region, values: np.ndarray) -> Image:
    """The values of the region's voxels as an image, 0 elsewhere."""
    data = np.zeros(region.mask.data.shape, values.dtype)
    data[region.mask.data] = values
    return region.mask.with_data(data)
