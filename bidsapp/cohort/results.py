"""All of a cohort's statistics. The group level and `respond --cohort` share them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bidsapp.cohort.comparisons import Comparisons, compare
from bidsapp.cohort.endpoints import concordances, survival_analyses
from bidsapp.cohort.exclusions import left_out_patients
from bidsapp.cohort.patients import PatientRow, patient_row
from bidsapp.cohort.rates import RateRow, response_rates
from bidsapp.cohort.rows import ConcordanceRow, ExcludedRow
from bidsapp.cohort.scores import Score
from bidsapp.cohort.survival import Analysis
from bidsapp.response.assess import Assessment


@dataclass(frozen=True)
class CohortResults:
    assessments: Sequence[Assessment]
    patients: list[PatientRow]
    rates: list[RateRow]
    analyses: list[Analysis]
    concordance: list[ConcordanceRow]
    comparisons: Comparisons
    excluded: list[ExcludedRow]


def analyze_cohort(
    assessments: Sequence[Assessment],
    covariates: pd.DataFrame,
    landmark_days: float,
    excluded: Sequence[ExcludedRow] = (),
    scores: Sequence[Score] = (),
) -> CohortResults:
    """`excluded` are the subjects and sessions that were left out before this."""
    patients = [patient_row(assessment, landmark_days) for assessment in assessments]
    return CohortResults(
        assessments,
        patients,
        response_rates(patients),
        survival_analyses(assessments, patients, covariates, landmark_days),
        concordances(assessments, patients, landmark_days),
        compare(assessments, scores),
        [*excluded, *left_out_patients(assessments, patients, covariates, landmark_days)],
    )
