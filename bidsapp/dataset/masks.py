"""Mask files, and placing a mask on its scan.

Each mask that gliometry writes carries a stamp in its header: who drew it, and a hash of its voxels. A mask that
does not fit its stamp was edited. That needs no second file, so no kill between two writes can confuse it.
"""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bidsapp.errors import InputError
from bidsapp.imaging.image import Image, canonical, volume_ml
from bidsapp.imaging.nifti import Source, encode_image, read_scan, source_name
from bidsapp.imaging.resample import resample_labels
from bidsapp.labels import LABELS, Origin

STAMP = re.compile(r"gliometry 1 (?P<origin>model|supplied) (?P<digest>\w+)(?: without (?P<unknown>[1-4]+))?")


@dataclass(frozen=True)
class Mask:
    image: Image
    origin: Origin | None  # None for a file that gliometry never wrote
    unknown: tuple[str, ...] = ()  # tissues that it cannot show, so that their volumes are not zero but unknown
    notes: tuple[str, ...] = ()


def encode_mask(mask: Mask, space_code: int) -> bytes:
    stamp = f"gliometry 1 {mask.origin} {_digest(mask.image.data)}"
    if mask.unknown:
        stamp += " without " + "".join(sorted(str(LABELS[name]) for name in mask.unknown))
    return encode_image(mask.image, space_code=space_code, description=stamp)


def read_mask(source: Source, kind: str) -> Mask:
    """The file's own numbers; for a brain mask, whether they are above 0."""
    scan = read_scan(source, keep_bytes=True)
    values = scan.image.data
    labels = values if values.dtype == np.uint8 else np.rint(values).clip(0, 255).astype(np.uint8)
    if labels is not values and np.abs(values - labels).max() > 0.01:
        raise InputError(
            f"{source_name(source)}: a mask must hold whole numbers from 0 to 255, not intensities or probabilities"
        )
    if kind == "brain" and not labels.any():
        raise InputError(f"{source_name(source)}: the brain mask is empty")
    image = scan.image.with_data(labels > 0 if kind == "brain" else labels)
    if not (stamp := STAMP.fullmatch(scan.description)):
        return Mask(image, None)
    origin = Origin(stamp["origin"]) if stamp["digest"] == _digest(labels) else Origin.EDITED
    return Mask(image, origin, tuple(name for name, value in LABELS.items() if str(value) in (stamp["unknown"] or "")))


def labels_in(image: Image) -> set[int]:
    return set(np.unique(image.data[image.data > 0]).tolist())


def absent_tissues(tissues: Collection[str], image: Image) -> tuple[str, ...]:
    """Of the tissues that a mask's maker could not draw, those that nobody has drawn since."""
    return tuple(name for name, value in LABELS.items() if name in tissues and not (image.data == value).any())


def placed(mask: Mask, path: Path, reference: Image, *, same_scan: bool = False) -> Mask:
    """On the reference's grid. With `same_scan` it was drawn there, so its header must still say so."""
    grid = mask.image.grid
    if grid.matches(reference.grid):
        return replace(mask, image=reference.with_data(mask.image.data))
    reoriented = canonical(mask.image).grid.matches(canonical(reference).grid)
    blank_header = np.allclose(np.abs(grid.affine), np.diag([*grid.spacing_mm, 1]))
    if grid.shape == reference.grid.shape and (blank_header or (same_scan and not reoriented)):
        raise InputError(
            f"{path}: it has the scan's size but not its place in space, as if it was saved without its header; "
            "save it with the scan's affine"
        )
    image = resample_labels(mask.image, reference.grid)
    before_ml, after_ml = volume_ml(mask.image), volume_ml(image)
    if abs(after_ml - before_ml) > 0.25 * before_ml + 0.1:
        raise InputError(
            f"{path}: only {after_ml:.1f} of its {before_ml:.1f} mL fall on the scan; is it in another space?"
        )
    if abs(after_ml - before_ml) <= 1e-3:
        return replace(mask, image=image)
    note = f"{path.name} lay on another grid, and was placed by its affine: {before_ml:.2f} -> {after_ml:.2f} mL"
    return replace(mask, image=image, notes=(*mask.notes, note))


def _digest(data: np.ndarray) -> str:
    return hashlib.sha256(data.astype(np.uint8, copy=False).tobytes("F")).hexdigest()[:24]
