"""A series -> the bytes of a NIfTI file and its sidecar, with nothing in either that tells whose they are."""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel as nib
import numpy as np
from isal import igzip

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import encode_image, read_scan, require_content
from bidsapp.imaging.transforms import RAS_TO_LPS
from bidsapp.ingest.descriptions import Contrast, described_contrast
from bidsapp.ingest.headers import number
from bidsapp.ingest.loose import read_sidecar
from bidsapp.ingest.records import Acquisition, Kind, Series

# Lists of what is kept, since any free text may hold a name or a date.
SIDECAR_NUMBERS = (
    "MagneticFieldStrength", "RepetitionTime", "EchoTime", "InversionTime", "FlipAngle", "SliceThickness",
    "SpacingBetweenSlices", "EchoTrainLength", "PixelBandwidth",
)  # fmt: skip
SIDECAR_WORDS = ("Manufacturer", "ManufacturersModelName", "MRAcquisitionType", "ScanningSequence", "ImageType")
HEADER_FIELDS = (
    "pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y",
    "qoffset_z", "srow_x", "srow_y", "srow_z",
)  # fmt: skip
UNEVEN = re.compile(r"Interslice distance varies|Missing images|slice positions repeated", re.IGNORECASE)
ORIENTED = re.compile(rb"^(space\s*:|(TransformMatrix|Rotation|Orientation)\s*=)", re.MULTILINE)
TIMEOUT_S = 1800


@dataclass(frozen=True)
class Converted:
    image: Image
    content: bytes
    sidecar: dict[str, Any]


def convert(series: Series, kind: Kind) -> Converted:
    """An error's text has no path in it; the plan says which series it is about."""
    with as_nifti(series, kind) as (path, sidecar):
        scan = read_scan(path, dimensions=4 if kind is Kind.DSC else 3)
        if scan.image.data.min() == scan.image.data.max() and kind is not Kind.MASK:
            raise InputError("the image is blank")
        shared = _shareable(sidecar) | _contrast(series.acquisition, kind)
        return Converted(scan.image, _anonymous(path, scan.image.data.shape), shared)


@contextmanager
def as_nifti(series: Series, kind: Kind) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """The series as a NIfTI file that lasts as long as the block, and its whole sidecar."""
    path = series.files[0]
    with tempfile.TemporaryDirectory(prefix="gliometry-") as scratch:
        try:
            if series.dicom:
                path = _from_dicom(series, kind, Path(scratch))
            elif path.suffix.lower() in (".nrrd", ".nhdr", ".mha", ".mhd"):
                path = _from_itk(path, Path(scratch))
            yield path, read_sidecar(path if series.dicom else series.files[0])
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ")) from error


def _from_dicom(series: Series, kind: Kind, scratch: Path) -> Path:
    # Links in a folder of their own: the series may lie among others, under names that dcm2niix would skip.
    (scratch / "in").mkdir()
    for index, path in enumerate(series.files):
        (scratch / "in" / f"{index:06}.dcm").symlink_to(path)
    options = ["-g", "i", "-z", "n", "-b", "y", "-ba", "y", "-f", "image", "-o", str(scratch), str(scratch / "in")]
    try:
        run = subprocess.run([dcm2niix.bin, *options], capture_output=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise InputError(f"dcm2niix did not finish in {TIMEOUT_S} s") from None
    said = (run.stdout + run.stderr).decode(errors="replace")
    outputs = sorted(scratch.glob("*.nii"))
    if UNEVEN.search(said) or any("_Eq_" in path.name for path in outputs):
        raise InputError("slices are missing, damaged or unevenly spaced; export the series again")
    if run.returncode or not outputs:
        complaints = [line for line in said.splitlines() if line.startswith(("Error", "Warning"))]
        cause = re.sub(r"\S*(/|\d\.\d+\.\d+\.)\S*", "", complaints[0]).strip() if complaints else "no image"
        raise InputError(f"dcm2niix could not convert it ({cause}); its files may be cut short, or lack pixels")
    slices = {path: int(np.prod(_load(path).shape[2:])) for path in outputs}
    if sum(slices.values()) < len(series.files):
        raise InputError(f"only {sum(slices.values())} of its {len(series.files)} files could be converted")
    return _wanted([path for path in outputs if slices[path] > 1], kind)


def _wanted(outputs: Sequence[Path], kind: Kind) -> Path:
    """Of a series with several echoes or parts: the magnitude, and for a T2 or a FLAIR the last echo."""
    whole = [path for path in outputs if not re.search(r"_(ph|real|imaginary|phMag)(_|$)", path.stem)] or outputs
    echoes = {path: number(read_json(path.with_suffix(".json")).get("EchoTime")) or 0 for path in whole}
    echo = (max if kind in (Kind.T2, Kind.FLAIR) else min)(echoes.values(), default=0)
    chosen = [path for path in whole if echoes[path] == echo]
    if len(chosen) != 1:
        raise InputError(f"it holds {len(chosen)} stacks of slices, where one is needed")
    return chosen[0]


def _from_itk(path: Path, scratch: Path) -> Path:
    import ants  # takes seconds, and only these formats need it

    require_content(path)
    with path.open("rb") as stream:
        if not ORIENTED.search(stream.read(2**16)):
            raise InputError("its header gives no orientation, so left and right are unknown")
    try:
        image = ants.image_read(str(path))
    except (RuntimeError, ValueError, KeyError) as error:
        raise InputError("cannot be used as an image: it is damaged, or cut short") from error
    if image.dimension != 3 or image.components != 1:
        raise InputError("it is not one 3D image; export a layered segmentation as a label map")
    affine = nib.affines.from_matvec(image.direction * image.spacing, image.origin)
    (scratch / "image.nii.gz").write_bytes(encode_image(Image(image.numpy(), RAS_TO_LPS @ affine)))
    return scratch / "image.nii.gz"


def _load(path: Path) -> Any:
    return nib.load(path, mmap=False)


def _anonymous(path: Path, shape: tuple[int, ...]) -> bytes:
    """The stored voxels and both geometries as they are, under a header that has no text and no extensions."""
    original = _load(path)
    stored = original.dataobj.get_unscaled().reshape(shape, order="F")
    clean = nib.Nifti1Image(stored, None, dtype=stored.dtype)
    for name in HEADER_FIELDS:
        clean.header[name] = original.header[name]
    if not clean.header["xyzt_units"] % 8:
        clean.header.set_xyzt_units("mm", "sec")
    clean.header.set_slope_inter(original.dataobj.slope, original.dataobj.inter)
    return igzip.compress(clean.to_bytes(), compresslevel=2, mtime=0)


def _contrast(acquisition: Acquisition, kind: Kind) -> dict[str, str]:
    """So that a T2 or FLAIR from before the injection is preferred. A T1's name says it."""
    said = described_contrast(acquisition.description)
    after = said is Contrast.AFTER or (said is None and acquisition.contrast_agent)
    return {"ContrastBolusIngredient": "GADOLINIUM"} if after and kind in (Kind.T2, Kind.FLAIR) else {}


def _shareable(sidecar: Mapping[str, Any]) -> dict[str, Any]:
    numbers = {key: value for key in SIDECAR_NUMBERS if (value := number(sidecar.get(key)))}
    return {key: sidecar[key] for key in SIDECAR_WORDS if sidecar.get(key)} | numbers
