"""Write a cohort's tables, figures and page. The group level and `respond --cohort` both end here."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bidsapp.cohort.results import CohortResults
from bidsapp.derivatives.cohort_files import write_cohort_tables, write_figures
from bidsapp.derivatives.columns import write_records
from bidsapp.derivatives.layout import group_folder, group_report
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.measures import Measurements
from bidsapp.files import write_file
from bidsapp.report.cohort_figures import cohort_figures, survival_figures
from bidsapp.report.cohort_pages import group_page
from bidsapp.report.statistical_methods import cohort_methods
from bidsapp.response.outcome import SCAN_AFTER_DEATH, overall_survival
from bidsapp.response.rows import ResponseRow


def write_cohort(
    root: Path,
    results: CohortResults,
    responses: Sequence[ResponseRow],
    notes: Sequence[str],
    measured: Measurements | None = None,
    marks: Marks | None = None,
) -> None:
    """`measured` and `marks` are given where there are images."""
    patients = [assessment.patient for assessment in results.assessments]
    if contradicted := [one.participant_id for one in patients if overall_survival(one).contradiction]:
        notes = [
            *notes,
            f"{len(contradicted)} patients, such as {contradicted[0]}, have no survival times: {SCAN_AFTER_DEATH}",
        ]
    died = [row.os_event for row in results.patients if row.os_days is not None and row.os_event is not None]
    if died and all(died) and len(died) < len(patients):
        notes = [
            *notes,
            f"overall survival holds only the {len(died)} of {len(patients)} patients who died, and so is too short "
            "if the others are alive; give them os_days and os_event",
        ]
    marks = marks or Marks()
    folder = group_folder(root)
    write_records(folder / "response.tsv", responses, ResponseRow)
    write_cohort_tables(folder, results)
    figures = cohort_figures(results) | survival_figures(results.analyses)
    write_figures(folder, figures)
    methods = cohort_methods(results, measured, marks)
    write_file(folder / "methods.md", methods.markdown)
    write_file(folder / "methods.bib", methods.bibtex)
    write_file(group_report(root), group_page(results, figures, methods, notes, measured, marks))
    for note in notes:
        logging.getLogger(__name__).warning("%s", note)
