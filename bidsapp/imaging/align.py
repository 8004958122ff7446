"""Read an exam's sequences and bring them into line. Inference and training both do it here."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from bidsapp.imaging.image import Grid, Image, canonical
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.nifti import Scan, Source, read_scan
from bidsapp.imaging.registration import Alignment, make_moving, make_target, register
from bidsapp.imaging.resample import resample
from bidsapp.imaging.workers import Workers

WHOLE_BRAIN_MM = 110  # a field of view with a shorter side is a slab
READ_AT_ONCE = 2  # more would raise the peak memory on fine scans
REFERENCE_ORDER = ("t1c", "t1", "t2", "flair")


@dataclass(frozen=True)
class Sequences:
    """Each on its own grid, and in the place that its header gives."""

    images: dict[str, Image]
    reference: str
    space_code: int
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def head(self) -> Image:
        return self.images[self.reference]

    def moved(self, to_reference: Mapping[str, np.ndarray]) -> dict[str, Image]:
        """Those that have a transform, in the reference's place."""
        return {name: self.images[name].moved(transform) for name, transform in to_reference.items()}


def reference_sequence(grids: Mapping[str, Grid]) -> str:
    """The post-contrast T1; else the first of T1, T2 and FLAIR, unless another covers more or is much finer."""
    if "t1c" in grids:
        return "t1c"
    names = [name for name in REFERENCE_ORDER if name in grids]
    names = [name for name in names if (grids[name].spacing_mm * grids[name].shape).min() >= WHOLE_BRAIN_MM] or names
    thinnest_mm = min(grids[name].spacing_mm.max() for name in names)
    return next(name for name in names if grids[name].spacing_mm.max() <= 1.5 * thinnest_mm)


def read_sequences(sources: Mapping[str, Source], reference: str, model_mm: float) -> Sequences:
    def read(name: str) -> Scan:
        scan = read_scan(sources[name])
        image = with_zero_background(scan.image)
        # Only the reference is ever needed finer than the model sees, and a 0.5 mm scan takes 350 MB.
        if name != reference and image.grid.spacing_mm.max() < model_mm / 1.5:
            image = resample(image, canonical(image).grid.respaced(model_mm))
        return replace(scan, image=image)

    with ThreadPoolExecutor(READ_AT_ONCE) as pool:
        scans = dict(zip(sources, pool.map(read, sources)))
    images = {name: scan.image for name, scan in scans.items()}
    notes = tuple(note for scan in scans.values() for note in scan.notes)
    warnings = tuple(warning for scan in scans.values() for warning in scan.warnings)
    return Sequences(images, reference, scans[reference].space_code, notes, warnings)


def align_sequences(
    images: Mapping[str, Image], reference: str, brain: Image, workers: Workers
) -> dict[str, Alignment]:
    """Register every other image to the reference, side by side."""
    if len(images) == 1:
        return {}
    target = make_target(images[reference], brain)
    jobs = {
        name: workers.submit(register, target, make_moving(image))
        for name, image in images.items()
        if name != reference
    }
    return {name: job.result() for name, job in jobs.items()}


def usable_transforms(reference: str, alignments: Mapping[str, Alignment]) -> dict[str, np.ndarray]:
    """To the reference, from itself and from each sequence that could be aligned."""
    return {reference: np.eye(4)} | {name: fit.moving_to_fixed for name, fit in alignments.items() if not fit.failed}
