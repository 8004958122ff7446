"""Show what a participant run would take its input to be. No image is read past its header, and nothing is written."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.exams import Exam, find_exam
from bidsapp.dataset.names import MASK_ENDINGS
from bidsapp.dataset.supplied import SuppliedMasks
from bidsapp.derivatives.marks import Marks, read_marks
from bidsapp.errors import InputError
from bidsapp.imaging.nifti import read_grid
from bidsapp.labels import SEQUENCE_TITLES
from bidsapp.response.course import Course, build_course
from bidsapp.response.records import Patient, Scan, Visit
from bidsapp.settings import Settings
from bidsapp.workflows.selection import Selection, select


def show_understanding(settings: Settings) -> int:
    """Returns the number of sessions and subjects that would fail."""
    selection, marks = select(settings), read_marks(settings.output_dir)
    clinical, failures = ClinicalTables(settings.bids_dir, settings.column), 0
    for subject in selection.sessions:
        try:
            lines, failed = _subject_lines(clinical.patient(subject), selection, marks, settings)
        except InputError as error:
            lines, failed = [f"would fail: {error}"], 1
        print(subject, *lines, sep="\n  ")
        failures += failed
    sessions = sum(map(len, selection.sessions.values()))
    print(*clinical.descriptions, sep="\n")
    print(f"{len(selection.sessions)} subjects and {sessions} sessions; {failures} would fail. Nothing was written.")
    return failures


def _subject_lines(patient: Patient, selection: Selection, marks: Marks, settings: Settings) -> tuple[list[str], int]:
    subject, lines, failures = patient.participant_id, [], 0
    rejected = marks.rejections(subject, selection.sessions[subject])
    exams: dict[str, Exam] = {}
    visits = {visit.session_id: visit for visit in patient.visits}
    for name in dict.fromkeys([*visits, *selection.sessions[subject]]):
        lines.append(f"{name}: {_visit_in_words(visits.get(name, Visit(name)), rejected)}")
        if name not in selection.sessions[subject]:
            continue
        try:
            exam = find_exam(settings.bids_dir, subject, name, selection.filters)
            lines += [f"  {line}" for line in _exam_lines(exam, selection.supplied)]
            if name not in rejected:
                exams[name] = exam
        except InputError as error:
            lines.append(f"  would fail: {error}")
            failures += 1
    return [*lines, *_course_lines(build_course(_as_if_measured(patient, exams), settings.criteria))], failures


def _visit_in_words(visit: Visit, rejected: Mapping[str, str]) -> str:
    facts = {
        "timepoint": visit.timepoint,
        "steroid_mg": visit.steroid_mg,
        "clinical_status": visit.clinical_status,
        "antiangiogenic": visit.antiangiogenic,
        "new_lesion": visit.new_lesion,
        "pathology": visit.pathology,
    }
    words = ["no date" if visit.day is None else f"day {visit.day:g}", *_stated(facts), rejected.get(visit.session_id)]
    return ", ".join(filter(None, words))


def _exam_lines(exam: Exam, supplied: SuppliedMasks) -> Iterator[str]:
    for name, path in exam.images.items():
        size = " x ".join(f"{side:.2g}" for side in read_grid(path).spacing_mm)
        yield f"{SEQUENCE_TITLES[name]}: {path.name} ({size} mm)"
    yield from (*exam.notes, *exam.warnings)
    for kind in MASK_ENDINGS:
        if file := supplied.find(exam.subject, exam.session_id, kind):
            yield f"{kind} mask: {file.path}"
            if kind == "tumor" and (stated := supplied.stated_labelling(file)):
                yield f"labels: {stated.scheme}, by {stated.scheme.source}"
                yield from (f"a label that would fail: {fault}" for fault in stated.faults.values())
            elif kind == "tumor":
                yield "labels: not stated, so they will be inferred for the whole folder, or refused; see --mask-labels"
        elif kind == "tumor":
            yield from (
                f"passed over the supplied {name}" for name in supplied.near_misses(exam.subject, exam.session_id)
            )


def _as_if_measured(patient: Patient, exams: Mapping[str, Exam]) -> Patient:
    """Which scans are baselines hangs only on which can be measured."""

    def scan(exam: Exam | None) -> Scan:
        if exam and "t1c" in exam.images:
            return Scan(enhancing_ml=0)
        return Scan(nonenhancing_ml=0) if exam and "flair" in exam.images else Scan()

    visits = tuple(replace(visit, scan=scan(exams.get(visit.session_id))) for visit in patient.visits)
    return replace(patient, visits=visits)


def _course_lines(course: Course) -> Iterator[str]:
    patient = course.patient
    facts = {
        "radiotherapy ends on day": patient.rt_end_day,
        "died on day" if patient.os_event else "last known alive on day": patient.os_days,
        "IDH": {True: "mutant", False: "wild type", None: None}[patient.idh_mutant],
        "procedure": patient.procedure,
    }
    yield ", ".join([f"day 0 is the {patient.day_zero}", *_stated(facts)])
    yield from patient.notes
    for surgery in course.surgeries.all:
        when = {
            "on day": surgery.day,
            "after": surgery.before and surgery.before.session_id,
            "with the early scan": surgery.early_scan and surgery.early_scan.session_id,
        }
        yield " ".join(["first surgery" if surgery.is_first else "a later surgery", *_stated(when)])
    for number, period in enumerate(course.periods, 1):
        sessions = " ".join(visit.session_id for visit in period.visits)
        baseline = f"baseline {period.baseline.session_id}, {period.reason}" if period.baseline else period.reason
        yield f"period {number} ({sessions}): {baseline if period.gets_calls else 'before surgery, so no calls'}"
    yield from (f"{name}: {reason}" for name, reason in course.surgeries.unplaced.items())


def _stated(facts: Mapping[str, object]) -> list[str]:
    known = {name: value for name, value in facts.items() if value is not None}
    return [f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}" for name, value in known.items()]
