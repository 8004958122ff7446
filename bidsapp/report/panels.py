"""Slices of images as small pictures for a page, in radiological convention."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageColor
from nibabel.affines import apply_affine
from scipy import ndimage

from bidsapp.imaging.image import Grid, Image, canonical, cropped
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.resample import resample, resample_labels

PIXEL_MM = 0.7
MARGIN_MM = 12
SHOWN_WITHIN_MM = 14  # of the brain: the skull, and with the blur of a JPEG picture still under 15 mm
# The axis across the plane, and the sides at the picture's left and right.
PLANES = {"axial": (2, "RL"), "coronal": (1, "RL"), "sagittal": (0, "AP")}

Panel = dict[str, Any]


def view_grid(brain: Image) -> Grid:
    return cropped(canonical(brain), MARGIN_MM).grid.respaced(PIXEL_MM)


def plane_grid(view: Grid, plane: str, through_mm: np.ndarray) -> Grid:
    """One slice of the view, whose axes run down and across the picture."""
    normal = PLANES[plane][0]
    across, up = (axis for axis in range(3) if axis != normal)
    corner = np.array(view.shape, float) - 1
    corner[normal] = apply_affine(np.linalg.inv(view.affine), through_mm)[normal]
    affine = view.affine[:, [up, across, normal, 3]] * [-1, -1, 1, 1]
    affine[:3, 3] = apply_affine(view.affine, corner)
    return Grid((view.shape[up], view.shape[across], 1), affine)


def gray(image: Image, grid: Grid, brain: Image) -> np.ndarray:
    """The slice from 0 to 255, windowed on the brain in it. What lies far from it, as the face does, is blank."""
    in_brain = resample_labels(brain, grid).data[..., 0] > 0
    if not in_brain.any():
        return np.zeros(in_brain.shape, np.uint8)
    values = resample(image, grid).data[..., 0] * (distance_mm(in_brain, grid.spacing_mm[:2]) <= SHOWN_WITHIN_MM)
    inside = values[in_brain]
    # The floor keeps the brain equally gray from visit to visit, whether or not anything enhances.
    top = max(np.percentile(inside, 99.5), 1.8 * np.median(inside)) * 1.05
    return (values * (255 / top if top > 0 else 0)).clip(0, 255).astype(np.uint8)


def painted(labels: Image, grid: Grid, colors: Mapping[int, str], *, fill: int = 70) -> np.ndarray:
    """An RGBA layer: each label with a solid outline, and filled at opacity `fill` of 255."""
    values = resample_labels(labels, grid).data[..., 0]
    layer = np.zeros((*values.shape, 4), np.uint8)
    for value, color in colors.items():
        layer[values == value] = (*PIL.ImageColor.getrgb(color), 255)
        layer[ndimage.binary_erosion(values == value), 3] = fill
    return layer


def make_panel(
    title: str,
    plane: str,
    grid: Grid,
    pixels: np.ndarray,
    overlay: np.ndarray | None = None,
    lines_mm: Sequence[np.ndarray] = (),
) -> Panel:
    """Plain values for the `panel` macro. Each line is two points in RAS."""
    to_pixels = np.linalg.inv(grid.affine)
    return {
        "title": title,
        "sides": PLANES[plane][1],
        "height": grid.shape[0],
        "width": grid.shape[1],
        "image": data_uri(pixels, "jpeg", quality=82),
        "overlay": None if overlay is None else data_uri(overlay, "png", compress_level=3),
        "lines": [(apply_affine(to_pixels, line)[:, 1::-1] + 0.5).round(1).ravel().tolist() for line in lines_mm],
    }


def data_uri(pixels: np.ndarray, kind: str, **options: int) -> str:
    stream = io.BytesIO()
    PIL.Image.fromarray(np.ascontiguousarray(pixels)).save(stream, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
