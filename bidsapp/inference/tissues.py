"""What a network's mask cannot show. The volume of such a tissue is unknown, not zero."""

from collections.abc import Collection, Mapping

import numpy as np

from bidsapp.labels import LABELS

NO_FLAIR = "no FLAIR that covers the tumor, without which the model's non-enhancing volumes are unreliable"
NO_T2 = "neither T2 nor FLAIR, without which the model cannot tell necrosis from edema or fluid"
NO_CONTRAST = "no post-contrast T1"


def unknown_tissues(drawn: Collection[str], sequences: Collection[str]) -> dict[str, str]:
    """The reason for each, given the model's labels and the sequences that it had a full view of."""
    lacking = [name for name in LABELS if name not in drawn]
    unknown = dict.fromkeys(lacking, f"the model has no label for {' or '.join(lacking)}")
    if "flair" not in sequences:
        unknown.setdefault("flair", NO_FLAIR)
    if not {"t2", "flair"} & set(sequences):
        unknown.setdefault("necrosis", NO_T2)
    if "t1c" not in sequences:
        unknown |= dict.fromkeys(["enhancing", "necrosis"], NO_CONTRAST)
    return unknown


def flair_covers(images: Mapping[str, np.ndarray], brain: np.ndarray, lesion: np.ndarray) -> bool:
    """A FLAIR that misses part of the tumor, or most of the brain, is as good as none."""
    if "flair" not in images:
        return False
    seen = images["flair"] != 0
    return bool(seen[brain].mean() >= 0.5 and np.count_nonzero(lesion & ~seen) <= 0.05 * np.count_nonzero(lesion))
