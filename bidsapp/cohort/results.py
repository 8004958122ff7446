"""All of a cohort's statistics. The group level and `respond --cohort` share them."""

from collections.abc import Sequence
from dataclasses import dataclass

from bidsapp.cohort.comparisons import Comparisons, compare
from bidsapp.cohort.endpoints import concordances, survival_analyses
from bidsapp.cohort.exclusions import left_out_patients
from bidsapp.cohort.facts import CohortFacts
from bidsapp.cohort.patients import PatientRow, patient_row
from bidsapp.cohort.rates import RateRow, response_rates
from bidsapp.cohort.rows import ConcordanceRow, ExcludedRow
from bidsapp.cohort.scores import Score
from bidsapp.cohort.survival import Analysis
from bidsapp.cohort.table1 import Table1Row, table1
from bidsapp.response.assess import Assessment


@dataclass(frozen=True)
class CohortResults:
    assessments: Sequence[Assessment]
    patients: list[PatientRow]
    table1: list[Table1Row]
    rates: list[RateRow]
    analyses: list[Analysis]
    concordance: list[ConcordanceRow]
    comparisons: Comparisons
    excluded: list[ExcludedRow]
    facts: CohortFacts
    landmark_days: float


def analyze_cohort(
    assessments: Sequence[Assessment],
    facts: CohortFacts,
    landmark_days: float,
    excluded: Sequence[ExcludedRow] = (),
    scores: Sequence[Score] = (),
) -> CohortResults:
    """`excluded` are the subjects and sessions that were left out before this."""
    patients = [patient_row(assessment, landmark_days) for assessment in assessments]
    return CohortResults(
        assessments,
        patients,
        table1(assessments, patients, facts),
        response_rates(patients, facts.groups),
        survival_analyses(assessments, patients, facts, landmark_days),
        concordances(assessments, patients, landmark_days),
        compare(assessments, patients, scores),
        [*excluded, *left_out_patients(assessments, patients, facts, landmark_days)],
        facts,
        landmark_days,
    )
