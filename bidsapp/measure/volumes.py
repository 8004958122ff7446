"""The volumes of the tumor's compartments."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from bidsapp.imaging.image import Image, bounding_box
from bidsapp.labels import CAVITY, LABELS


@dataclass(frozen=True)
class Volumes:
    enhancing_ml: Annotated[float | None, "Label 3."] = None
    necrosis_ml: Annotated[float | None, "Label 1."] = None
    flair_ml: Annotated[float | None, "Label 2."] = None
    cavity_ml: Annotated[float | None, "Label 4."] = None
    nonenhancing_ml: Annotated[float | None, "Labels 1 and 2."] = None
    whole_ml: Annotated[float | None, "Labels 1 to 3."] = None


def tumor_volumes(tumor: Image, unknown: Collection[str] = ()) -> Volumes:
    """A sum of tissues is known if its first is: a mask that lacks the others counts them as that one."""
    counts = np.bincount(tumor.data[bounding_box(tumor.data)].ravel(), minlength=CAVITY + 1)

    def volume_ml(*tissues: str) -> float | None:
        if tissues[0] in unknown:
            return None
        return round(float(sum(counts[LABELS[name]] for name in tissues)) * tumor.grid.voxel_ml, 4)

    return Volumes(
        enhancing_ml=volume_ml("enhancing"),
        necrosis_ml=volume_ml("necrosis"),
        flair_ml=volume_ml("flair"),
        cavity_ml=volume_ml("cavity"),
        nonenhancing_ml=volume_ml("flair", "necrosis"),
        whole_ml=volume_ml("flair", "necrosis", "enhancing"),
    )
