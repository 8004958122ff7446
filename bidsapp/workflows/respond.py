"""Response calls from a table of measurements made elsewhere."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bidsapp.dataset.visits import ListedPatient, read_visits
from bidsapp.derivatives.columns import write_records
from bidsapp.derivatives.layout import group_folder, group_report
from bidsapp.errors import InputError
from bidsapp.response.assess import Assessment, assess
from bidsapp.response.rows import ResponseRow
from bidsapp.settings import CohortOptions, Criteria
from bidsapp.tables.read import Lines

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Responses:
    listed: list[ListedPatient]
    assessments: list[Assessment]
    rows: list[ResponseRow]  # in the order of the table's lines


def assess_visits(
    source: Path | Lines, criteria: Criteria, column_options: Sequence[str] = (), *, covariates: bool = False
) -> Responses:
    listed = read_visits(source, column_options, covariates=covariates)
    assessments = [assess(one.patient, criteria) for one in listed]
    by_line = {one.rows[row.session_id].line: row for one, found in zip(listed, assessments) for row in found.rows}
    return Responses(listed, assessments, [by_line[line] for line in sorted(by_line)])


def run_respond(
    visits: Path,
    output: Path,
    criteria: Criteria,
    column_options: Sequence[str],
    cohort: Path | None,
    options: CohortOptions,
) -> None:
    _check_destinations(visits, output, cohort)
    responses = assess_visits(visits, criteria, column_options, covariates=cohort is not None)
    if cohort:
        _write_cohort(cohort, responses, options)
    write_records(output, responses.rows, ResponseRow)
    logger.info("%d visits: wrote %s", len(responses.rows), output)


def _check_destinations(visits: Path, output: Path, cohort: Path | None) -> None:
    if output.resolve() == visits.resolve():
        raise InputError(f"{output}: the output would replace the input")
    if output.suffix.lower() in (".csv", ".xlsx", ".json"):
        raise InputError(f"{output}: the output is tab-separated; name it .tsv")
    if cohort and group_folder(cohort).resolve() in (visits.resolve().parent, output.resolve().parent):
        raise InputError(f"{group_folder(cohort)}: the cohort's tables could replace the input or the output there")
    if cohort and ((cohort / "dataset_description.json").exists() or (group_folder(cohort) / "qc.tsv").exists()):
        raise InputError(f"{cohort} holds a data set; give --cohort a folder of its own")


def _write_cohort(root: Path, responses: Responses, options: CohortOptions) -> None:
    # The statistics take seconds to import, which the plain command need not pay.
    from bidsapp.cohort.exclusions import left_out_sessions
    from bidsapp.cohort.results import analyze_cohort
    from bidsapp.tables.covariates import cohort_facts
    from bidsapp.workflows.cohort import write_cohort

    rows = {
        one.patient.participant_id: [one.rows[visit.session_id] for visit in one.patient.visits]
        for one in responses.listed
    }
    facts = cohort_facts(rows, options)
    excluded = [row for assessment in responses.assessments for row in left_out_sessions(assessment)]
    results = analyze_cohort(responses.assessments, facts, options.landmark_days, excluded)
    write_cohort(root, results, responses.rows, facts.notes)
    logger.info("%d patients: wrote %s", len(results.patients), group_report(root))
