"""Six statistics of each map in each region, relative to normal white matter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from bidsapp.imaging.image import Image, cropped
from bidsapp.imaging.morphology import fill_holes
from bidsapp.imaging.resample import resample
from bidsapp.studies.hotspots.tables import REGIONS

STATISTICS = ("mean", "cv", "kurtosis", "skewness", "p10", "p90")
MIN_VOXELS = 10
MIN_COVERAGE, MIN_WHITE_COVERAGE = 0.8, 0.25  # any part of the white matter stands for the rest


def map_features(name: str, image: Image, regions: Mapping[str, Image], white: Image) -> list[dict[str, Any]]:
    """A row for each region and statistic. The masks are best cropped; the map is on any grid in their space."""
    image = cropped(image, 2)
    covered = image.with_data(fill_holes(image.data != 0).astype(np.float32))
    normal, coverage = _values(image, covered, white)
    if coverage < MIN_WHITE_COVERAGE:
        return unknown_features(name, f"the map covers {coverage:.0%} of the white matter")
    # Leakage is 0 in normal tissue by its definition, and a ratio to that would be noise.
    signed = name.split("-")[0] == "k2"
    if not signed and normal.mean() <= 0.5 * normal.std():
        return unknown_features(name, "the map's mean in white matter is not clearly above 0")
    reference = None if signed else float(normal.mean())

    rows = []
    for region, mask in regions.items():
        values, coverage = _values(image, covered, mask)
        found: dict[str, float] = {}
        if np.count_nonzero(mask.data) < MIN_VOXELS:
            reason = f"the region has under {MIN_VOXELS} voxels"
        elif coverage < MIN_COVERAGE:
            reason = f"the map covers {coverage:.0%} of the region"
        else:
            found = describe(values / (reference or 1), signed=signed)
            reason = "not defined for values that are all equal, or whose mean may be 0"
        shared = {"map": name, "region": region, "voxels": len(values), "white_matter_mean": reference}
        rows += [
            shared | {"statistic": key, "value": found.get(key), "reason": None if key in found else reason}
            for key in STATISTICS
        ]
    return rows


def unknown_features(name: str, reason: str) -> list[dict[str, Any]]:
    return [{"map": name, "region": one, "statistic": key, "reason": reason} for one in REGIONS for key in STATISTICS]


def describe(values: np.ndarray, *, signed: bool = False) -> dict[str, float]:
    """Those of the statistics that are defined. Kurtosis is 3 for a normal distribution."""
    found = {"mean": values.mean(), "p10": np.percentile(values, 10), "p90": np.percentile(values, 90)}
    if not signed and values.mean() > 0:
        found["cv"] = values.std(ddof=1) / values.mean()
    if np.ptp(values) > 1e-5 * np.abs(values).max():
        found |= {"kurtosis": stats.kurtosis(values, fisher=False), "skewness": stats.skew(values)}
    return {key: float(value) for key, value in found.items()}


def _values(image: Image, covered: Image, mask: Image) -> tuple[np.ndarray, float]:
    """The map at the mask's voxels that it covers, and their share. The 0 outside a map is not blended in."""
    values, weights = (resample(one, mask.grid).data[mask.data].astype(float) for one in (image, covered))
    seen = weights >= 0.5
    return values[seen] / weights[seen], float(seen.sum() / max(len(seen), 1))
