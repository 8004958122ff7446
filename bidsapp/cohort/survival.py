"""One survival analysis: curves, their summaries, log-rank tests and a Cox model.

A frame has `time`, `event` and `group`, a row for each patient.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from bidsapp.cohort.cox import MIN_EVENTS, CoxResult, cox
from bidsapp.cohort.facts import in_natural_order
from bidsapp.cohort.hazards import Steps, chi2_p, kaplan_meier, logrank, time_at
from bidsapp.cohort.rows import LogrankRow, MedianRow, PairwiseRow, SurvivalRateRow

DAYS_IN_MONTH = 365.25 / 12
MONTHS_IN = {"days": 1 / DAYS_IN_MONTH, "weeks": 7 / DAYS_IN_MONTH, "months": 1.0, "years": 12.0}
RATE_MONTHS = (6, 12, 24)
EVERYONE = "all"


@dataclass(frozen=True, kw_only=True)
class Question:
    """What is analyzed."""

    name: str  # as the tables' `analysis` column has it
    title: str
    endpoint: str
    by: str | None = None  # what the groups are of
    start: str | None = None  # what the times count from
    unit: str | None = "days"  # of the times, if it is known
    reference: str | None = None  # the group that hazard ratios are against
    term: str = "group"  # the groups' name in the Cox model

    @property
    def months(self) -> float | None:
        """In one unit of time."""
        return MONTHS_IN[self.unit] if self.unit else None


@dataclass(frozen=True)
class Curve:
    group: str
    steps: Steps
    times: np.ndarray
    events: np.ndarray


@dataclass(frozen=True)
class Analysis:
    question: Question
    curves: list[Curve] = field(default_factory=list)
    medians: list[MedianRow] = field(default_factory=list)
    rates: list[SurvivalRateRow] = field(default_factory=list)
    logrank: list[LogrankRow] = field(default_factory=list)
    pairwise: list[PairwiseRow] = field(default_factory=list)
    cox: CoxResult = field(default_factory=CoxResult)

    @property
    def nothing_to_show(self) -> str | None:
        """Why it deserves no figure."""
        if not self.curves:
            return None if self.cox.proportionality else self.cox.terms[0].note
        patients = sum(len(curve.times) for curve in self.curves)
        if patients == 1:
            return "only one patient"
        if not any(curve.events.any() for curve in self.curves):
            return f"no events among {patients} patients"
        if self.question.by and len(self.curves) == 1:
            return f"all {patients} patients are in one group, {self.curves[0].group}"
        return None


def analyze(question: Question, frame: pd.DataFrame, covariates: pd.DataFrame) -> Analysis:
    """`covariates` shares the frame's index; patients who lack one are left out of the Cox model alone."""
    times, events, groups = frame["time"].to_numpy(float), frame["event"].to_numpy(bool), frame["group"].to_numpy(str)
    curves = [
        Curve(group, kaplan_meier(times[own], events[own]), times[own], events[own])
        for group in in_natural_order(set(groups.tolist()))
        for own in [groups == group]
    ]
    several = len(curves) > 1
    modelled = several or not covariates.columns.empty
    return Analysis(
        question,
        curves,
        [_medians(question, curve) for curve in curves],
        [row for curve in curves for row in _rates(question, curve)],
        [_logrank(question, curves)] if several else [],
        [PairwiseRow(a.group, b.group, _logrank(question, [a, b])) for a, b in combinations(curves, 2)],
        cox(question.name, frame, covariates, question.reference, question.term) if modelled else CoxResult(),
    )


def _medians(question: Question, curve: Curve) -> MedianRow:
    steps, reverse = curve.steps, kaplan_meier(curve.times, ~curve.events)
    median, low, high = (time_at(steps.times, values, 0.5) for values in (steps.survival, steps.low, steps.high))
    times = {
        "median": median,
        "ci_low": low,
        "ci_high": high,
        "q1": time_at(steps.times, steps.survival, 0.75),
        "q3": time_at(steps.times, steps.survival, 0.25),
        "follow_up": time_at(reverse.times, reverse.survival, 0.5),
    }
    months = {
        f"{name}_months": time * question.months if time is not None and question.months else None
        for name, time in times.items()
    }
    unreached = [
        name for name, value in (("median", median), ("lower limit", low), ("upper limit", high)) if value is None
    ]
    return MedianRow(
        group=curve.group,
        n=len(curve.times),
        events=int(curve.events.sum()),
        note=f"{', '.join(unreached)} not reached" if unreached else None,
        analysis=question.name,
        **times,
        **months,
    )


def _rates(question: Question, curve: Curve) -> list[SurvivalRateRow]:
    """A curve says nothing of the time beyond its end, unless it has reached 0."""
    if question.months is None:
        return []
    rows, steps = [], curve.steps
    for months in RATE_MONTHS:
        time = round(months / question.months, 6)
        row = SurvivalRateRow(
            endpoint=question.endpoint,
            group=curve.group,
            months=months,
            at_risk=int((curve.times >= time).sum()),
            by=question.by,
            analysis=question.name,
        )
        last = np.searchsorted(steps.times, time, "right") - 1
        if steps.survival[last] == 0:
            row = replace(row, survival=0.0, note="nobody is left, so there are no limits")
        elif row.at_risk:
            survival, low, high = (float(values[last]) for values in (steps.survival, steps.low, steps.high))
            row = replace(row, survival=survival, ci_low=low, ci_high=high)
        else:
            row = replace(row, note="nobody was followed this long")
        rows.append(row)
    return rows


def _logrank(question: Question, curves: list[Curve]) -> LogrankRow:
    times, events = np.concatenate([one.times for one in curves]), np.concatenate([one.events for one in curves])
    row = LogrankRow(n=len(times), events=int(events.sum()), analysis=question.name)
    if events.sum() < MIN_EVENTS:
        return replace(row, note=f"no test: too few events, {row.events} of the {MIN_EVENTS} needed")
    chi2, freedom = logrank(times, events, np.repeat(range(len(curves)), [len(one.times) for one in curves]))
    if freedom < 1:
        return replace(row, note="no test: only one group was still followed at the first event")
    return replace(row, chi2=chi2, df=freedom, p=chi2_p(chi2, freedom))
