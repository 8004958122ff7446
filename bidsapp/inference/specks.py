"""Small, doubtful islands of FLAIR abnormality, which are mostly white matter disease or noise."""

import numpy as np

from bidsapp.imaging.morphology import components

SURE = 0.8  # the mean probability of tumor from which an island stays, however small


def find_specks(chances: np.ndarray, names: list[str], largest_voxels: float) -> np.ndarray:
    """A mask of the islands to drop. One with any enhancement always stays, since it may be a new lesion."""
    winner, background = chances.argmax(axis=0), names.index("background")
    found = winner != background
    parts, count = components(found)
    part = parts[found]
    voxels = np.bincount(part, minlength=count + 1)
    belief = np.bincount(part, 1 - chances[background][found], count + 1)
    enhancing = np.bincount(part, np.array([name == "enhancing" for name in names])[winner[found]], count + 1)
    return ((voxels <= largest_voxels) & (belief < SURE * voxels) & (enhancing == 0))[parts]
