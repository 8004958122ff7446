"""One exam's tumor mask -> a DICOM segmentation."""

from pathlib import Path

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from bidsapp.dataset.names import find_sessions, find_subjects
from bidsapp.derivatives.dicom_seg import Segment, Segmentation, find_source_series, write_segmentation
from bidsapp.derivatives.finished import segmented_exam
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.marks import read_marks
from bidsapp.derivatives.masks import read_saved
from bidsapp.errors import InputError
from bidsapp.imaging.nifti import read_image
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, LABEL_COLORS, LABEL_TITLES, LABELS, NECROSIS, NO_SESSION, Origin

SERIES_NUMBER = 9000
# DICOM's list for brain lesions (CID 7168) has no cavity, so that code is SNOMED's general one.
CODES = {
    NECROSIS: codes.cid7168.Necrosis,
    FLAIR: codes.cid7168.Edema,
    ENHANCING: codes.cid7168.EnhancingLesion,
    CAVITY: Code("2483006", "SCT", "Cavity"),
}


def export_tumor(
    bids_root: Path, root: Path, participant: str, session: str | None, series: Path, folder: Path
) -> Path:
    for shared in (bids_root, root):
        if folder.resolve().is_relative_to(shared.resolve()):
            raise InputError(f"{folder}: the file will carry the patient's identity; choose a folder outside {shared}")
    files = _exam_files(bids_root, root, participant, session)
    exam = segmented_exam(bids_root, files, read_marks(root))
    tumor = read_saved(files.mask("tumor"), "tumor")
    source = find_source_series(series, read_image(exam.source("t1c")), exam.mask("brain"))
    # An empty segment would say that there is none of a tissue that the mask cannot show.
    titles = LABEL_TITLES | {
        LABELS[name]: f"{LABEL_TITLES[LABELS[name]]} (not assessed)" for name in LABELS if name in exam.record.unknown
    }
    segments = [Segment(titles[label], code, LABEL_COLORS[label]) for label, code in sorted(CODES.items())]
    automatic = tumor.origin == Origin.MODEL
    algorithm = "gliometry" if automatic else f"gliometry, {tumor.origin} mask"
    segmentation = Segmentation("Tumor", SERIES_NUMBER, tumor.image, segments, algorithm, automatic)
    path = folder / files.mask("tumor").name.replace(".nii.gz", ".dcm")
    write_segmentation(path, source, segmentation)
    return path


def _exam_files(bids_root: Path, root: Path, participant: str, session: str | None) -> ExamFiles:
    (subject,) = find_subjects(bids_root, [participant])
    sessions = find_sessions(bids_root, subject)
    if session is None and len(sessions) == 1:
        return ExamFiles(root, subject, sessions[0])
    if (name := f"ses-{(session or '').removeprefix('ses-')}") not in sessions:
        choice = (
            "leave out --session-label"
            if sessions == [NO_SESSION]
            else f"give --session-label, one of {', '.join(sessions)}"
        )
        raise InputError(f"{bids_root / subject}: {choice}")
    return ExamFiles(root, subject, name)
