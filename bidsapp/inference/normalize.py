"""Intensity scalings that a manifest can name. Training uses the same ones."""

import numpy as np

ZSCORE_LIMITS = (-6, 10)


def head_scale(head: np.ndarray) -> np.ndarray:
    """The mean of the voxels above the image's mean becomes 0.5."""
    head = head.clip(min=0)
    level = head[head >= head.mean()].mean() if np.ptp(head) else 1
    return (head / np.float32(2 * level)).clip(max=2)


def zscore_brain(image: np.ndarray, brain: np.ndarray, sample: np.ndarray | None = None) -> np.ndarray:
    """Z-scores in the brain, by the mean and SD of all of it or of `sample`.

    Slices that the sequence does not reach stay 0, as a missing sequence does.
    """
    reached = brain & (image != 0)
    return _zscore(image, reached, None if sample is None else sample & reached).clip(*ZSCORE_LIMITS)


def normalize(image: np.ndarray, mask: np.ndarray, method: str) -> np.ndarray:
    match method:
        case "head_scale":
            return head_scale(image)
        case "zscore_brain":
            return zscore_brain(image, mask)
        case "zscore_mask":
            return _zscore(image, mask)
        case "zscore_nonzero":
            return _zscore(image, image != 0)
        case "zscore_image":
            return _zscore(image, np.ones(image.shape, bool))
        case "unit_range" | "percentile_99":
            lifted = image - image.min()
            top = lifted.max() if method == "unit_range" else np.percentile(lifted, 99)
            return (lifted / np.float32(top or 1)).clip(max=1)
    return image


def _zscore(image: np.ndarray, mask: np.ndarray, sample: np.ndarray | None = None) -> np.ndarray:
    values = image[mask]
    typical = image[sample] if sample is not None and sample.any() else values
    result = np.zeros(image.shape, np.float32)
    if values.size and (spread := typical.std()) > 0:
        result[mask] = (values - typical.mean()) / spread
    return result
