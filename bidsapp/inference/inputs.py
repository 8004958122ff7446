"""The grid and the channels that a model's manifest asks for."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bidsapp.imaging.bias import remove_bias
from bidsapp.imaging.image import Grid, Image, canonical, cropped
from bidsapp.inference.manifest import Model
from bidsapp.inference.normalize import normalize, zscore_brain
from bidsapp.inference.slices import interior, sharpened, thick_slices_of

HEAD_LEVEL = 0.2  # of the range of intensities


def input_grid(model: Model, first: Image, brain: Image | None = None) -> Grid:
    """A RAS grid along the image's own voxel axes. `first` is the image of the first channel."""
    if model.crop == "brain" and brain is not None:
        grid = cropped(canonical(brain)).grid
    elif model.crop == "image":
        grid = canonical(first).grid
    else:
        inside = first.data >= int(HEAD_LEVEL * np.ptp(first.data)) if model.crop == "head" else first.data != 0
        grid = cropped(canonical(first.with_data(inside))).grid
    grid = grid.respaced(np.array(model.spacing_mm))
    if model.resize:
        return grid.respaced(grid.spacing_mm * grid.shape / model.resize)
    if model.canvas_voxels:
        shape = np.array(grid.shape)
        sides = (shape + -shape % model.size_multiple).clip(*model.canvas_voxels)
        return grid.crop(
            tuple(slice(start, start + side) for start, side in zip(-((sides - shape) // 2), sides.tolist()))
        )
    return grid


def bias_corrected(
    model: Model, images: Mapping[str, np.ndarray], brain: np.ndarray, threads: int = 1
) -> dict[str, np.ndarray]:
    """The images, with the bias field removed from those that the manifest gives a degree."""
    degrees = dict(zip(model.sequences, model.bias_degrees or []))

    def corrected(name: str) -> np.ndarray:
        degree = degrees.get(name)
        return remove_bias(images[name], brain, np.array(model.spacing_mm), degree) if degree else images[name]

    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(images, pool.map(corrected, images)))


def tumor_input(
    model: Model, images: Mapping[str, np.ndarray], brain: np.ndarray, grid: Grid, scans: Mapping[str, Image]
) -> np.ndarray:
    """As `network_input`, with allowance for thick slices. `scans` are the images on their own grids."""
    inputs = network_input(model, images, brain)
    for channel, name in enumerate(model.sequences):
        if model.thick_slice_sharpening and name in scans and (slices := thick_slices_of(scans[name].grid, grid)):
            sharp = sharpened(images[name], slices, model.thick_slice_sharpening)
            inputs[channel] = zscore_brain(sharp, brain, interior(brain, slices))
    return inputs


def network_input(model: Model, images: Mapping[str, np.ndarray], mask: np.ndarray) -> np.ndarray:
    """(channels, x, y, z) in the model's order; a missing sequence is zeros. All arrays lie on the input grid."""
    channels = [images.get(name, np.zeros(mask.shape, np.float32)) for name in model.sequences]
    channels += [np.abs(channels[first] - channels[second]) for first, second in model.differences]
    if model.strip_skull:
        channels = [channel * mask for channel in channels]
    if percentiles := model.clip_percentiles:
        channels = [channel.clip(*np.percentile(channel, percentiles).clip(min=0)) for channel in channels]
    return np.stack([normalize(channel, mask, model.normalization) for channel in channels], dtype=np.float32)
