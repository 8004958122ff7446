"""Intensity conventions."""

import numpy as np

from bidsapp.imaging.image import Image, canonical, cropped
from bidsapp.imaging.registration import FINE_MM
from bidsapp.imaging.resample import resample


def with_zero_background(image: Image) -> Image:
    """Undo a shift of intensities, as from z-scoring: later steps take 0 as nothing, and tissue as positive."""
    sample = image.data[::4, ::4, ::4]
    background = np.median(image.data[np.ix_(*[[0, -1]] * 3)])
    flat = (sample == background).mean() > 0.3
    tissue = sample[sample != background] if flat else sample.ravel()
    if not tissue.size:
        return image.with_data(np.zeros_like(image.data))
    lowest = np.percentile(tissue, 0.1)
    if not flat:
        return image.with_data(image.data - lowest) if np.median(tissue) < 0 else image
    if (tissue < background).mean() > 0.2:
        return image.with_data(
            np.where(image.data == background, 0, image.data - (lowest - tissue.std())).astype(np.float32)
        )
    return image.with_data(image.data - background) if background else image


def brain_preview(head: Image, brain: Image) -> Image:
    """The brain alone, small and in 8 bits. It is non-zero just where the brain is."""
    grid = cropped(canonical(brain), 4).grid.respaced(FINE_MM)
    values, inside = resample(head, grid).data, resample(brain, grid).data > 0.5
    top = np.percentile(values[inside], 99.9) if inside.any() else 0
    return Image(((values * (255 / top if top > 0 else 0)).clip(1, 255) * inside).astype(np.uint8), grid.affine)
