"""Tell a resection cavity from necrosis, which a network trained without real post-operative scans cannot."""

from collections.abc import Mapping

import numpy as np

from bidsapp.imaging.image import Grid, Image
from bidsapp.imaging.morphology import components, enclosed_parts
from bidsapp.imaging.resample import resample
from bidsapp.inference.manifest import Model
from bidsapp.labels import CAVITY, ENHANCING, NECROSIS

ENCLOSED_SHARE = 0.6  # of the surface that borders enhancement
# Against the brain's median. FLAIR says nothing: a cavity rich in protein is as bright there as tumor.
FLUID_T1C_BELOW, FLUID_T2_ABOVE = 0.75, 1.5


def settle_cavity(
    labels: Image, images: Mapping[str, np.ndarray], brain: np.ndarray, grid: Grid, phase: str | None, model: Model
) -> Image:
    """Before the first surgery there is no cavity. After it, fluid that no enhancement encloses is one."""
    data = labels.data
    if phase == "before":
        return labels.with_data(np.where(data == CAVITY, np.uint8(NECROSIS), data))
    if phase is None or model.validated_after_surgery or not (data == NECROSIS).any():
        return labels

    def relative(name: str) -> np.ndarray:
        level = np.median(images[name][brain])
        return resample(Image(images[name], grid.affine), labels.grid).data / (level or 1)

    fluid = relative("t1c") < FLUID_T1C_BELOW
    if "t2" in images:
        t2 = relative("t2")
        fluid &= (t2 > FLUID_T2_ABOVE) | (t2 == 0)
    open_necrosis = data == NECROSIS
    # By itself, as in a recurrence that abuts the cavity; or together with the cavity that it lies in.
    for hollow in (data == NECROSIS, (data == NECROSIS) | (data == CAVITY)):
        open_necrosis &= ~enclosed_parts(hollow, data == ENHANCING, labels.grid.spacing_mm, ENCLOSED_SHARE)
    # Whole parts change, since a cavity's edge is mixed with brain and would be left as a shell of necrosis.
    parts, count = components(open_necrosis, diagonal=False)
    mostly_fluid = 2 * np.bincount(parts[fluid], minlength=count + 1) > np.bincount(parts.ravel())
    return labels.with_data(np.where(open_necrosis & mostly_fluid[parts], np.uint8(CAVITY), data))
