"""Bring a subject's sessions into one space, and into the template's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bidsapp import __version__
from bidsapp.dataset.template import Template
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.records import ExamRecord
from bidsapp.derivatives.sidecars import remove_session_transforms, write_transforms
from bidsapp.derivatives.template_space import write_in_template
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, sha256
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.registration import Alignment, Target, make_moving, make_target, register
from bidsapp.imaging.workers import Workers

Remembered = dict[str, dict[str, Any]]  # alignments as a subject's record keeps them, by a hash of the two images


@dataclass(frozen=True)
class Placement:
    previews: dict[str, Image]  # of the sessions that did not fail, in order of time
    first: str | None  # the session that the others are aligned with
    to_first: dict[str, Alignment]
    template: Template | None
    to_template: dict[str, np.ndarray]
    remembered: Remembered


def place_sessions(
    files: SubjectFiles,
    records: Mapping[str, ExamRecord],
    rejected: Collection[str],
    template: Template | None,
    earlier: Remembered,
    workers: Workers,
) -> Placement:
    """`records` are in order of time. The transforms and the masks in template space are written."""
    previews = {name: read_image(files.exam(name).preview) for name, record in records.items() if not record.error}
    hashes = {name: sha256(files.exam(name).preview) for name in previews}
    # A rejected scan may be the one that nothing can be aligned with.
    first = min(previews, key=lambda name: name in rejected, default=None)
    remembered: Remembered = {}

    def align(names: Sequence[str], target: Target, target_key: str, *, affine: bool) -> dict[str, Alignment]:
        keys = {name: fingerprint(__version__, target_key, hashes[name]) for name in names}
        new = [name for name in names if keys[name] not in earlier]
        jobs = {name: workers.submit(register, target, make_moving(previews[name]), affine=affine) for name in new}
        found = {name: jobs[name].result() if name in jobs else _recalled(earlier[keys[name]]) for name in names}
        remembered.update(
            {keys[name]: vars(fit) | {"moving_to_fixed": fit.moving_to_fixed.tolist()} for name, fit in found.items()}
        )
        return found

    to_first = {first: Alignment(np.eye(4), 0, 1)} if first else {}
    if first and (later := [name for name in previews if name != first]):
        target = make_target(previews[first], previews[first].with_data(previews[first].data > 0))
        to_first |= align(later, target, hashes[first], affine=False)
    for name in previews:
        remove_session_transforms(files.exam(name), None if name == first else first)
        if first and name != first:
            write_transforms(files.exam(name), name, first, to_first[name].moving_to_fixed)

    to_template = {}
    if template:
        for name, fit in align(list(previews), template.target, template.name, affine=True).items():
            if fit.failed:
                raise InputError(f"{files.exam(name).preview}: could not be aligned with {template.name}")
            to_template[name] = fit.moving_to_fixed
            write_in_template(files.exam(name), records[name], template, fit.moving_to_fixed)
    return Placement(previews, first, to_first, template, to_template, remembered)


def _recalled(stored: Mapping[str, Any]) -> Alignment:
    return Alignment(np.array(stored["moving_to_fixed"]), stored["motion_mm"], stored["sharpness"])
