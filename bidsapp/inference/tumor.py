"""Tumor segmentation."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from bidsapp.imaging.image import Grid, Image, bounding_box, canonical, cropped
from bidsapp.imaging.resample import covering_box, resample, resample_labels
from bidsapp.inference.cavity import settle_cavity
from bidsapp.inference.forward import forward, to_probabilities
from bidsapp.inference.inputs import bias_corrected, input_grid, tumor_input
from bidsapp.inference.manifest import Model
from bidsapp.inference.necrosis import without_open_necrosis
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.specks import find_specks
from bidsapp.labels import CAVITY, FLAIR, REGIONS

CALIBRATED_SLICES_MM = (1.0, 6.5)


@dataclass(frozen=True)
class Stack:
    """An exam's aligned sequences and its brain mask, on one RAS grid that just holds the brain."""

    images: dict[str, np.ndarray]
    brain: np.ndarray
    grid: Grid
    aligned: Mapping[str, Image] = field(default_factory=dict)  # on their own grids, for a model that needs another


@dataclass(frozen=True)
class Segmentation:
    labels: Image
    uncertainty: float


def make_stack(aligned: Mapping[str, Image], brain: Image, spacing_mm: list[float], threads: int = 1) -> Stack:
    """The grid follows the brain mask's own voxel axes, so a 1 mm scan is not interpolated however it is tilted."""
    return _stacked(aligned, brain, cropped(canonical(brain)).grid.respaced(np.array(spacing_mm)), threads)


def predict_tumor(stack: Stack, brain: Image, phase: str | None, model: Model, runtime: Runtime) -> Segmentation:
    """Labels on the grid of `brain`. `phase` is `before` or `after` the first surgery, or None if unknown."""
    labels = brain.with_data(np.zeros_like(brain.data, dtype=np.uint8))
    uncertainty, corrected = 0.0, stack.images
    for network in model.networks:
        grid = input_grid(network, stack.aligned.get(network.sequences[0], brain), brain)
        own = stack if grid.matches(stack.grid) else _stacked(stack.aligned, brain, grid, runtime.threads)
        images = bias_corrected(network, own.images, own.brain, runtime.threads)
        if own is stack:
            corrected = images
        logits = forward(network, runtime, tumor_input(network, images, own.brain, own.grid, own.aligned))
        logits = _for_protocol(logits, stack.aligned, phase, network)
        uncertainty = max(uncertainty, _draw(labels, logits, own, brain, phase, network))
    box = bounding_box(labels.data, 1)
    labels.data[box] = _settled(labels.crop(box), replace(stack, images=corrected), phase, model).data
    return Segmentation(labels, uncertainty)


def _for_protocol(logits: np.ndarray, aligned: Mapping[str, Image], phase: str | None, model: Model) -> np.ndarray:
    """Allow, in place, for a post-contrast T1 that has thick slices or is absent."""
    if "t1c" in aligned:
        if model.thick_slice_logit:
            slice_mm = np.clip(aligned["t1c"].grid.spacing_mm.max(), *CALIBRATED_SLICES_MM)
            logits[model.labels.index("enhancing")] += model.thick_slice_logit * (slice_mm - CALIBRATED_SLICES_MM[0])
    elif model.output == "softmax" and "flair" in model.labels:
        # The parts of the tumor cannot be told apart, and should not lose to the background by splitting their vote.
        flair = logits[model.labels.index("flair")]
        for channel, value in zip(logits, model.label_values):
            if value in REGIONS["core"] or (value == CAVITY and phase == "before"):
                np.logaddexp(flair, channel, out=flair)
                channel[:] = -np.inf
    return logits


def _settled(labels: Image, stack: Stack, phase: str | None, model: Model) -> Image:
    """The labels after the rules that know the phase and the sequences."""
    if "t1c" not in stack.images:
        merged = (*REGIONS["core"], CAVITY) if phase == "before" else REGIONS["core"]
        return labels.with_data(np.where(np.isin(labels.data, merged), np.uint8(FLAIR), labels.data))
    labels = settle_cavity(labels, stack.images, stack.brain, stack.grid, phase, model)
    if model.necrosis_enclosure and not {"t2", "flair"} & set(stack.images) & set(model.sequences):
        return without_open_necrosis(labels, stack.images["t1c"], stack.brain, stack.grid, model.necrosis_enclosure)
    return labels


def _draw(labels: Image, logits: np.ndarray, stack: Stack, brain: Image, phase: str | None, model: Model) -> float:
    """Paint what one network found into `labels`, which lie on the grid of `brain`. Returns its uncertainty."""
    values = np.array(model.label_values, np.uint8)
    if model.thresholds:
        found = _decide(to_probabilities(model, logits), values, model) > 0
    else:
        found = logits.max(axis=0) > logits[model.labels.index("background")]
    box = bounding_box(stack.brain & found, 4)
    probabilities = to_probabilities(model, logits[:, *box])
    if phase == "before" and not model.thresholds and {"cavity", "necrosis"} <= set(model.labels):
        # They are one thing here, and should not lose to a third label by splitting their vote.
        probabilities[model.labels.index("necrosis")] += probabilities[values == CAVITY].sum(axis=0)
        probabilities[values == CAVITY] = 0
    grid = stack.grid.crop(box)
    uncertainty = _uncertainty(probabilities[:, stack.brain[box]], model, grid.voxel_ml)
    if model.speck_ml:
        inside = np.where(stack.brain[box], probabilities, (values == 0)[:, None, None, None])
        probabilities[:, find_specks(inside, model.labels, model.speck_ml / grid.voxel_ml)] = (values == 0)[:, None]

    # Interpolated labels would gain or lose volume at every edge; probabilities do not.
    native_box = covering_box(brain.grid, grid)
    native = brain.grid.crop(native_box)
    decided = _decide(
        np.stack([resample(Image(one, grid.affine), native).data for one in probabilities]), values, model
    )
    reached = resample_labels(Image(np.ones(grid.shape, bool), grid.affine), native).data
    np.copyto(labels.data[native_box], decided, where=(decided > 0) & reached & brain.data[native_box])
    return uncertainty


def _stacked(aligned: Mapping[str, Image], brain: Image, grid: Grid, threads: int) -> Stack:
    with ThreadPoolExecutor(threads) as pool:
        images = dict(zip(aligned, pool.map(lambda image: resample(image, grid).data, aligned.values())))
    return Stack(images, resample(brain, grid).data >= 0.5, grid, aligned)


def _decide(probabilities: np.ndarray, values: np.ndarray, model: Model) -> np.ndarray:
    """The likeliest label; or, with thresholds, the last one that passes its own."""
    if not model.thresholds:
        return values[probabilities.argmax(axis=0)]
    labels = np.zeros(probabilities.shape[1:], np.uint8)
    for probability, value, threshold in zip(probabilities, values, model.thresholds):
        if value:
            labels[probability > threshold] = value
    return labels


def _uncertainty(probabilities: np.ndarray, model: Model, voxel_ml: float) -> float:
    """The volume that the network expects to have wrong, over the region's volume plus 1 mL, in its worst region."""
    if model.output == "regions":
        regions = list(probabilities)
    else:
        kinds = (("enhancing",), ("necrosis", "flair", "enhancing"))
        regions = [probabilities[np.isin(model.labels, names)].sum(axis=0) for names in kinds]
    return max(0.0, *(float(np.minimum(p, 1 - p).sum() / (p.sum() + 1 / voxel_ml)) for p in regions))
