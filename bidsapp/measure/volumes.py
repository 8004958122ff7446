"""The volumes of the tumor's compartments."""

import numpy as np

from bidsapp.imaging.image import Image, bounding_box
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, NECROSIS

COMPARTMENTS = {
    "enhancing_ml": [ENHANCING],
    "necrosis_ml": [NECROSIS],
    "flair_ml": [FLAIR],
    "cavity_ml": [CAVITY],
    "nonenhancing_ml": [NECROSIS, FLAIR],
    "whole_ml": [NECROSIS, FLAIR, ENHANCING],
}
NEED_FLAIR = [name for name, labels in COMPARTMENTS.items() if FLAIR in labels]


def tumor_volumes(tumor: Image) -> dict[str, float]:
    counts = np.bincount(tumor.data[bounding_box(tumor.data)].ravel(), minlength=CAVITY + 1)
    return {name: round(float(counts[labels].sum()) * tumor.grid.voxel_ml, 4) for name, labels in COMPARTMENTS.items()}
