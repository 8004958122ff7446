"""Masks in template space, and the side and lobe of each lesion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.records import ExamRecord, own_uri, write_sidecar, write_transforms
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Grid, Image, cropped
from bidsapp.imaging.nifti import encode_image, read_image
from bidsapp.imaging.registration import Target, make_moving, make_target, register
from bidsapp.imaging.resample import resample_labels
from bidsapp.imaging.workers import Workers
from bidsapp.measure.location import Atlas, locate, make_atlas

MNI_SPACE_CODE = 4
QUERIES: dict[str, dict[str, str | None]] = {
    "image": {"desc": None, "suffix": "T1w"},
    "brain": {"desc": "brain", "suffix": "mask"},
    "cortex": {"atlas": "HOCPA", "desc": "th25", "suffix": "dseg"},
}


@dataclass(frozen=True)
class Template:
    name: str
    grid: Grid
    target: Target
    atlas: Atlas


def fetch_template(name: str) -> dict[str, Path]:
    """TemplateFlow downloads what its home folder lacks; nothing else in a run uses the network."""
    try:
        from templateflow import api

        return {
            key: Path(api.get(name, resolution=1, extension=".nii.gz", raise_empty=True, **query))
            for key, query in QUERIES.items()
        }
    except Exception as error:  # TemplateFlow raises bare Exception, among others
        raise InputError(
            f"template {name} is not in TEMPLATEFLOW_HOME and could not be fetched ({error}); "
            "run once where there is a network, with TEMPLATEFLOW_HOME set to a folder that this machine can read"
        ) from error


def load_template(name: str) -> Template:
    image, brain, cortex = map(read_image, fetch_template(name).values())
    brain = brain.with_data(brain.data > 0.5)
    return Template(name, image.grid, make_target(image.with_data(image.data * brain.data), brain), make_atlas(cortex))


def write_in_template(
    files: SubjectFiles,
    previews: Mapping[str, Image],
    records: Mapping[str, ExamRecord],
    template: Template,
    workers: Workers,
) -> Mapping[str, Callable[[np.ndarray], dict[str, str]]]:
    """Write each session's masks in the template's space. Returns, for each, a function that locates its points."""
    jobs = {
        name: workers.submit(register, template.target, make_moving(image), affine=True)
        for name, image in previews.items()
    }
    locators = {}
    for name, job in jobs.items():
        exam, record, fit = files.exam(name), records[name], job.result()
        if fit.failed:
            raise InputError(f"{exam.preview}: could not be aligned with {template.name}")
        write_transforms(exam, record.reference, template.name, fit.moving_to_fixed)
        for kind in record.origins:
            native = cropped(read_saved(exam.mask(kind), kind).image).moved(fit.moving_to_fixed)
            path, sources = exam.mask(kind, template.name), [own_uri(exam, exam.mask(kind))]
            write_file(path, encode_image(resample_labels(native, template.grid), space_code=MNI_SPACE_CODE))
            write_sidecar(path, f"The {kind} mask after affine registration. Do not measure it.", sources)
        locators[name] = partial(locate, to_template=fit.moving_to_fixed, atlas=template.atlas)
    return locators
