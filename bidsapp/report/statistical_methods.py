"""The methods section of a cohort: that of its images and calls, and then of the statistics that it has."""

from collections import Counter
from collections.abc import Iterator

from bidsapp.cohort.facts import column_title
from bidsapp.cohort.results import CohortResults
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.measures import Measurements
from bidsapp.report import references
from bidsapp.report.methods import Methods, counted, describe_methods, listed


def cohort_methods(results: CohortResults, measured: Measurements | None, marks: Marks) -> Methods:
    methods = describe_methods(results.assessments, measured, marks)
    methods.add(_survival(methods, results))
    methods.add(_agreement(results))
    return methods


def _survival(methods: Methods, results: CohortResults) -> Iterator[str]:
    analyses = [analysis for analysis in results.analyses if not analysis.nothing_to_show]
    endpoints = {analysis.question.endpoint for analysis in analyses}
    if any(rate.n for rate in results.rates):
        yield "A response had to hold for 4 weeks, and response rates have Clopper-Pearson 95% limits."
    if not analyses:
        return
    zeros = Counter(row.day_zero for row in results.patients)
    starts = [f"the {zero} ({counted(count, 'patient')})" for zero, count in zeros.items()]
    yield f"Times were counted from {' or '.join(starts)}."
    if "os" in endpoints and (lacking := sum(row.analysis == "overall survival" for row in results.excluded)):
        yield f"Overall survival was not known for {counted(lacking, 'patient')}."
    if endpoints & {"pfs", "volume_pfs"}:
        yield "Progression-free survival ended at progression or death, or was censored at the last assessed visit."
    yield (
        "Survival was estimated by the Kaplan-Meier method with log-log 95% limits, and median follow-up by the "
        f"reverse method {methods.cite(references.REVERSE_KAPLAN_MEIER)}."
    )
    if any(test.p is not None for analysis in analyses for test in analysis.logrank):
        yield "Groups were compared by log-rank tests, with no correction for multiple testing."
    if any(analysis.cox.proportionality for analysis in analyses):
        covariates = list(map(column_title, results.facts.covariates.columns))
        adjusted = f", adjusted for {listed(covariates)} in the patients who had those" if covariates else ""
        yield (
            f"Hazard ratios are from Cox models with Efron's method for ties{adjusted}. Proportional hazards were "
            f"checked by a score test on the Schoenfeld residuals {methods.cite(references.PROPORTIONAL_HAZARDS)}."
        )
    if "landmark_os" in endpoints:
        yield (
            f"Survival by response was analyzed from a landmark on day {results.landmark_days:g}, among the patients "
            "who were followed beyond it."
        )
    if any(not analysis.curves for analysis in analyses):
        yield "Response was also modeled as a time-varying covariate."


def _agreement(results: CohortResults) -> Iterator[str]:
    statistics = {row.statistic for row in results.comparisons.statistics}
    if "kappa" in statistics:
        yield "Agreement on categories was measured by Cohen's kappa."
    if "icc" in statistics:
        yield (
            "Agreement on measurements was measured by the intraclass correlation ICC(2,1), Spearman's correlation "
            "and Bland-Altman limits."
        )
    if "dice" in statistics:
        yield "Masks were compared with reference masks by the Dice score and the 95th-percentile Hausdorff distance."
    if any(one.patient.reader_progression_day is not None for one in results.assessments):
        yield "A patient with no date of progression from the reader was taken to have had none."
