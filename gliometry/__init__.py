"""Segment and measure glioma MRI, and assess response. For research only.

These functions run the same code as the `gliometry` commands. They write no file and print nothing; bad input raises
`InputError`.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

import pandas as pd
from nibabel.spatialimages import SpatialImage

from bidsapp import __version__
from bidsapp.errors import InputError
from bidsapp.settings import CohortOptions, Criteria
from bidsapp.workflows.library import (
    Exam,
    Measurement,
    Response,
    measure_mask,
    respond_to_visits,
    segment_images,
    simulate_exam,
)

__all__ = [
    "Exam",
    "InputError",
    "Measurement",
    "Response",
    "__version__",
    "measure",
    "respond",
    "segment",
    "simulate_exam",
]

ImageLike = str | PathLike[str] | SpatialImage


def segment(
    *,
    t1c: ImageLike | None = None,
    t1: ImageLike | None = None,
    t2: ImageLike | None = None,
    flair: ImageLike | None = None,
    timepoint: Literal["preop", "postop", "followup"] | None = None,
    models: Sequence[str | PathLike[str]] = (),
    device: Literal["auto", "cpu", "cuda"] = "auto",
    nprocs: int | None = None,
) -> Exam:
    """Strip the skull and segment the tumor of one exam. Each image is a path or a nibabel image.

    Give the `timepoint`, or a cavity may be taken for necrosis. `models` are as for `--models`.

    >>> import gliometry
    >>> head = gliometry.simulate_exam()
    >>> exam = gliometry.segment(t1c=head["t1c"], flair=head["flair"], timepoint="preop")
    >>> exam.tumor.shape == head["t1c"].shape
    True
    >>> 10 < gliometry.measure(exam.tumor).volumes["enhancing_ml"] < 20
    True
    """
    images = {"t1c": t1c, "t1": t1, "t2": t2, "flair": flair}
    return segment_images(images, timepoint, [Path(folder) for folder in models], device, nprocs)


def measure(tumor: ImageLike, *, labels: str | Mapping[int, str] | None = None) -> Measurement:
    """The volumes and the enhancing lesions of a tumor mask. What the mask cannot show is None, not 0.

    `labels` says what its numbers mean, as `--mask-labels` does: a name such as `"brats2021"`, or such as
    `{1: "enhancing", 2: "flair"}`. A mask that gliometry drew, or that has a label 3, needs none.

    >>> import gliometry, nibabel, numpy
    >>> voxels = numpy.zeros((40, 40, 40), numpy.uint8)
    >>> voxels[10:30, 10:30, 10:20] = 2
    >>> found = gliometry.measure(nibabel.Nifti1Image(voxels, numpy.eye(4)), labels="hd-glio")
    >>> found.volumes["enhancing_ml"], found.volumes["necrosis_ml"]
    (4.0, None)
    >>> found.lesions["measurable"].tolist()
    [True]
    """
    return measure_mask(tumor, labels)


def respond(
    visits: str | PathLike[str] | pd.DataFrame,
    *,
    rano: Literal["2.0", "2010"] = "2.0",
    confirmation_days: float = Criteria.confirmation_days,
    landmark_days: float = CohortOptions.landmark_days,
    columns: Mapping[str, str] | None = None,
) -> Response:
    """RANO, BT-RADS, extent of resection and endpoints from a row for each visit, as `gliometry respond` gives them.

    `columns` is as for `--column`: `{"idh": "IDH status"}`.

    >>> import gliometry, pandas
    >>> visits = pandas.DataFrame(
    ...     {"participant_id": "a", "session_id": [1, 2, 3], "day": [0, 90, 180], "enhancing_ml": [10, 3, 9]}
    ... )
    >>> result = gliometry.respond(visits)
    >>> result.visits["rano_volume"].tolist()
    ['baseline', 'PR', 'PD']
    >>> result.patients["volume_pfs_days"].tolist()
    [180.0]
    """
    return respond_to_visits(visits, rano, confirmation_days, landmark_days, columns or {})
