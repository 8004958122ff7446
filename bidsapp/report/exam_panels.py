"""The pictures of one exam."""

from collections.abc import Mapping

import numpy as np
from nibabel.affines import apply_affine

from bidsapp.imaging.image import Image, canonical, cropped
from bidsapp.labels import ENHANCING, LABEL_COLORS, SEQUENCE_TITLES
from bidsapp.measure.lesions import find_lesions
from bidsapp.report.panels import PLANES, Panel, gray, make_panel, painted, plane_grid, view_grid

BRAIN_COLOR = "#f0e442"
TILE_PIXELS = 36
MAX_LESION_PANELS = 5


def exam_panels(
    aligned: Mapping[str, Image], reference: str, brain: Image, tumor: Image | None
) -> dict[str, list[Panel]]:
    view, title = view_grid(brain), SEQUENCE_TITLES[reference]
    others = [name for name in aligned if name != reference]
    panels: dict[str, list[Panel]] = {"tumor": [], "diameters": [], "brain": [], "registration": []}

    for plane in PLANES:
        # A little to one side, since the midline shows mostly fissure.
        grid = plane_grid(view, plane, view.center_mm + np.array([8, 0, 8]))
        pixels = gray(aligned[reference], grid, brain)
        outline = painted(brain, grid, {1: BRAIN_COLOR}, fill=0)
        panels["brain"].append(make_panel(f"{title}, {plane}", plane, grid, pixels, outline))
        tiles = (np.indices(pixels.shape) // TILE_PIXELS).sum(axis=0) % 2 == 0
        for name in others if plane != "coronal" else []:
            mixed = np.where(tiles, pixels, gray(aligned[name], grid, brain))
            panels["registration"].append(make_panel(f"{SEQUENCE_TITLES[name]}, {plane}", plane, grid, mixed))
    if tumor is None:
        return panels

    focus = tumor_focus_mm(tumor)
    for name, plane in [(reference, plane) for plane in PLANES] + [(name, "axial") for name in others]:
        grid = plane_grid(view, plane, view.center_mm if focus is None else focus)
        pixels, overlay = gray(aligned[name], grid, brain), painted(tumor, grid, LABEL_COLORS)
        panels["tumor"].append(make_panel(f"{SEQUENCE_TITLES[name]}, {plane}", plane, grid, pixels, overlay))
    for rank, lesion in enumerate(find_lesions(tumor)):
        if (lesion.measurable or rank == 0) and len(panels["diameters"]) < MAX_LESION_PANELS:
            grid = plane_grid(view, "axial", lesion.ends_mm[0, 0])
            pixels, overlay = gray(aligned[reference], grid, brain), painted(tumor, grid, LABEL_COLORS, fill=0)
            size = f"{lesion.long_mm:.1f} x {lesion.short_mm:.1f} mm"
            panels["diameters"].append(
                make_panel(size, "axial", grid, pixels, overlay, list(lesion.ends_mm)) | {"rank": rank}
            )
    return panels


def tumor_focus_mm(tumor: Image) -> np.ndarray | None:
    """A point in the axial slice with the most tumor, where enhancement counts for more. None without tumor."""
    labels = canonical(cropped(tumor))
    if not labels.data.any():
        return None
    weights = (labels.data > 0) + 4 * (labels.data == ENHANCING)
    k = weights.sum(axis=(0, 1)).argmax()
    # On the enhancement if there is any, or the other two planes could pass through edema alone.
    inside = np.argwhere(weights[..., k] == weights[..., k].max())
    return apply_affine(labels.affine, [*inside[np.abs(inside - np.median(inside, axis=0)).sum(axis=1).argmin()], k])
