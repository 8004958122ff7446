"""Images as the viewer's script takes them: 8-bit voxels, first axis fastest, and a matrix to find them by."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from isal import igzip

from bidsapp.imaging.image import Grid, Image
from bidsapp.report.panels import data_uri
from bidsapp.report.visits import ShownLesion

Plain = dict[str, Any]


def described(grid: Grid) -> Plain:
    return {"shape": list(grid.shape), "toWorld": grid.affine.tolist(), "toVoxel": np.linalg.inv(grid.affine).tolist()}


def zipped(image: Image) -> bytes:
    return igzip.compress(image.data.astype(np.uint8, copy=False).tobytes("F"), compresslevel=1, mtime=0)


def embedded_mask(mask: Image) -> Plain:
    return described(mask.grid) | {"uri": f"data:application/gzip;base64,{base64.b64encode(zipped(mask)).decode()}"}


def embedded_image(image: Image) -> Plain:
    """One tall JPEG picture of all the slices, which is a third of the size of the zipped voxels."""
    rows = image.data.astype(np.uint8).T.reshape(-1, image.data.shape[0])
    return described(image.grid) | {"uri": data_uri(rows, "jpeg", quality=80)}


def diameters(lesions: Sequence[ShownLesion]) -> list[Plain]:
    return [
        {"id": one.row.lesion_id, "ends": one.ends_mm.tolist(), "drawn": one.row.measurable or rank == 0}
        for rank, one in enumerate(lesions)
        if len(one.ends_mm)
    ]
