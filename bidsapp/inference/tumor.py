"""Tumor segmentation."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bidsapp.imaging.image import Grid, Image, bounding_box, canonical, cropped
from bidsapp.imaging.resample import covering_box, resample, resample_labels
from bidsapp.inference.cavity import settle_cavity
from bidsapp.inference.forward import forward
from bidsapp.inference.manifest import Model
from bidsapp.inference.normalize import zscore_brain
from bidsapp.inference.runtime import Runtime
from bidsapp.labels import LABELS


@dataclass(frozen=True)
class Stack:
    """An exam's aligned sequences and its brain mask, on one RAS grid that just holds the brain."""

    images: dict[str, np.ndarray]
    brain: np.ndarray
    grid: Grid


@dataclass(frozen=True)
class Segmentation:
    labels: Image
    uncertainty: float


def make_stack(aligned: Mapping[str, Image], brain: Image, spacing_mm: list[float]) -> Stack:
    """The grid follows the brain mask's own voxel axes, so a 1 mm scan is not interpolated however it is tilted."""
    grid = cropped(canonical(brain)).grid.respaced(np.array(spacing_mm))
    images = {name: resample(image, grid).data for name, image in aligned.items()}
    return Stack(images, resample(brain, grid).data >= 0.5, grid)


def network_input(stack: Stack, model: Model) -> np.ndarray:
    """(sequences, x, y, z) in the model's order; a missing sequence is zeros."""
    absent = np.zeros(stack.grid.shape, np.float32)
    return np.stack([zscore_brain(stack.images.get(name, absent), stack.brain) for name in model.sequences])


def predict_tumor(stack: Stack, brain: Image, phase: str | None, model: Model, runtime: Runtime) -> Segmentation:
    """Labels on the grid of `brain`. `phase` is `before` or `after` the first surgery, or None if unknown."""
    logits = forward(model, runtime, network_input(stack, model))
    background = model.labels.index("background")
    box = bounding_box(stack.brain & (logits.max(axis=0) > logits[background]), 4)
    probabilities = softmax(logits[:, *box], axis=0)
    grid = stack.grid.crop(box)

    # Interpolated labels would gain or lose volume at every edge; probabilities do not.
    native_box = covering_box(brain.grid, grid)
    native = brain.grid.crop(native_box)
    winner = np.argmax([resample(Image(channel, grid.affine), native).data for channel in probabilities], axis=0)
    reached = resample_labels(Image(np.ones(grid.shape, bool), grid.affine), native).data
    values = np.array([LABELS.get(name, 0) for name in model.labels], np.uint8)
    found = Image(values[winner] * (reached & brain.data[native_box]), native.affine)

    labels = brain.with_data(np.zeros_like(brain.data, dtype=np.uint8))
    labels.data[native_box] = settle_cavity(found, stack.images, stack.brain, stack.grid, phase, model).data
    return Segmentation(labels, _uncertainty(probabilities[:, stack.brain[box]], model.labels, grid.voxel_ml))


def _uncertainty(probabilities: np.ndarray, names: list[str], voxel_ml: float) -> float:
    """The volume that the network expects to have wrong, over the region's volume plus 1 mL, in its worst region."""
    doubts = []
    for region in (("enhancing",), ("necrosis", "flair", "enhancing")):
        inside = probabilities[np.isin(names, region)].sum(axis=0)
        doubts.append(np.minimum(inside, 1 - inside).sum() / (inside.sum() + 1 / voxel_ml))
    return max(float(max(doubts)), 0.0)
