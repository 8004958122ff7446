"""A recurrence map as DICOM segmentations of the series that the post-contrast T1 came from."""

from pathlib import Path

from pydicom.sr.codedict import codes

from bidsapp.derivatives.dicom_seg import Segment, Segmentation, find_source_series, write_segmentation
from bidsapp.derivatives.finished import segmented_exam
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.marks import read_marks
from bidsapp.errors import InputError
from bidsapp.imaging.nifti import read_image
from bidsapp.studies.files import StudyFiles, read_result

COLOR = "#d55e00"


def export(bids_root: Path, exam_files: ExamFiles, series_folder: Path, folder: Path) -> list[Path]:
    exam = segmented_exam(bids_root, exam_files, read_marks(exam_files.root))
    files = StudyFiles(exam_files, "recurrence")
    if not read_result(files, exam.record) or not files.probability.exists():
        raise InputError(f"{files.probability}: no current map; run the participant level with a recurrence model")
    source = find_source_series(series_folder, read_image(exam.source("t1c")), exam.mask("brain"))

    written = []
    for path, title, number in (
        (files.mask(), "Predicted recurrence", 9001),
        (files.probability, "Recurrence score", 9002),
    ):
        segments = [Segment(title, codes.SCT.Neoplasm, COLOR)]
        scores = path == files.probability
        segmentation = Segmentation(title, number, read_image(path), segments, "gliometry recurrence", scores=scores)
        written.append(folder / path.name.replace(".nii.gz", ".dcm"))
        write_segmentation(written[-1], source, segmentation)
    return written
