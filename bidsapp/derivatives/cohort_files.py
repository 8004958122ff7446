"""The cohort's tables and figures on disk."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bidsapp.cohort.patients import PatientRow
from bidsapp.cohort.rates import RateRow
from bidsapp.cohort.results import CohortResults
from bidsapp.cohort.rows import (
    AgreementRow,
    ConcordanceRow,
    ConfusionRow,
    CoxRow,
    ExcludedRow,
    LogrankRow,
    MedianRow,
    PairwiseRow,
    ProportionalityRow,
    SurvivalRateRow,
)
from bidsapp.cohort.survival import Analysis
from bidsapp.cohort.table1 import Table1Row
from bidsapp.derivatives.columns import write_records
from bidsapp.files import write_file
from bidsapp.response.rows import PeriodRow

SURVIVAL_TABLES = ("kaplan_meier", "survival_rates", "logrank", "logrank_pairwise", "cox", "proportional_hazards")
FIGURE_KINDS = ("km", "forest", "waterfall", "spider", "swimmer", "agreement")


def write_cohort_tables(folder: Path, results: CohortResults) -> None:
    periods = [period for assessment in results.assessments for period in assessment.periods]
    write_records(folder / "survival.tsv", results.patients, PatientRow)
    write_records(folder / "table1.tsv", results.table1, Table1Row)
    write_records(folder / "periods.tsv", periods, PeriodRow)
    write_records(folder / "response_rates.tsv", results.rates, RateRow)
    write_records(folder / "concordance.tsv", results.concordance, ConcordanceRow)
    write_records(folder / "agreement.tsv", results.comparisons.statistics, AgreementRow)
    write_records(folder / "confusion.tsv", results.comparisons.confusion, ConfusionRow)
    write_records(folder / "excluded.tsv", results.excluded, ExcludedRow)
    write_survival_tables(folder, results.analyses)


def write_survival_tables(folder: Path, analyses: Sequence[Analysis]) -> None:
    medians, rates, logrank, pairwise, cox, hazards = (folder / f"{name}.tsv" for name in SURVIVAL_TABLES)
    write_records(medians, [row for analysis in analyses for row in analysis.medians], MedianRow)
    write_records(rates, [row for analysis in analyses for row in analysis.rates], SurvivalRateRow)
    write_records(logrank, [row for analysis in analyses for row in analysis.logrank], LogrankRow)
    write_records(pairwise, [row for analysis in analyses for row in analysis.pairwise], PairwiseRow)
    write_records(cox, [row for analysis in analyses for row in analysis.cox.terms], CoxRow)
    write_records(hazards, [row for analysis in analyses for row in analysis.cox.proportionality], ProportionalityRow)


def write_figures(folder: Path, figures: Mapping[str, str]) -> None:
    """A figure of an earlier run that this one does not draw is removed, lest it end up in a paper."""
    for path in (folder / "figures").glob("*.svg"):
        if path.stem not in figures and path.stem.split("_")[0] in FIGURE_KINDS:
            path.unlink()
    for name, svg in figures.items():
        write_file(folder / "figures" / f"{name}.svg", svg)
