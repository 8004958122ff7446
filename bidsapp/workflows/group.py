"""The group level: participant outputs and clinical tables in, cohort tables and a report out. No network runs."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bidsapp.cohort.cases import Case, patient_row, response_rates
from bidsapp.cohort.comparisons import compare
from bidsapp.cohort.endpoints import concordances, survival_analyses
from bidsapp.cohort.survival import Rows
from bidsapp.dataset.clinical import RowsById, read_participants, row_for
from bidsapp.dataset.exams import find_sessions, find_subjects
from bidsapp.dataset.timeline import SCAN_AFTER_DEATH, label_key
from bidsapp.derivatives.cohort_columns import GROUP_TABLES
from bidsapp.derivatives.cohort_files import write_figures, write_survival_tables
from bidsapp.derivatives.columns import write_described
from bidsapp.derivatives.layout import SubjectFiles, group_folder, group_report
from bidsapp.derivatives.marks import Marks, read_marks
from bidsapp.derivatives.records import read_subject_record
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.progress import track
from bidsapp.report.cohort_pages import cohort_figures, group_page, survival_figures
from bidsapp.settings import Settings
from bidsapp.tables.covariates import read_covariates
from bidsapp.tables.read import column_name
from bidsapp.workflows.gather import gather_subject

logger = logging.getLogger(__name__)

DEFAULT_COVARIATES = ("age", "sex", "idh")


def run_group(settings: Settings) -> int:
    """Returns the number of subjects whose outputs or clinical tables could not be read."""
    out, folder = settings.output_dir, group_folder(settings.output_dir)
    participants, marks = read_participants(settings.bids_dir), read_marks(out)
    cases, tables, failures = _gather(settings, participants, marks)
    if not cases:
        raise InputError(f"{out}: no participant outputs that can be used; run the participant level first")
    notes = _unmatched(marks, tables, settings)
    if contradicted := [case.patient.participant_id for case in cases if SCAN_AFTER_DEATH in case.patient.notes]:
        notes.append(f"in {len(contradicted)} patients, such as {contradicted[0]}, {SCAN_AFTER_DEATH}")
    covariates = _covariates(cases, participants, settings.adjust, notes)

    tables["qc"].sort(key=lambda row: -(row.get("doubt") or 0))
    tables["survival"] = [patient_row(case, settings.landmark_days) for case in cases]
    tables["response_rates"] = response_rates(tables["survival"])
    tables["excluded"] += _left_out(tables["survival"], covariates, settings.landmark_days)
    patients = pd.DataFrame(tables["survival"]).set_index("participant_id")
    analyses = survival_analyses(cases, patients, covariates, settings.landmark_days)
    tables["concordance"] = concordances(patients, settings.landmark_days)
    comparisons = compare(cases, _reference_scores(settings, cases, folder))
    tables |= {"agreement": comparisons.statistics, "confusion": comparisons.confusion}

    for name, columns in GROUP_TABLES.items():
        write_described(folder / f"{name}.tsv", tables[name], columns)
    write_survival_tables(folder, analyses)
    figures = cohort_figures(cases, tables["survival"], comparisons) | survival_figures(analyses)
    write_figures(folder, figures)
    write_file(group_report(out), group_page(tables, analyses, figures, settings.criteria, notes))
    for note in notes:
        logger.warning("%s", note)
    logger.info("%d subjects and %d sessions: wrote %s", len(cases), len(tables["burden"]), group_report(out))
    return failures


def _gather(settings: Settings, participants: RowsById, marks: Marks) -> tuple[list[Case], dict[str, Rows], int]:
    subjects = set(find_subjects(settings.bids_dir, settings.participant_label))
    if not settings.participant_label:
        subjects |= {path.name for path in settings.output_dir.glob("sub-*") if path.is_dir()}
    cases, failures = [], 0
    tables: dict[str, Rows] = defaultdict(list)
    for subject in track(sorted(subjects), len(subjects), "Subjects"):
        files = SubjectFiles(settings.output_dir, subject)
        reason = None if files.table("burden").exists() or read_subject_record(files) else "not processed"
        if not (settings.bids_dir / subject).is_dir():
            reason = "no longer in the input data set"
        try:
            if reason is None:
                gathered = gather_subject(files, participants, marks, settings)
                cases.append(gathered.case)
                for name, rows in gathered.tables.items():
                    tables[name] += [{"participant_id": subject} | row for row in rows]
        except InputError as error:
            logger.error("%s is left out: %s", subject, error)
            reason, failures = str(error), failures + 1
        if reason:
            sessions = find_sessions(settings.bids_dir, subject)
            tables["excluded"] += [
                {"participant_id": subject, "session_id": name, "analysis": "all", "reason": reason}
                for name in sessions
            ]
    imaged = {label_key(subject) for subject in subjects}
    tables["excluded"] += [
        {
            "participant_id": rows[0].cells["participant_id"],
            "analysis": "all",
            "reason": "in participants.tsv, but has no folder",
        }
        for key, rows in participants.items()
        if key not in imaged and not settings.participant_label
    ]
    return cases, tables, failures


def _unmatched(marks: Marks, tables: dict[str, Rows], settings: Settings) -> list[str]:
    """A mistyped rejection would otherwise leave its session in, unnoticed."""
    known = {
        (label_key(row["participant_id"]), label_key(row.get("session_id") or "n/a"))
        for row in tables["burden"] + tables["excluded"]
    }
    stray = [] if settings.participant_label else sorted(set(marks) - known)
    return [
        f"a review mark names subject {subject}, session {session}, which does not exist" for subject, session in stray
    ]


def _covariates(
    cases: Sequence[Case], participants: RowsById, named: Sequence[str] | None, notes: list[str]
) -> pd.DataFrame:
    subjects = [case.patient.participant_id for case in cases]
    rows = {subject: row for subject in subjects if (row := row_for(participants, "participant_id", subject))}
    present = next(iter(rows.values())).table.columns if rows else []
    if named is not None:
        if absent := [name for name in named if column_name(name) not in present]:
            raise InputError(f"--adjust: participants.tsv has no column {', '.join(absent)}")
        return read_covariates(rows, list(map(column_name, named))).reindex(subjects)
    # Nobody asked for these, so one that is unreadable or mostly missing must not cost the analysis its patients.
    usable = pd.DataFrame(index=subjects)
    for name in (name for name in DEFAULT_COVARIATES if name in present):
        try:
            values = read_covariates(rows, [name])[name].reindex(subjects)
        except InputError as error:
            notes.append(f"{name} is not in the Cox models: {error}")
            continue
        if values.notna().mean() >= 0.8:
            usable[name] = values
        else:
            notes.append(
                f"{name} is not in the Cox models, since over a fifth of the patients lack it; --adjust puts it in"
            )
    return usable


def _left_out(patients: Rows, covariates: pd.DataFrame, landmark_days: float) -> Rows:
    lacking = {
        subject: covariates.columns[row].tolist()
        for subject, row in zip(covariates.index, covariates.isna().to_numpy(bool))
    }
    rows = []
    for row in patients:
        subject, survival_known = row["participant_id"], None not in (row["os_days"], row["os_event"])
        reasons = {
            "best response": not (row["best_response"] or row["volume_best_response"])
            and "no follow-up scan could be assessed",
            "overall survival": not survival_known and "os_days or os_event is missing",
            "progression-free survival": (row["volume_pfs_days"] is None or row["volume_pfs_days"] < 0)
            and "no dated scan with a call from day zero on",
            "Cox models": lacking[subject] and f"{', '.join(lacking[subject])} missing",
            "landmark": survival_known
            and (
                (row["os_days"] <= landmark_days and "follow-up ended by the landmark")
                or (not row["worst_rano_volume"] and not row["worst_btrads"] and "no call by the landmark")
            ),
        }
        rows += [
            {"participant_id": subject, "analysis": analysis, "reason": reason}
            for analysis, reason in reasons.items()
            if reason
        ]
    return rows


def _reference_scores(settings: Settings, cases: Sequence[Case], folder: Path) -> Rows:
    if settings.reference is None:
        return []
    from bidsapp.derivatives.reference import SCORE_COLUMNS, score_run

    counted = {
        (case.patient.participant_id, v.session_id)
        for case in cases
        for v in case.patient.visits
        if v.enhancing_ml is not None
    }
    scores = score_run(settings.output_dir, settings.reference, [case.patient.participant_id for case in cases])
    scores = [row for row in scores if (row["participant_id"], row["session_id"]) in counted]
    write_described(folder / "reference.tsv", scores, SCORE_COLUMNS)
    return scores
