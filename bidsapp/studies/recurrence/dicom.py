"""A recurrence map as DICOM segmentations of the series that the post-contrast T1 came from."""

import io
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.codedict import codes

from bidsapp import __version__
from bidsapp.derivatives.finished import segmented_exam
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.marks import read_marks
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Image, volume_ml
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.transforms import RAS_TO_LPS
from bidsapp.studies.files import StudyFiles, read_result

MIN_CORRELATION = 0.98  # a converter leaves the voxels as they are; a shift of one voxel falls well below this
FIRST_SERIES_NUMBER = 9001


def export(bids_root: Path, exam_files: ExamFiles, series_folder: Path, folder: Path) -> list[Path]:
    exam, files = (
        segmented_exam(bids_root, exam_files, read_marks(exam_files.root)),
        StudyFiles(exam_files, "recurrence"),
    )
    if not read_result(files, exam.record) or not files.probability.exists():
        raise InputError(f"{files.probability}: no current map; run the participant level with a recurrence model")
    slices, volume = _read_series(series_folder)
    series = Image(volume.array, RAS_TO_LPS @ volume.affine)
    _check_same_scan(series, read_image(exam.source("t1c")), exam.mask("brain"), series_folder)

    written = []
    for number, (source, kind) in enumerate([(files.mask(), "BINARY"), (files.probability, "FRACTIONAL")]):
        values = resample_labels(read_image(source), series.grid).data
        pixels = volume.with_array(np.ascontiguousarray(values > 0 if kind == "BINARY" else values))
        stream = io.BytesIO()
        try:
            _segmentation(slices, pixels, kind, FIRST_SERIES_NUMBER + number).save_as(stream)
        except (AttributeError, ValueError) as error:
            raise InputError(f"{series_folder}: no segmentation can refer to this series: {error}") from error
        written.append(folder / source.name.replace(".nii.gz", ".dcm"))
        write_file(written[-1], stream.getvalue())
    return written


def _read_series(folder: Path) -> tuple[list[pydicom.Dataset], hd.Volume]:
    try:
        paths = [path for path in sorted(folder.iterdir()) if path.is_file() and pydicom.misc.is_dicom(path)]
        slices: list[pydicom.Dataset] = [pydicom.dcmread(path) for path in paths]
        slices = [one for one in slices if one.get("Modality") == "MR"]
        if (count := len({one.SeriesInstanceUID for one in slices})) != 1:
            raise ValueError(f"it holds {count} MR series, where one is needed")
        if len(slices) == 1:
            return slices, hd.Image.from_dataset(slices[0]).get_volume(dtype=np.float32)
        return slices, hd.get_volume_from_series(slices, dtype=np.float32)
    except (AttributeError, RuntimeError, ValueError) as error:
        raise InputError(f"{folder}: cannot be read as a DICOM volume: {error}") from error


def _check_same_scan(series: Image, head: Image, brain: Image, folder: Path) -> None:
    """A map on another patient's series, or in another place on this one, would mislead a surgeon."""
    inside = resample_labels(brain, series.grid)
    correlation = 0.0
    if volume_ml(inside) >= 0.95 * volume_ml(brain):
        correlation = np.corrcoef(series.data[inside.data], resample(head, series.grid).data[inside.data])[0, 1]
    if not correlation >= MIN_CORRELATION:
        raise InputError(
            f"{folder}: this is not the whole series that the post-contrast T1 was converted from, or that image "
            f"was moved since (correlation in the brain {correlation:.2f}, under {MIN_CORRELATION})"
        )


def _segmentation(slices: list[pydicom.Dataset], pixels: hd.Volume, kind: str, number: int) -> hd.seg.Segmentation:
    title = "Predicted recurrence" if kind == "BINARY" else "Recurrence score"
    segment = hd.seg.SegmentDescription(
        segment_number=1,
        segment_label=title,
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Neoplasm,
        algorithm_type="AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            "gliometry recurrence", codes.DCM.ArtificialIntelligence, __version__
        ),
    )
    return hd.seg.Segmentation(
        slices,
        pixels,
        kind,
        [segment],
        series_instance_uid=hd.UID(),
        series_number=number,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer="gliometry",
        manufacturer_model_name="gliometry recurrence",
        software_versions=__version__,
        device_serial_number="none",
        omit_empty_frames=False,  # some stations take only a full stack
        series_description=f"{title}, research use only",
    )
