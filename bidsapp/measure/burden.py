"""All that is measured on one tumor mask."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from bidsapp.imaging.image import Image, cropped
from bidsapp.labels import ENHANCING, REGIONS
from bidsapp.measure.lesions import Finding, find_lesions
from bidsapp.measure.volumes import Volumes, tumor_volumes

SPD_LESIONS = 5


@dataclass(frozen=True)
class FlairDiameters:
    flair_long_mm: Annotated[float | None, "the longest diameter of the largest FLAIR abnormality."] = None
    flair_short_mm: Annotated[float | None, "the longest diameter that crosses that one at 85 to 95 degrees."] = None
    flair_spd_mm2: Annotated[float | None, "the sum of products of the five largest measurable ones."] = None


@dataclass(frozen=True)
class TumorBurden:
    volumes: Volumes
    lesions: list[Finding] = field(default_factory=list)
    spd_mm2: float | None = None
    flair: FlairDiameters = field(default_factory=FlairDiameters)


def measure_tumor(tumor: Image, unknown: Collection[str] = ()) -> TumorBurden:
    """`unknown` are the tissues that the mask cannot show. Without enhancement, the diameters are the FLAIR's."""
    tumor = cropped(tumor)
    volumes = tumor_volumes(tumor, unknown)
    if "enhancing" not in unknown:
        lesions = find_lesions(tumor)
        return TumorBurden(volumes, lesions, _sum_of_products_mm2(lesions))
    if "flair" in unknown:
        return TumorBurden(volumes)
    found = find_lesions(tumor.with_data(np.isin(tumor.data, REGIONS["whole"]) * np.uint8(ENHANCING)))
    long_mm, short_mm = (found[0].long_mm, found[0].short_mm) if found else (0.0, 0.0)
    return TumorBurden(volumes, flair=FlairDiameters(long_mm, short_mm, _sum_of_products_mm2(found)))


def _sum_of_products_mm2(lesions: Sequence[Finding]) -> float:
    products = sorted((lesion.long_mm * lesion.short_mm for lesion in lesions if lesion.measurable), reverse=True)
    return round(float(sum(products[:SPD_LESIONS])), 2)
