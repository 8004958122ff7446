"""A look at the images, where the headers leave a sequence open."""

from collections.abc import Callable, Sequence

import numpy as np

from bidsapp.errors import InputError
from bidsapp.imaging.image import Image, canonical, cropped
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample
from bidsapp.ingest.convert import as_nifti
from bidsapp.ingest.records import Kind, Series, Verdict
from bidsapp.measure.quality import sequence_measures

# Of 64 BraTS exams, no post-contrast T1 had vessels under the first ratio, and no plain T1 over the second.
PLAIN_BELOW, CONTRAST_ABOVE = 1.4, 2.1
CLEAR_GAIN = 1.3  # between an exam's only two T1 series
FLAIR_BELOW, T2_ABOVE = 0.85, 1.5  # fluid against the brain's median
MIN_HEAD_MM = 90

FindBrain = Callable[[Image], Image]


def by_appearance(study: Sequence[Series], verdicts: Sequence[Verdict], find_brain: FindBrain) -> list[Verdict]:
    """The verdicts, with those that have candidates settled where the image is clear."""
    settled = list(verdicts)
    t1s = [index for index, one in enumerate(verdicts) if {one.kind, *one.candidates} & {Kind.T1, Kind.T1C}]
    open_t1s = [index for index in t1s if verdicts[index].candidates]
    measured = t1s if open_t1s and len(t1s) == 2 else open_t1s
    vessels = {index: _measure("vessel_contrast", {"t1c": study[index]}, find_brain) for index in measured}
    no_contrast_seen = not any(one.kind is Kind.T1C for one in verdicts)
    for index in open_t1s:
        if (ratio := vessels[index]) is None:
            continue
        partner = next((vessels[other] for other in t1s if other != index), None) if len(t1s) == 2 else None
        kind = _contrast(ratio, partner)
        if kind is None:
            kind = Kind.UNSURE if no_contrast_seen else verdicts[index].kind
        settled[index] = Verdict(
            kind, f"{verdicts[index].reason}; its vessels are {ratio:.2f} times as bright as tissue"
        )
    for index, verdict in enumerate(verdicts):
        if Kind.FLAIR in verdict.candidates and t1s:
            fluid = _measure("t2_fluid", {"t1": study[t1s[0]], "t2": study[index]}, find_brain)
            if fluid is not None and not FLAIR_BELOW < fluid < T2_ABOVE:
                kind = Kind.T2 if fluid >= T2_ABOVE else Kind.FLAIR
                settled[index] = Verdict(kind, f"{verdict.reason}; its fluid is {fluid:.2f} times as bright as tissue")
    return settled


def _contrast(ratio: float, partner: float | None) -> Kind | None:
    if ratio < PLAIN_BELOW:
        return Kind.T1
    if ratio > CONTRAST_ABOVE:
        return Kind.T1C
    if partner is not None and max(ratio / partner, partner / ratio) >= CLEAR_GAIN:
        return Kind.T1C if ratio > partner else Kind.T1
    return None


def _measure(name: str, series: dict[str, Series], find_brain: FindBrain) -> float | None:
    """One of QC's measures, within the first series' brain. None if it cannot be read, or shows no brain."""
    try:
        images = {role: _read(one, Kind(role)) for role, one in series.items()}
        head = next(iter(images.values()))
        if (head.grid.spacing_mm * head.grid.shape).min() < MIN_HEAD_MM:
            return None
        brain = find_brain(head)
    except InputError:
        return None
    grid = cropped(canonical(brain)).grid.respaced(1)
    inside = resample(brain, grid).data > 0.5
    arrays = {role: resample(image, grid).data for role, image in images.items()}
    return sequence_measures(arrays, inside, np.zeros_like(inside), grid.spacing_mm).get(name)


def _read(series: Series, kind: Kind) -> Image:
    with as_nifti(series, kind) as (path, _):
        return with_zero_background(read_image(path))
