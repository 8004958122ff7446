"""Intensity scalings that a manifest can name. Training uses the same ones."""

import numpy as np

ZSCORE_LIMITS = (-6, 10)


def head_scale(head: np.ndarray) -> np.ndarray:
    """The mean of the voxels above the image's mean becomes 0.5."""
    head = head.clip(min=0)
    level = head[head >= head.mean()].mean() if np.ptp(head) else 1
    return (head / np.float32(2 * level)).clip(max=2)


def zscore_brain(image: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Z-scores in the brain. Slices that the sequence does not reach stay 0, as a missing sequence does."""
    return _zscore(image, brain & (image != 0)).clip(*ZSCORE_LIMITS)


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


def _zscore(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    values = image[mask]
    result = np.zeros(image.shape, np.float32)
    if values.size and (spread := values.std()) > 0:
        result[mask] = (values - values.mean()) / spread
    return result
