"""Brain extraction."""

import numpy as np

from bidsapp.errors import InputError
from bidsapp.imaging.image import Grid, Image, bounding_box, volume_ml
from bidsapp.imaging.morphology import fill_holes, largest_component
from bidsapp.imaging.resample import covering_box, resample
from bidsapp.inference.forward import forward, to_probabilities
from bidsapp.inference.inputs import input_grid, network_input
from bidsapp.inference.manifest import Model
from bidsapp.inference.runtime import Runtime

POSSIBLE_BRAIN_ML = (400, 2400)
STRIPPED_SHARE = 0.75  # of the non-zero voxels that are brain; in a whole head it is under a half


def brain_input(head: Image, model: Model) -> tuple[np.ndarray, Grid]:
    small = resample(head, input_grid(model, head))
    tissue = fill_holes(small.data != 0) if model.normalization == "zscore_mask" else small.data != 0
    return network_input(model, {"any": small.data}, tissue), small.grid


def brain_score(head: Image, model: Model, runtime: Runtime) -> Image:
    """A map on the model's grid that is positive in the brain."""
    inputs, grid = brain_input(head, model)
    output, channel = forward(model, runtime, inputs), model.labels.index("brain")
    if model.output == "distance_mm":
        return Image(output[channel], grid.affine)
    threshold = model.thresholds[channel] if model.thresholds else 0.5
    return Image(to_probabilities(model, output)[channel] - np.float32(threshold), grid.affine)


def predict_brain(head: Image, model: Model, runtime: Runtime) -> tuple[Image, bool]:
    """The brain mask on the head's grid, and whether the skull had been stripped already."""
    score = brain_score(head, model, runtime)
    found = score.with_data(largest_component(score.data > 0))

    tissue = head.with_data(head.data != 0)
    stripped = volume_ml(tissue) < min(volume_ml(found) / STRIPPED_SHARE, POSSIBLE_BRAIN_ML[1])
    if stripped:
        box = bounding_box(tissue.data)
        inside = tissue.data[box]
    else:
        box = covering_box(head.grid, found.grid.crop(bounding_box(found.data, 2)))
        inside = resample(score, head.grid.crop(box)).data > 0
    brain = head.with_data(np.zeros_like(head.data, dtype=bool))
    brain.data[box] = fill_holes(largest_component(inside))

    smallest, largest = POSSIBLE_BRAIN_ML
    if not smallest <= volume_ml(brain) <= largest:
        raise InputError(
            f"implausible brain mask: {volume_ml(brain):.0f} mL, where a brain has {smallest} to {largest} mL. "
            "Check that the image shows a whole head, and that its header gives the right voxel size"
        )
    return brain, stripped
