"""What the exams of one participant run share."""

from dataclasses import dataclass
from pathlib import Path

from bidsapp.dataset.clinical import NO_SESSION, RowsById
from bidsapp.dataset.exams import Filters, imaged_sessions
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.template_space import Template
from bidsapp.imaging.workers import Workers
from bidsapp.inference.manifest import Model
from bidsapp.inference.runtime import Runtime
from bidsapp.settings import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    filters: Filters
    model_folders: dict[str, Path]  # by task
    models: dict[str, Model]  # brain and tumor
    runtime: Runtime
    workers: Workers
    participants: RowsById
    marks: Marks
    template: Template | None
    options: str  # a hash of those that change a subject's outputs


def wanted_sessions(settings: Settings, subject: str) -> list[str]:
    wanted = {f"ses-{label.removeprefix('ses-')}" for label in settings.session_label}
    return [name or NO_SESSION for name in imaged_sessions(settings.bids_dir, subject) if not wanted or name in wanted]
