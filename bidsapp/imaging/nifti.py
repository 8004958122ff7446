"""NIfTI files <-> images. Geometry is decided here, once, and no library reads a header after it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib

from bidsapp.errors import InputError
from bidsapp.imaging.image import Grid, Image

MAX_VOXELS = 2**28
MAX_SIDE_MM = 700
UNREADABLE: Any = (OSError, EOFError, ValueError, isal_zlib.error, nib.spatialimages.HeaderDataError)
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for meters and microns


@dataclass(frozen=True)
class Scan:
    """An image, with what its header said."""

    image: Image
    space_code: int
    description: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]  # what deserves a look


@dataclass(frozen=True)
class InMemory:
    """A nibabel image that stands in for a file."""

    image: Any
    name: str  # for messages


Source = Path | InMemory


def source_name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else source.name


def read_image(source: Source) -> Image:
    return read_scan(source).image


def read_scan(source: Source, *, dimensions: int = 3, keep_bytes: bool = False) -> Scan:
    """Finite float32 voxels with one affine in millimeters. A series of volumes needs `dimensions=4`.

    With `keep_bytes`, a file of plain unsigned bytes, as a mask is, gives those.
    """
    with _opened(source) as nifti:
        affine, space_code, notes, warnings = _geometry(nifti.header)
        shape = _checked_shape(nifti.shape, affine, dimensions)
        if nifti.get_data_dtype().kind not in "uif":
            raise ValueError("its voxels are color or complex values")
        stored = nifti.dataobj
        plain = keep_bytes and (stored.dtype, stored.slope, stored.inter) == (np.uint8, 1, 0)
        data = np.asarray(stored, np.uint8 if plain else np.float32).reshape(shape, order="F")
        stored.file_like.read(1)  # gzip checks its sum only at the end
    if stored.dtype.kind == "f" and not (finite := np.isfinite(data)).all():
        data = np.where(finite, data, np.float32(0))
    description = nifti.header["descrip"].item().decode(errors="replace")
    notes, warnings = ([f"{source.name}: {text}" for text in texts] for texts in (notes, warnings))
    return Scan(Image(data, affine), space_code, description, tuple(notes), tuple(warnings))


def read_grid(source: Source) -> Grid:
    """The geometry alone, without the cost of the voxels."""
    with _opened(source) as nifti:
        return Grid((*nifti.shape, 1, 1)[:3], _geometry(nifti.header)[0])


def require_content(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path}: a link with no content; in a DataLad data set, run `datalad get` first")
    if not path.is_file():
        raise InputError(f"{path}: no such file")


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    if isinstance(source, Path):
        require_content(source)
    try:
        with _stream(source) as stream:
            start = stream.read(540)
            kinds = [kind for kind in (nib.Nifti1Image, nib.Nifti2Image) if kind.header_class.may_contain_header(start)]
            if not kinds:
                raise ValueError("it is not a NIfTI file")
            stream.seek(0)
            # Not mapped: the file may change or vanish while its voxels are in use.
            yield kinds[0].from_file_map({"image": nib.FileHolder(fileobj=stream)}, mmap=False)
    except UNREADABLE as error:
        raise InputError(f"{source_name(source)}: cannot be used as an image: {str(error).splitlines()[0]}") from error


def _stream(source: Source) -> Any:
    if isinstance(source, InMemory):
        # As it would be saved, but in the type of its voxels: a header borrowed from a mask would round a scan.
        nifti = nib.Nifti1Image.from_image(source.image)
        data = np.asanyarray(nifti.dataobj)
        data = data.view(np.uint8) if data.dtype == bool else data
        return io.BytesIO(nib.Nifti1Image(data, nifti.affine, nifti.header, dtype=data.dtype).to_bytes())
    return igzip.open(source) if source.suffix == ".gz" else source.open("rb")


def _geometry(header: nib.Nifti1Header) -> tuple[np.ndarray, int, list[str], list[str]]:
    """The affine in millimeters, its space code, notes and warnings."""
    forms = [
        (affine, int(code))
        for affine, code in (header.get_sform(coded=True), header.get_qform(coded=True))
        if code and np.isfinite(affine).all() and np.linalg.cond(affine[:3, :3]) < 1e3
    ]
    if not forms:
        raise ValueError("it has no valid sform or qform, so left and right are unknown")
    affine, code = forms[0]
    notes, warnings = [], []
    # A qform cannot hold shear, so the two may rightly differ there.
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    if np.abs(axes.T @ axes - np.eye(3)).max() > 0.005:
        notes.append("its voxel grid is sheared; it was resampled to right angles for the networks")
    elif len(forms) == 2 and not np.allclose(affine, forms[1][0], rtol=0, atol=0.05):
        mirrored = np.linalg.det(affine) * np.linalg.det(forms[1][0]) < 0
        warnings.append(f"its qform and sform disagree{' on left and right' if mirrored else ''}; the sform was used")
    scale = MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return np.diag([scale, scale, scale, 1]) @ affine, code, notes, warnings


def _checked_shape(stored: tuple[int, ...], affine: np.ndarray, dimensions: int) -> tuple[int, ...]:
    shape, size = stored[:dimensions], " x ".join(map(str, stored))
    if len(shape) < dimensions or min(shape) < 2 or any(side != 1 for side in stored[dimensions:]):
        raise ValueError(f"it has {size} voxels, where one {dimensions}D image is needed")
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise ValueError(f"its header claims {size} voxels, over the limit of {MAX_VOXELS:,}")
    side_mm = (Grid(shape[:3], affine).spacing_mm * shape[:3]).max()
    if side_mm > MAX_SIDE_MM:
        raise ValueError(f"its header claims a field of view of {side_mm:.0f} mm, over the limit of {MAX_SIDE_MM} mm")
    return shape


def encode_image(image: Image, *, space_code: int = 1, description: str = "") -> bytes:
    """The bytes of a .nii.gz file with both forms set. The same image always gives the same bytes."""
    data = image.data.view(np.uint8) if image.data.dtype == bool else image.data
    nifti = nib.Nifti1Image(data, image.affine)
    nifti.set_sform(image.affine, space_code)
    nifti.set_qform(image.affine, space_code)
    nifti.header.set_xyzt_units("mm")
    nifti.header["descrip"] = description.encode()
    return igzip.compress(nifti.to_bytes(), compresslevel=2, mtime=0)
