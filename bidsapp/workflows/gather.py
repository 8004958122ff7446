"""Collect one subject's participant outputs for the group level."""

import logging
from contextlib import closing
from dataclasses import dataclass

from bidsapp.cohort.cases import Case
from bidsapp.dataset.clinical import RowsById, read_patient
from bidsapp.derivatives.layout import SubjectFiles, exclusive
from bidsapp.derivatives.marks import Marks, mark_of, rejections
from bidsapp.derivatives.measures import Rows, read_measures, with_measures
from bidsapp.derivatives.records import mask_hashes, read_subject_record, usable_record, write_subject_record
from bidsapp.derivatives.template_space import load_template
from bidsapp.errors import InputError
from bidsapp.files import fingerprint
from bidsapp.imaging.workers import Workers
from bidsapp.response.assess import assess
from bidsapp.response.records import Patient
from bidsapp.response.surgery import surgical_phases
from bidsapp.settings import Settings
from bidsapp.workflows.subject import measure_subject

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gathered:
    case: Case
    tables: dict[str, Rows]  # burden, lesions, response, qc and excluded, without participant_id


def gather_subject(files: SubjectFiles, participants: RowsById, marks: Marks, settings: Settings) -> Gathered:
    """Days, targets and calls are worked out afresh, from today's clinical tables and review marks."""
    state = read_subject_record(files)
    if "error" in state:
        raise InputError(f"the participant level failed: {state['error']}")
    burden = read_measures(files.table("burden"))
    patient = read_patient(settings.bids_dir, files.subject, participants, tuple(row["session_id"] for row in burden))
    if any(_edited(files, row) for row in burden):
        _measure_again(files, patient, state.get("output_spaces", []), marks, settings)
        burden = read_measures(files.table("burden"))
    lesions = read_measures(files.table("lesions")) if files.table("lesions").exists() else []
    quality = read_measures(files.table("qc")) if files.table("qc").exists() else []

    measured = {row["session_id"]: row for row in burden}
    rejected = rejections(marks, files.subject, list(measured))
    patient = with_measures(patient, burden, lesions, rejected)
    phases = surgical_phases(patient)
    rows, kept, excluded = assess(patient, settings.criteria), [], []
    for visit, row in zip(patient.visits, rows):
        name = visit.session_id
        row |= {"reader_rano": visit.reader_rano, "reader_btrads": visit.reader_btrads}
        if name in measured:
            values = {"status": "rejected", "reason": rejected[name]} if name in rejected else measured[name]
            kept.append(values | {"session_id": name, "day": visit.day, "day_zero": patient.day_zero})
            if values.get("mask_origin") == "model" and values.get("phase") != phases[name]:
                stale = (
                    "its place relative to surgery has changed since the mask was drawn: "
                    "run the participant level again"
                )
                row["flags"] = "; ".join(filter(None, [row["flags"], stale]))
        if visit.enhancing_ml is None:
            excluded.append({"session_id": name, "analysis": "all", "reason": visit.absence})
        elif visit.unordered:
            excluded.append({"session_id": name, "analysis": "response", "reason": row["rano_volume_reason"]})
    tables: dict[str, Rows] = {
        "burden": kept,
        "lesions": [row for row in lesions if row["session_id"] not in rejected],
        "response": [row for row in rows if row["session_id"] in measured],
        "qc": [
            row | dict(zip(("review", "review_note"), mark_of(marks, files.subject, row["session_id"])))
            for row in quality
        ],
        "excluded": excluded,
    }
    return Gathered(Case(patient, rows), tables)


def _edited(files: SubjectFiles, row: dict) -> bool:
    """Tables that were copied without their masks stand as they are."""
    hashes = mask_hashes(files.exam(row["session_id"])) if row.get("masks_sha256") else {}
    return bool(hashes) and fingerprint(hashes) != row["masks_sha256"]


def _measure_again(files: SubjectFiles, patient: Patient, spaces: list[str], marks: Marks, settings: Settings) -> None:
    logger.info(
        "%s: a mask was edited, so it is measured again; the participant level redraws its report", files.subject
    )
    names = [visit.session_id for visit in patient.visits]
    records = {name: record for name in names if (record := usable_record(files.exam(name)))}
    template = load_template(*spaces) if spaces else None
    with exclusive(files.root, files.subject), closing(Workers(settings.nprocs)) as workers:
        # Without its key the subject counts as unfinished, even if the edit is later undone.
        write_subject_record(files, output_spaces=spaces)
        measure_subject(
            files, patient, records, settings.criteria, workers, template, rejections(marks, files.subject, names)
        )
