"""Agreement between two masks, lesion by lesion."""

import numpy as np

from bidsapp.imaging.image import bounding_box
from bidsapp.imaging.morphology import components, distance_mm
from bidsapp.measure.overlap import dice

JOIN_MM = 3.0  # pieces whose surroundings of this width touch are one lesion
SMALLEST_MM3 = 50.0


def lesion_dice(found: np.ndarray, reference: np.ndarray, spacing_mm: np.ndarray) -> float | None:
    """The mean Dice over the reference's lesions, with a 0 for each false one. A small miss costs as much as a large.

    Reference lesions up to 50 mm3 are not scored. 1 if both masks are empty; None if they hold nothing to score.
    """
    if not (found.any() or reference.any()):
        return 1.0
    box = bounding_box(found | reference, np.ceil(JOIN_MM / spacing_mm).astype(int))
    found, reference = found[box], reference[box]
    (claims, claimed), (lesions, count) = (_lesions(mask, spacing_mm) for mask in (found, reference))
    claims = claims * found
    scores, matched = [], set()
    for index in range(1, count + 1):
        around = lesions == index
        near = set(np.unique(claims[around]).tolist()) - {0}
        matched |= near
        if np.count_nonzero(around & reference) * np.prod(spacing_mm) > SMALLEST_MM3:
            scores.append(dice(np.isin(claims, list(near)), around & reference))
    scores += [0.0] * (claimed - len(matched))
    return float(np.mean(scores)) if scores else None


def _lesions(mask: np.ndarray, spacing_mm: np.ndarray) -> tuple[np.ndarray, int]:
    return components(distance_mm(mask, spacing_mm) <= JOIN_MM if mask.any() else mask)
