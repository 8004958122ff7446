"""Brain extraction."""

import numpy as np

from bidsapp.errors import InputError
from bidsapp.imaging.image import Image, bounding_box, canonical, volume_ml
from bidsapp.imaging.morphology import fill_holes, largest_component
from bidsapp.imaging.resample import covering_box, resample
from bidsapp.inference.forward import forward
from bidsapp.inference.manifest import Model
from bidsapp.inference.normalize import head_scale
from bidsapp.inference.runtime import Runtime

POSSIBLE_BRAIN_ML = (400, 2400)
STRIPPED_SHARE = 0.75  # of the non-zero voxels that are brain; in a whole head it is under a half


def predict_brain(head: Image, model: Model, runtime: Runtime) -> tuple[Image, bool]:
    """The brain mask on the head's grid, and whether the skull had been stripped already."""
    small = resample(head, canonical(head).grid.respaced(np.array(model.spacing_mm)))
    distance = small.with_data(forward(model, runtime, head_scale(small.data)[None])[0])
    found = small.with_data(largest_component(distance.data > 0))

    tissue = head.with_data(head.data != 0)
    stripped = volume_ml(tissue) < min(volume_ml(found) / STRIPPED_SHARE, POSSIBLE_BRAIN_ML[1])
    if stripped:
        box = bounding_box(tissue.data)
        inside = tissue.data[box]
    else:
        box = covering_box(head.grid, found.grid.crop(bounding_box(found.data, 2)))
        inside = resample(distance, head.grid.crop(box)).data > 0
    brain = head.with_data(np.zeros_like(head.data, dtype=bool))
    brain.data[box] = fill_holes(largest_component(inside))

    smallest, largest = POSSIBLE_BRAIN_ML
    if not smallest <= volume_ml(brain) <= largest:
        raise InputError(
            f"implausible brain mask: {volume_ml(brain):.0f} mL, where a brain has {smallest} to {largest} mL. "
            "Check that the image shows a whole head, and that its header gives the right voxel size"
        )
    return brain, stripped
