"""For each patient of a finished run, the early post-operative exam and the exam that shows the recurrence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.names import find_subjects, label_key
from bidsapp.derivatives.finished import SegmentedExam, segmented_exam
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.marks import Marks, read_marks
from bidsapp.derivatives.measures import read_measurements, with_scans
from bidsapp.errors import InputError, shareable
from bidsapp.response.assess import assess
from bidsapp.response.records import Patient, Rano, Visit
from bidsapp.response.rows import ResponseRow
from bidsapp.response.surgeries import find_surgeries
from bidsapp.settings import Criteria, RanoVersion
from bidsapp.tables.cells import Row
from bidsapp.tables.records import read_records

COLUMN = "recurrence_session"


@dataclass(frozen=True)
class Pair:
    postop: SegmentedExam
    recurrence: SegmentedExam
    chosen_by: str
    facts: Row | None  # the patient's row of participants.tsv

    @property
    def subject(self) -> str:
        return self.postop.files.subject


def find_pairs(
    bids_root: Path, root: Path, labels: list[str], column_options: Sequence[str] = ()
) -> tuple[list[Pair], dict[str, str]]:
    """The pairs, and for each other subject the reason why it has none."""
    subjects, marks = find_subjects(bids_root, labels), read_marks(root)
    clinical = ClinicalTables(bids_root, column_options)
    find_subjects(root)
    pairs, excluded = [], {}
    for subject in subjects:
        files, facts = SubjectFiles(root, subject), clinical.facts(subject)
        try:
            patient = clinical.patient(subject)
            postop, *later = _after_surgery(patient)
            first = segmented_exam(bids_root, files.exam(postop.session_id), marks)
            session_id, chosen_by = _recurrence_session(files, patient, later, facts, marks)
            pairs.append(Pair(first, segmented_exam(bids_root, files.exam(session_id), marks), chosen_by, facts))
        except InputError as error:
            excluded[subject] = shareable(str(error), {"BIDS_DIR": bids_root, "OUT": root})
    return pairs, excluded


def _after_surgery(patient: Patient) -> list[Visit]:
    """From the first early post-operative scan up to the next surgery."""
    for interval in find_surgeries(patient).intervals:
        if interval.surgery and interval.surgery.early_scan:
            return interval.visits
    raise InputError("no early post-operative session with a place in time; give one the timepoint postop")


def _recurrence_session(
    files: SubjectFiles, patient: Patient, later: list[Visit], facts: Row | None, marks: Marks
) -> tuple[str, str]:
    if facts and (named := facts.text(COLUMN)):
        for visit in later:
            if label_key(visit.session_id) == label_key(named):
                return visit.session_id, COLUMN
        raise facts.error(COLUMN, "which is no session between the early post-operative one and the next surgery")
    if any(visit.reader_rano for visit in later):
        source, progressed = "reader_rano", {visit.session_id for visit in later if visit.reader_rano == Rano.PD}
    else:
        source, progressed = "rano_2d_final", _progressed_sessions(files, patient, marks)
    for visit in later:
        if visit.session_id in progressed:
            return visit.session_id, source
    raise InputError(f"no later session has {source} PD; name one as {COLUMN} in participants.tsv")


def _progressed_sessions(files: SubjectFiles, patient: Patient, marks: Marks) -> set[str]:
    """From today's clinical tables and marks, by the run's RANO version. Decline without a scan shows no recurrence."""
    stored = read_records(files.table("response"), ResponseRow, participant_id=files.subject)
    version = RanoVersion.V2010 if stored and stored[0].criteria == "RANO 2010" else RanoVersion.V2
    rejected = marks.rejections(files.subject, (visit.session_id for visit in patient.visits))
    rows = assess(with_scans(patient, read_measurements(files), rejected), Criteria(version)).rows
    return {row.session_id for row in rows if row.rano_2d_final == Rano.PD and row.assessed_spd_mm2 is not None}
