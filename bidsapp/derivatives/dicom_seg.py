"""Masks as DICOM segmentations of the series that the post-contrast T1 came from."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from nibabel.affines import from_matvec
from PIL import ImageColor
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from bidsapp import __version__
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Grid, Image, volume_ml
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.transforms import RAS_TO_LPS
from bidsapp.ingest.convert import as_nifti
from bidsapp.ingest.records import Kind, Series
from bidsapp.ingest.search import dicom_series, walk

MIN_CORRELATION = 0.98  # a converter leaves the voxels as they are; a shift of one voxel falls well below this
MIN_BRAIN_COVERED = 0.95
# A segmentation must repeat these, be they empty, and anonymizers remove them.
REPEATED = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime",
)  # fmt: skip


@dataclass(frozen=True)
class Segment:
    title: str
    code: Code
    color: str  # as #rrggbb


@dataclass(frozen=True)
class Segmentation:
    title: str
    series_number: int
    # Labels that count from 1 as the segments do; or, for one segment, scores from 0 to 1.
    values: Image
    segments: Sequence[Segment]
    algorithm: str
    automatic: bool = True
    scores: bool = False


def find_source_series(place: Path, head: Image, brain: Image) -> list[pydicom.Dataset]:
    """The headers of the series that `head` was converted from, in a folder or beside a file.

    A mask on another patient's series, or in another place on this one, would mislead a surgeon.
    """
    if not place.exists():
        raise InputError(f"{place}: no such file or folder")
    folder = (place if place.is_dir() else place.parent).resolve()
    found = [
        one for one in dicom_series(folder, list(walk(folder)), 1) if one.dicom and one.acquisition.modality == "MR"
    ]
    found = [one for one in found if place.is_dir() or folder / place.name in one.files]
    if not found:
        raise InputError(f"{place}: it holds no MR series in DICOM")
    if len(found) > 1:
        found = [series for series in found if (series.acquisition.images or 0) in head.data.shape]
    correlations = [_correlation(series, head, brain, place if len(found) == 1 else None) for series in found]
    if not (best := max(correlations, default=0.0)) >= MIN_CORRELATION:
        raise InputError(
            f"{place}: this is not the whole series that the post-contrast T1 was converted from, or that image "
            f"was moved since (correlation in the brain {best:.2f}, under {MIN_CORRELATION})"
        )
    if correlations.count(best) > 1:
        raise InputError(f"{place}: it holds that image in more than one series; name the folder or a file of one")
    return [_header(path) for path in found[correlations.index(best)].files]


def write_segmentation(path: Path, source: Sequence[pydicom.Dataset], segmentation: Segmentation) -> None:
    stream = io.BytesIO()
    try:
        # Each frame is sampled where its source frame lies, so the order of the files does not matter.
        frames = [resample_labels(segmentation.values, grid).data[..., 0].T for grid in _frame_grids(source)]
        with warnings.catch_warnings(action="ignore"):  # of the hospital's values, which must be repeated as they are
            _dataset(source, np.stack(frames), segmentation).save_as(stream)
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{source[0].filename}: no segmentation can refer to this series: {error}") from error
    write_file(path, stream.getvalue())


def _correlation(series: Series, head: Image, brain: Image, only_one_in: Path | None) -> float:
    try:
        with as_nifti(series, Kind.T1C) as (path, _):
            image = read_image(path)
    except InputError as error:
        if only_one_in:
            raise InputError(f"{only_one_in}: {error}") from error
        return 0
    inside = resample_labels(brain, image.grid)
    if volume_ml(inside) < MIN_BRAIN_COVERED * volume_ml(brain):
        return 0
    with np.errstate(invalid="ignore"):
        matrix = np.corrcoef(image.data[inside.data], resample(head, image.grid).data[inside.data])
    return float(np.nan_to_num(matrix[0, 1]))


def _header(path: Path) -> pydicom.Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    for keyword in REPEATED:
        header.setdefault(keyword, "")
    # Philips repeats these in every frame, and highdicom looks for them among what the frames share.
    frames = header.get("PerFrameFunctionalGroupsSequence", [])
    for group in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        if frames and group in frames[0] and all(frame.get(group) == frames[0].get(group) for frame in frames):
            header.SharedFunctionalGroupsSequence[0].add(frames[0][group])
    return header


def _frame_grids(source: Sequence[pydicom.Dataset]) -> list[Grid]:
    """For each frame, a grid of its columns, its rows and one slice."""
    grids = []
    for header in source:
        for frame in header.get("PerFrameFunctionalGroupsSequence", [None]):
            orientation = _geometry(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
            across, down = orientation.reshape(2, 3)
            down_mm, across_mm = _geometry(header, frame, "PixelMeasuresSequence", "PixelSpacing")
            axes = np.column_stack([across * across_mm, down * down_mm, np.cross(across, down)])
            corner = _geometry(header, frame, "PlanePositionSequence", "ImagePositionPatient")
            grids.append(Grid((header.Columns, header.Rows, 1), RAS_TO_LPS @ from_matvec(axes, corner)))
    return grids


def _geometry(header: pydicom.Dataset, frame: pydicom.Dataset | None, group: str, keyword: str) -> np.ndarray:
    holder: Any = header
    if frame is not None:
        holder = getattr(frame if group in frame else header.SharedFunctionalGroupsSequence[0], group)[0]
    return np.array(getattr(holder, keyword), float)


def _dataset(source: Sequence[pydicom.Dataset], frames: np.ndarray, segmentation: Segmentation) -> hd.seg.Segmentation:
    algorithm = hd.AlgorithmIdentificationSequence(
        segmentation.algorithm, codes.DCM.ArtificialIntelligence, __version__
    )
    descriptions = [
        hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=segment.title,
            segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
            segmented_property_type=segment.code,
            algorithm_type="AUTOMATIC" if segmentation.automatic else "SEMIAUTOMATIC",
            algorithm_identification=algorithm,
            anatomic_regions=[codes.SCT.Brain],
            display_color=hd.color.CIELabColor.from_rgb(*ImageColor.getrgb(segment.color)),
        )
        for number, segment in enumerate(segmentation.segments, 1)
    ]
    return hd.seg.Segmentation(
        source,
        frames.astype(np.float32 if segmentation.scores else np.uint8),
        "FRACTIONAL" if segmentation.scores else "BINARY",
        descriptions,
        series_instance_uid=hd.UID(),
        series_number=segmentation.series_number,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer="gliometry",
        manufacturer_model_name="gliometry",
        software_versions=__version__,
        device_serial_number="none",
        # DICOM's only other type is PROBABILITY, which an uncalibrated score is not.
        fractional_type="OCCUPANCY",
        content_description="A relative score from 0 to 1, not a probability" if segmentation.scores else None,
        omit_empty_frames=False,  # some stations take only a full stack
        series_description=f"{segmentation.title}, research use only",
    )
