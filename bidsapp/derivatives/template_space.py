"""Masks in template space."""

import numpy as np

from bidsapp.dataset.template import Template
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.records import ExamRecord
from bidsapp.derivatives.sidecars import own_uri, write_sidecar, write_transforms
from bidsapp.files import write_file
from bidsapp.imaging.image import cropped
from bidsapp.imaging.nifti import encode_image
from bidsapp.imaging.resample import resample_labels

MNI_SPACE_CODE = 4


def write_in_template(files: ExamFiles, record: ExamRecord, template: Template, to_template: np.ndarray) -> None:
    write_transforms(files, record.reference, template.name, to_template)
    for kind in record.origins:
        native = cropped(read_saved(files.mask(kind), kind).image).moved(to_template)
        path, sources = files.mask(kind, template.name), [own_uri(files, files.mask(kind))]
        write_file(path, encode_image(resample_labels(native, template.grid), space_code=MNI_SPACE_CODE))
        write_sidecar(path, f"The {kind} mask after affine registration. Do not measure it.", sources)
