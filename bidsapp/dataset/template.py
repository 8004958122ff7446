"""The template, and its atlas of lobes."""

from dataclasses import dataclass
from pathlib import Path

from bidsapp.errors import InputError
from bidsapp.imaging.image import Grid
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.registration import Target, make_target
from bidsapp.measure.location import Atlas, make_atlas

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
