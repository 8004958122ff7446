"""Images as DICOM series, the way a hospital would export them."""

import numpy as np
import pydicom
from nibabel.affines import apply_affine
from pydicom.uid import generate_uid

from bidsapp.imaging.image import Image

PROTOCOLS = {
    "t1": {"SeriesDescription": "Ax T1 SE", "RepetitionTime": 550, "EchoTime": 10, "SeriesNumber": 2},
    "t2": {"SeriesDescription": "Ax T2 FSE", "RepetitionTime": 4500, "EchoTime": 95, "SeriesNumber": 3},
    "flair": {
        "SeriesDescription": "Ax T2 FLAIR",
        "RepetitionTime": 9000,
        "EchoTime": 120,
        "InversionTime": 2400,
        "SeriesNumber": 4,
    },
    "t1c": {"SeriesDescription": "Ax T1 SE +C", "RepetitionTime": 550, "EchoTime": 10, "SeriesNumber": 9},
}


def small_image(seed=0, slices=12):
    """Noise, so that no two series are alike."""
    data = np.random.default_rng(seed).integers(1, 1000, (8, 10, slices)).astype(np.float32)
    return Image(data, np.diag([2.0, 3, 5, 1]))


def study_tags(patient, date, **tags):
    study = generate_uid(entropy_srcs=[patient, date, str(tags)])
    return {
        "PatientID": patient,
        "PatientName": f"Simulated{patient}^Patient",
        "PatientBirthDate": "19570412",
        "AccessionNumber": "ACC7731905",
        "InstitutionName": "Simulated Infirmary",
        "ImageComments": f"Simulated{patient}",
        "StudyDate": date,
        "StudyTime": "101500",
        "StudyInstanceUID": study,
        "FrameOfReferenceUID": generate_uid(entropy_srcs=[study]),
    } | tags


def write_series(folder, image, tags, *, axis=2, suffix=".dcm"):
    """Slices across `axis`, in files whose names say nothing of their order. Returns the paths, in slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    series = tags.get("SeriesInstanceUID") or generate_uid(entropy_srcs=[str(tags)])
    lps = np.diag([-1, -1, 1, 1]) @ image.affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    across, down = (other for other in range(3) if other != axis)
    orientation = [*lps[:3, across] / spacing[across], *lps[:3, down] / spacing[down]]
    paths = []
    for index in range(image.data.shape[axis]):
        one = pydicom.Dataset()
        one.SOPInstanceUID = generate_uid(entropy_srcs=[series, str(index), str(tags)])
        one.update({"Modality": "MR", "SOPClassUID": pydicom.uid.MRImageStorage, "Manufacturer": "Simulated"})
        one.update({"ImageType": ["ORIGINAL", "PRIMARY", "M"], "ScanningSequence": "SE", "MRAcquisitionType": "2D"})
        one.update({"SeriesInstanceUID": series, "InstanceNumber": index + 1})
        one.SliceThickness = round(spacing[axis], 6)
        one.PixelSpacing = spacing[[down, across]].round(6).tolist()
        one.ImageOrientationPatient = np.round(orientation, 8).tolist()
        one.ImagePositionPatient = apply_affine(lps, np.eye(3)[axis] * index).round(6).tolist()
        one.update(tags)
        pixels = np.ascontiguousarray(image.data.take(index, axis).T.round(), np.uint16)
        one.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        paths.append(folder / f"IM{one.SOPInstanceUID[-12:]}{suffix}")
        one.save_as(paths[-1], enforce_file_format=True)
    return paths


def write_study(folder, patient, date, sequences=tuple(PROTOCOLS), **tags):
    """Small series, each in a folder of its own."""
    for name in sequences:
        image = small_image([int(date), PROTOCOLS[name]["SeriesNumber"]])
        write_series(folder / name, image, study_tags(patient, date, **tags) | PROTOCOLS[name])


def read_segmentation(path, grid):
    """A DICOM segmentation's values on a grid, times their segment's number, by the standard's geometry alone."""
    seg = pydicom.dcmread(path)
    shared, frames = seg.SharedFunctionalGroupsSequence[0], seg.PerFrameFunctionalGroupsSequence
    across, down = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    down_mm, across_mm = shared.PixelMeasuresSequence[0].PixelSpacing
    corners = np.array([one.PlanePositionSequence[0].ImagePositionPatient for one in frames], float)
    segments = [one.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence for one in frames]
    numbers = np.array([segment[0].ReferencedSegmentNumber for segment in segments])
    frame, row, column = np.nonzero(seg.pixel_array)
    lps = corners[frame] + np.outer(row, down * down_mm) + np.outer(column, across * across_mm)
    voxels = apply_affine(np.linalg.inv(grid.affine), lps * [-1, -1, 1]).round().astype(int)
    values = np.zeros(grid.shape)
    values[tuple(voxels.T)] = seg.pixel_array[frame, row, column] * numbers[frame]
    return values
