"""What the subjects of one run share."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache

from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.names import imaged_sessions
from bidsapp.dataset.template import Template, load_template
from bidsapp.derivatives.marks import Marks, merge_marks
from bidsapp.errors import shareable
from bidsapp.imaging.workers import Workers
from bidsapp.settings import Settings
from bidsapp.workflows.networks import Networks


@dataclass(frozen=True)
class Context:
    settings: Settings
    clinical: ClinicalTables
    marks: Marks
    networks: Networks
    workers: Workers
    template: Callable[[str], Template]  # by name, loaded once

    def shareable(self, message: str) -> str:
        """As tables and pages may show it."""
        settings = self.settings
        others = (*settings.derivatives, *settings.parameter_maps, *self.networks.folders.values())
        folders = {path.resolve().name: path for path in others}
        return shareable(message, folders | {"BIDS_DIR": settings.bids_dir, "OUT": settings.output_dir})


@contextmanager
def open_context(settings: Settings) -> Iterator[Context]:
    clinical = ClinicalTables(settings.bids_dir, settings.column)
    networks = Networks(settings.models, settings.device, settings.nprocs)
    if settings.work_dir:
        settings.work_dir.mkdir(parents=True, exist_ok=True)
    with closing(Workers(settings.nprocs, settings.work_dir)) as workers:
        yield Context(settings, clinical, merge_marks(settings.output_dir), networks, workers, cache(load_template))


def wanted_sessions(settings: Settings, subject: str) -> list[str]:
    wanted = {f"ses-{label.removeprefix('ses-')}" for label in settings.session_label}
    return [name for name in imaged_sessions(settings.bids_dir, subject) if not wanted or name in wanted]
