"""One exam's images and masks, as the viewer gets them: cut to the head, and never interpolated."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bidsapp.dataset.masks import placed
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.records import ExamRecord, read_record
from bidsapp.errors import InputError
from bidsapp.imaging.image import Box, Grid, Image, bounding_box, canonical, cropped
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.nifti import read_grid, read_image
from bidsapp.imaging.resample import covering_box, resample_labels
from bidsapp.imaging.transforms import from_itk_text
from bidsapp.review.study import Unknown

MARGIN_MM = 20  # around the masks, in which one can be widened
HEADROOM = 1.3  # over what is shown as white, so that the brightest tumor still has shades for the brush's limit


@dataclass(frozen=True)
class OpenExam:
    bids_root: Path
    files: ExamFiles
    record: ExamRecord

    @cached_property
    def grid(self) -> Grid:
        """The masks' own."""
        source = self._source(self.record.reference)
        return read_grid(source if source else self.files.mask("brain"))

    @property
    def sequences(self) -> list[str]:
        """If the scans are gone, the preview stands in for the reference."""
        return [name for name in self.record.to_reference if name == self.record.reference or self._source(name)]

    def mask(self, kind: str, path: Path | None = None) -> Image:
        """The saved one, or an earlier version of it, on the whole of its grid."""
        if kind not in self.record.origins:
            raise Unknown(f"{self.files.title} has no such mask.")
        path = path or self.files.mask(kind)
        blank = Image(np.broadcast_to(np.uint8(0), self.grid.shape), self.grid.affine)
        return placed(read_saved(path, kind), path, blank).image

    def shown_mask(self, kind: str, path: Path | None = None) -> Image:
        return cropped(canonical(self.mask(kind, path)))

    def view(self) -> tuple[Grid, Box]:
        """The part of the grid that the viewer shows, in RAS order, and where it lies in the whole."""
        masks = [canonical(self.mask(kind)) for kind in self.record.origins]
        grid = masks[0].grid
        boxes = [
            bounding_box(one.data, np.ceil(MARGIN_MM / grid.spacing_mm).astype(int)) for one in masks if one.data.any()
        ]
        box = tuple(slice(min(one.start for one in sides), max(one.stop for one in sides)) for sides in zip(*boxes))
        return grid.crop(box), box

    def image(self, name: str) -> tuple[Image, float]:
        """A sequence in 8 bits, on its own voxels and in the reference's place; and the value to show as white."""
        if name not in self.sequences:
            raise Unknown(f"{self.files.title} has no such sequence.")
        preview = read_image(self.files.preview)
        if (source := self._source(name)) is None:
            return preview, 255
        whole = with_zero_background(read_image(source)).moved(np.array(self.record.to_reference[name]))
        extra = np.ceil(MARGIN_MM / preview.grid.spacing_mm).astype(int)
        around = preview.grid.crop(tuple(slice(-more, side + more) for more, side in zip(extra, preview.grid.shape)))
        image = whole.crop(covering_box(whole.grid, around))
        coarse = preview.grid.respaced(4)
        values = resample_labels(image, coarse).data[resample_labels(preview, coarse).data > 0]
        values = values[values > 0] if (values > 0).any() else np.ones(1)
        top = HEADROOM * max(np.percentile(values, 99.7), 1.8 * np.median(values))
        return image.with_data((image.data * np.float32(255 / top)).clip(0, 255).astype(np.uint8)), 255 / HEADROOM

    def _source(self, name: str) -> Path | None:
        relative = Path(self.record.sources[name])
        if relative.is_absolute() or ".." in relative.parts:
            raise InputError(f"{self.files.record.name} names an image outside the data set")
        return path if (path := self.bids_root / relative).exists() else None


def open_exam(bids_root: Path, files: ExamFiles) -> OpenExam:
    if (record := read_record(files)) is None:
        raise Unknown(f"{files.title} has not been through the participant level.")
    if record.error:
        raise InputError(f"{files.title} failed: {record.error}")
    return OpenExam(bids_root, files, record)


def to_first_session(files: ExamFiles, sessions: list[str]) -> np.ndarray:
    """Each session but the first has a transform to it."""
    for other in sessions:
        if other != files.session_id and (path := files.transform(files.session_id, other)).exists():
            return from_itk_text(path.read_text())
    return np.eye(4)
