"""Intensity scalings that a manifest can name. Training uses the same ones."""

import numpy as np


def head_scale(head: np.ndarray) -> np.ndarray:
    """The mean of the voxels above the image's mean becomes 0.5."""
    head = head.clip(min=0)
    level = head[head >= head.mean()].mean() if np.ptp(head) else 1
    return (head / np.float32(2 * level)).clip(max=2)


def zscore_brain(image: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Z-scores in the brain. Slices that the sequence does not reach stay 0, as a missing sequence does."""
    seen = brain & (image != 0)
    values = image[seen]
    result = np.zeros(image.shape, np.float32)
    if values.size and (spread := values.std()) > 0:
        result[seen] = ((values - values.mean()) / spread).clip(-6, 10)
    return result
