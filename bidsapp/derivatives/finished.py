"""An exam that the participant level has finished, as later commands take it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.records import ExamRecord, read_record
from bidsapp.derivatives.staleness import masks_are_current, recorded_inputs, same_images
from bidsapp.errors import InputError
from bidsapp.imaging.image import Image
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.nifti import read_image


@dataclass(frozen=True)
class SegmentedExam:
    bids_root: Path
    files: ExamFiles
    record: ExamRecord

    def mask(self, kind: str) -> Image:
        return read_saved(self.files.mask(kind), kind).image

    def source(self, sequence: str) -> Path:
        return self.bids_root / self.record.sources[sequence]

    @property
    def flair_trusted(self) -> bool:
        return "flair" not in self.record.unknown


def segmented_exam(bids_root: Path, files: ExamFiles, marks: Marks) -> SegmentedExam:
    """One with a post-contrast T1 and a tumor mask, which is neither rejected nor stale."""
    name, record = files.session_id, read_record(files)
    if record is None:
        raise InputError(f"{name} has not been through the participant level")
    if cause := record.error or marks.rejections(files.subject, [name]).get(name):
        raise InputError(f"{name}: {cause}")
    if not record.has_t1c_and_tumor:
        raise InputError(f"{name} has no post-contrast T1")
    if not masks_are_current(files, record):
        raise InputError(f"a mask of {name} has changed; run the participant level again")
    if not same_images(record, recorded_inputs(record, bids_root, record.phase)):
        raise InputError(f"an image of {name} has changed; run the participant level again")
    return SegmentedExam(bids_root, files, record)


def read_aligned(bids_root: Path, record: ExamRecord) -> dict[str, Image]:
    """A finished exam's sequences, each on its own grid but in the reference's place."""
    return {
        name: with_zero_background(read_image(bids_root / record.sources[name])).moved(np.array(transform))
        for name, transform in record.to_reference.items()
    }
