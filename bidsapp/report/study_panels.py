"""The pictures of the radiomics studies."""

from collections.abc import Mapping

from bidsapp.imaging.image import Image, points_mm
from bidsapp.imaging.resample import resample_labels
from bidsapp.report.exam_panels import tumor_focus_mm
from bidsapp.report.panels import PLANES, Panel, gray, make_panel, painted, plane_grid, view_grid

# For the hotspot, the extended edema and the white matter; from the Okabe-Ito palette.
REGION_COLORS = {1: "#d55e00", 2: "#56b4e9", 3: "#f0e442"}
REGION_LEGEND = "hotspot in orange, extended edema in blue, white matter in yellow"


def risk_panels(head: Image, brain: Image, probability: Image, region: Image, label: Image) -> list[Panel]:
    from matplotlib import colormaps

    view, panels = view_grid(brain), []
    focus = tumor_focus_mm(label)
    focus = points_mm(region)[0] if focus is None else focus
    for plane in PLANES:
        grid = plane_grid(view, plane, focus)
        layer = colormaps["inferno"](0.1 + 0.9 * resample_labels(probability, grid).data[..., 0], bytes=True)
        layer[..., 3] = 200 * resample_labels(region, grid).data[..., 0]
        panels.append(make_panel(f"Recurrence score, {plane}", plane, grid, gray(head, grid, brain), layer))
    grid = plane_grid(view, "axial", focus)
    layer = painted(label, grid, {1: REGION_COLORS[1]}, fill=255)
    return [*panels, make_panel("Above the threshold, axial", "axial", grid, gray(head, grid, brain), layer)]


def hotspot_panels(head: Image, brain: Image, regions: Image, maps: Mapping[str, Image]) -> list[Panel]:
    """Slices through the hotspot and the white matter, then each extra map, to show whether it is aligned."""
    view, panels = view_grid(brain), []
    hotspot, white = (tumor_focus_mm(regions.with_data(regions.data == value)) for value in (1, 3))
    slices = [("Hotspot", head, "axial", hotspot), ("White matter", head, "axial", white)]
    slices += [("White matter", head, "coronal", white), *((name, maps[name], "axial", hotspot) for name in maps)]
    for title, image, plane, focus in slices:
        if focus is not None:
            grid = plane_grid(view, plane, focus)
            overlay = painted(regions, grid, REGION_COLORS, fill=70 if image is head else 0)
            panels.append(make_panel(f"{title}, {plane}", plane, grid, gray(image, grid, brain), overlay))
    return panels
