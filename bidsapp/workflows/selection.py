"""The subjects, images and supplied masks that a participant run is asked for."""

from dataclasses import dataclass

from bidsapp.dataset.exams import Filters, read_filters
from bidsapp.dataset.names import check_description, find_subjects
from bidsapp.dataset.supplied import SuppliedMasks
from bidsapp.errors import InputError
from bidsapp.settings import Settings
from bidsapp.workflows.context import wanted_sessions


@dataclass(frozen=True)
class Selection:
    sessions: dict[str, list[str]]  # by subject
    filters: Filters
    supplied: SuppliedMasks


def select(settings: Settings) -> Selection:
    """A mistyped label or folder must not pass for a run that had nothing to do, or nothing supplied."""
    subjects = find_subjects(settings.bids_dir, settings.participant_label)
    if not settings.skip_bids_validation:
        check_description(settings.bids_dir)
    sessions = {subject: names for subject in subjects if (names := wanted_sessions(settings, subject))}
    found = {name.removeprefix("ses-") for names in sessions.values() for name in names}
    absent = [label for label in settings.session_label if label.removeprefix("ses-") not in found]
    if absent and not (found and settings.participant_label):
        raise InputError(f"{settings.bids_dir}: no chosen subject has a session {', '.join(absent)}")

    supplied = SuppliedMasks(settings.derivatives, settings.mask_labels, settings.output_dir)
    supplied.require_sessions(settings.bids_dir, subjects if settings.participant_label else None)
    return Selection(sessions, read_filters(settings.bids_filter_file), supplied)
