"""Small, doubtful islands of FLAIR abnormality, which are mostly white matter disease or noise."""

import numpy as np

from bidsapp.imaging.morphology import components

SURE = 0.8  # the mean probability of tumor from which an island stays, however small


def find_specks(probabilities: np.ndarray, names: list[str], largest_voxels: float) -> np.ndarray:
    """A mask of the islands to drop. One with any enhancement always stays, since it may be a new lesion."""
    winner, background = probabilities.argmax(axis=0), names.index("background")
    found = winner != background
    parts, count = components(found)
    part = parts[found]
    voxels = np.bincount(part, minlength=count + 1)
    tumor_probability = np.bincount(part, 1 - probabilities[background][found], count + 1)
    enhancing = np.bincount(part, np.array([name == "enhancing" for name in names])[winner[found]], count + 1)
    return ((voxels <= largest_voxels) & (tumor_probability < SURE * voxels) & (enhancing == 0))[parts]
