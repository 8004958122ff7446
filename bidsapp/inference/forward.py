"""A model's output for a whole, normalized volume: over windows, mirrorings and the members of an ensemble."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import combinations, product

import numpy as np
from nibabel import orientations
from scipy import special

from bidsapp.errors import InputError
from bidsapp.imaging.image import Box
from bidsapp.inference.manifest import Model
from bidsapp.inference.runtime import Runtime

TINY = 1e-7


def forward(model: Model, runtime: Runtime, inputs: np.ndarray) -> np.ndarray:
    """(channels, x, y, z) -> (labels, x, y, z), both in RAS order. The values are logits, or else millimeters."""
    inputs = _reoriented(inputs, "RAS", model.axes)
    shape = np.array(inputs.shape[1:])
    widths = _padding(model, shape)
    padded = np.pad(inputs, [(0, 0), *widths], mode="edge" if model.padding == "edge" else "constant")

    several = len(model.files) > 1 or bool(model.mirror_axes) or bool(model.window)
    activate = several and model.average == "probabilities" and model.output != "distance_mm" and not model.activated
    members = (
        _over_windows(model, padded, partial(_over_mirrorings, model, runtime, name, activate)) for name in model.files
    )
    output = _mean(members)[:, *(slice(before, before + size) for (before, _), size in zip(widths, shape))]
    if activate or model.activated:
        output = (
            np.log(output.clip(min=TINY)) if model.output == "softmax" else special.logit(output.clip(TINY, 1 - TINY))
        )
    return _reoriented(output, model.axes, "RAS")


def to_probabilities(model: Model, logits: np.ndarray) -> np.ndarray:
    return special.softmax(logits, axis=0) if model.output == "softmax" else special.expit(logits)


def _reoriented(channels: np.ndarray, source: str, target: str) -> np.ndarray:
    turn = orientations.ornt_transform(orientations.axcodes2ornt(source), orientations.axcodes2ornt(target))
    return np.moveaxis(orientations.apply_orientation(np.moveaxis(channels, 0, -1), turn), -1, 0)


def _padding(model: Model, shape: np.ndarray) -> list[tuple[int, int]]:
    if model.window:
        extra = (model.window - shape).clip(min=0)
    else:
        extra = 2 * model.margin_voxels + -(shape + 2 * model.margin_voxels) % model.size_multiple
    if model.window and model.padding == "edge":
        extra += extra % 2  # Raidionics, which pads so, adds as much on one side as on the other
    return [(side // 2, side - side // 2) for side in extra.tolist()]


def _mean(arrays: Iterator[np.ndarray]) -> np.ndarray:
    total, count = next(arrays), 1
    for array in arrays:
        total, count = total + array, count + 1
    return total / np.float32(count) if count > 1 else total


def _over_mirrorings(model: Model, runtime: Runtime, name: str, activate: bool, inputs: np.ndarray) -> np.ndarray:
    def run(flipped: tuple[int, ...]) -> np.ndarray:
        mirrored = np.ascontiguousarray(np.flip(inputs, flipped))
        output = runtime.run(model.folder / name, mirrored, model.int8_ranges.get(name))
        if output.shape != (len(model.labels), *inputs.shape[1:]) or not np.isfinite(output[:, ::4, ::4, ::4]).all():
            raise InputError(f"{model.folder}: its output is not a finite value for each of its labels at each voxel")
        return np.flip(to_probabilities(model, output) if activate else output, flipped)

    axes = [axis + 1 for axis in set(model.mirror_axes)]
    return _mean(run(flipped) for count in range(len(axes) + 1) for flipped in combinations(axes, count))


def _over_windows(model: Model, inputs: np.ndarray, run: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    if not (model.window and model.stride):
        return run(inputs)
    shape = inputs.shape[1:]
    boxes = windows(shape, model.window, model.stride, model.placement)
    if model.blend == "maximum":
        best = np.full((len(model.labels), *shape), -np.inf, np.float32)
        for box in boxes:
            np.maximum(best[:, *box], run(inputs[:, *box]), out=best[:, *box])
        return best
    weight = _gaussian(model.window) if model.blend == "gaussian" else np.ones(model.window, np.float32)
    total, weights = np.zeros((len(model.labels), *shape), np.float32), np.zeros(shape, np.float32)
    for box in boxes:
        total[:, *box] += weight * run(inputs[:, *box])
        weights[box] += weight
    return total / weights


def windows(shape: tuple[int, ...], window: list[int], stride: list[int], placement: str) -> list[Box]:
    """The fewest windows, at most a stride apart: spread evenly, or at full strides with the last pulled back."""
    sides = []
    for size, width, step in zip(shape, window, stride):
        last = size - width
        starts = np.array([*range(0, last, step), last])
        if placement == "even":
            starts = np.linspace(0, last, len(starts)).round().astype(int)
        sides.append([slice(start, start + width) for start in starts.tolist()])
    return list(product(*sides))


def _gaussian(window: list[int]) -> np.ndarray:
    """A window's edge has the least context, so it counts least. Sigma is an eighth of a side, as in nnU-Net."""
    bells = [np.exp(-0.5 * ((np.arange(side) - side // 2) / (side / 8)) ** 2) for side in window]
    return reduce(np.multiply.outer, bells).astype(np.float32)
