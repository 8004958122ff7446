"""For each patient of a finished run, the early post-operative exam and the exam that shows the recurrence."""

from dataclasses import dataclass
from pathlib import Path

from bidsapp.dataset.clinical import read_participants, read_patient, row_for
from bidsapp.dataset.exams import find_subjects
from bidsapp.dataset.timeline import label_key
from bidsapp.derivatives.layout import ExamFiles, SubjectFiles
from bidsapp.derivatives.marks import Marks, read_marks, rejections
from bidsapp.derivatives.measures import read_measures
from bidsapp.derivatives.records import mask_hashes, read_record
from bidsapp.errors import InputError
from bidsapp.response.records import Patient, Visit
from bidsapp.response.surgery import periods, postoperative_sessions
from bidsapp.studies.files import SegmentedExam
from bidsapp.tables.read import Row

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


def find_pairs(bids_root: Path, root: Path, labels: list[str]) -> tuple[list[Pair], dict[str, str]]:
    """The pairs, and for each other subject the reason why it has none."""
    subjects, participants, marks = find_subjects(bids_root, labels), read_participants(bids_root), read_marks(root)
    find_subjects(root)
    pairs, excluded = [], {}
    for subject in subjects:
        files, facts = SubjectFiles(root, subject), row_for(participants, "participant_id", subject)
        try:
            postop, *later = _after_surgery(read_patient(bids_root, subject, participants))
            first = segmented_exam(bids_root, files.exam(postop.session_id), marks)
            session_id, chosen_by = _recurrence_session(files, later, facts)
            pairs.append(Pair(first, segmented_exam(bids_root, files.exam(session_id), marks), chosen_by, facts))
        except InputError as error:
            excluded[subject] = str(error)
    return pairs, excluded


def segmented_exam(bids_root: Path, files: ExamFiles, marks: Marks) -> SegmentedExam:
    name, record = files.session_id, read_record(files)
    if record is None:
        raise InputError(f"{name} has not been through the participant level")
    if cause := record.error or rejections(marks, files.subject, [name]).get(name):
        raise InputError(f"{name}: {cause}")
    if "tumor" not in record.origins:
        raise InputError(f"{name} has no post-contrast T1")
    if record.mask_hashes != mask_hashes(files):
        raise InputError(f"a mask of {name} has changed; run the participant level again")
    return SegmentedExam(bids_root, files, record)


def _after_surgery(patient: Patient) -> list[Visit]:
    """From the first early post-operative scan up to the next surgery."""
    postoperative = postoperative_sessions(patient)
    for visits in periods(patient):
        if visits[0].session_id in postoperative:
            return visits
    raise InputError("no early post-operative session with a place in time; give one the timepoint postop")


def _recurrence_session(files: SubjectFiles, later: list[Visit], facts: Row | None) -> tuple[str, str]:
    if facts and (named := facts.text(COLUMN)):
        for visit in later:
            if label_key(visit.session_id) == label_key(named):
                return visit.session_id, COLUMN
        raise facts.error(COLUMN, "which is no session between the early post-operative one and the next surgery")
    if any(visit.reader_rano for visit in later):
        source, progressed = "reader_rano", {visit.session_id for visit in later if visit.reader_rano == "PD"}
    else:
        source, rows = "rano_2d_final", read_measures(files.table("response"))
        progressed = {row["session_id"] for row in rows if row.get(source) == "PD"}
    for visit in later:
        if visit.session_id in progressed:
            return visit.session_id, source
    raise InputError(f"no later session has {source} PD; name one as {COLUMN} in participants.tsv")
