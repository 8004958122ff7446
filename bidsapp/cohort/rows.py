"""The rows of the tables of statistics."""

from dataclasses import dataclass
from typing import Annotated

from bidsapp.columns import ParticipantId

Patients = Annotated[int | None, "Patients."]
Events = Annotated[int | None, "Patients with the event."]
Low = Annotated[float | None, "The lower 95% limit."]
High = Annotated[float | None, "The upper 95% limit."]
Note = Annotated[str | None, "Why a number is missing."]
AnalysisName = Annotated[str, "The end point, and what it is split by."]
InMonths = Annotated[float | None, "The column of that name, in months of 30.4375 days."]
ComparisonName = Annotated[str, "What is compared."]


@dataclass(frozen=True, kw_only=True)
class MedianRow:
    group: Annotated[str, "The group."]
    n: Patients
    events: Events
    median: Annotated[float | None, "The median time."]
    ci_low: Low
    ci_high: High
    note: Note
    analysis: AnalysisName
    q1: Annotated[float | None, "The time by which a quarter have had the event; n/a if not reached."]
    q3: Annotated[float | None, "The time by which three quarters have had it."]
    follow_up: Annotated[float | None, "The median follow-up, by the reverse Kaplan-Meier method."]
    median_months: InMonths
    ci_low_months: InMonths
    ci_high_months: InMonths
    q1_months: InMonths
    q3_months: InMonths
    follow_up_months: InMonths


@dataclass(frozen=True, kw_only=True)
class SurvivalRateRow:
    endpoint: Annotated[str, "The end point, such as os or pfs."]
    group: Annotated[str, "all, or one value of what by names."]
    months: Annotated[int, "The time, in months of 30.4375 days."]
    survival: Annotated[float | None, "The Kaplan-Meier estimate, from 0 to 1."] = None
    ci_low: Low = None
    ci_high: High = None
    at_risk: Annotated[int, "Patients who were still followed, and had had no event."]
    note: Note = None
    by: Annotated[str | None, "What the groups are values of."]
    analysis: AnalysisName


@dataclass(frozen=True, kw_only=True)
class ProportionalityRow:
    term: Annotated[str, "The variable, or all terms together."]
    chi2: Annotated[float, "Grambsch and Therneau's score test, with time on the Kaplan-Meier scale."]
    df: Annotated[int, "Its degrees of freedom."]
    p: Annotated[float, "Its p value. A small one says that the hazard ratio changes with time."]
    analysis: AnalysisName = ""


@dataclass(frozen=True, kw_only=True)
class LogrankRow:
    chi2: Annotated[float | None, "The log-rank statistic."] = None
    df: Annotated[int | None, "Its degrees of freedom."] = None
    p: Annotated[float | None, "Its p value, uncorrected."] = None
    n: Patients
    events: Events
    note: Note = None
    analysis: AnalysisName


@dataclass(frozen=True)
class PairwiseRow:
    first: Annotated[str, "One group."]
    second: Annotated[str, "The other."]
    test: Annotated[LogrankRow, "", ""]


@dataclass(frozen=True, kw_only=True)
class CoxRow:
    term: Annotated[str | None, "The variable."] = None
    level: Annotated[str | None, "Its category; n/a for a number."] = None
    reference: Annotated[str | None, "The category that this one is compared with."] = None
    hr: Annotated[float | None, "The hazard ratio; for a number, per unit."] = None
    ci_low: Low = None
    ci_high: High = None
    p: Annotated[float | None, "The Wald p value."] = None
    coef: Annotated[float | None, "The logarithm of hr."] = None
    c_index: Annotated[float | None, "Harrell's C-index of the whole model."] = None
    n: Patients = None
    events: Events = None
    note: Note = None
    analysis: AnalysisName = ""


@dataclass(frozen=True, kw_only=True)
class ConcordanceRow:
    measure: Annotated[str, "The worst call of this kind up to the landmark, as a rank of risk."] = ""
    n: Patients
    events: Events
    c_index: Annotated[float | None, "Harrell's C-index for survival from the landmark."] = None
    ci_low: Low = None
    ci_high: High = None
    reader_c_index: Annotated[float | None, "The reader's, on the same patients."] = None
    difference: Annotated[float | None, "c_index minus reader_c_index."] = None
    difference_se: Annotated[float | None, "Its standard error."] = None
    p: Annotated[float | None, "The paired test of the difference."] = None
    note: Note = None


@dataclass(frozen=True)
class AgreementRow:
    comparison: ComparisonName
    statistic: Annotated[str, "The statistic."]
    n: Annotated[int, "Pairs."]
    value: Annotated[float | None, "Its value; n/a where it is undefined."] = None
    low: Low = None
    high: High = None


@dataclass(frozen=True)
class ConfusionRow:
    comparison: ComparisonName
    reference: Annotated[str, "The reader's or the reference's call."]
    automatic: Annotated[str, "gliometry's call."]
    count: Annotated[int, "Sessions, or patients."]


@dataclass(frozen=True)
class ExcludedRow:
    participant_id: ParticipantId
    session_id: Annotated[str | None, "The session; n/a for the whole subject, or in a data set without sessions."]
    analysis: Annotated[str, "What it is left out of."]
    reason: Annotated[str | None, "Why."]
