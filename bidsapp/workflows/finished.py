"""Whether a subject needs a job, judged from times and records alone: a login node must not hash a cohort."""

from bidsapp import __version__
from bidsapp.dataset.exams import read_filters
from bidsapp.derivatives.columns import SUBJECT_TABLES
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.records import read_subject_record, usable_record
from bidsapp.files import fingerprint, sha256
from bidsapp.inference.manifest import MANIFEST, find_model_folders
from bidsapp.settings import Settings
from bidsapp.workflows.context import wanted_sessions


def options_key(settings: Settings) -> str:
    """A hash of the options that change a subject's outputs."""
    models = {task: sha256(folder / MANIFEST) for task, folder in find_model_folders(settings.models).items()}
    folders = [[path.resolve().name for path in paths] for paths in (settings.derivatives, settings.parameter_maps)]
    filters = read_filters(settings.bids_filter_file)
    return fingerprint(
        __version__, models, folders, filters, settings.criteria, settings.output_spaces, settings.hotspots
    )


def has_outputs(files: SubjectFiles) -> bool:
    return all(path.exists() for path in (files.report, *map(files.table, SUBJECT_TABLES)))


def is_finished(files: SubjectFiles, settings: Settings, options: str) -> bool:
    state = read_subject_record(files)
    if state.get("options") != options or state.get("failures") or not has_outputs(files):
        return False
    watched = [*settings.bids_dir.glob("participants.*")]
    for root in (settings.bids_dir, *settings.derivatives, *settings.parameter_maps):
        watched += (root / files.subject).rglob("*")
    for name in wanted_sessions(settings, files.subject):
        if (record := usable_record(files.exam(name))) is None or record.error:
            return False
        watched += map(files.exam(name).mask, record.origins)
    checked = files.record.stat().st_mtime_ns
    return all(path.exists() and path.stat().st_mtime_ns <= checked for path in watched)
