"""Kaplan-Meier, log-rank and Cox. A frame has `time`, `event` and `group`, a row for each patient."""

import warnings
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, CoxTimeVaryingFitter, KaplanMeierFitter
from lifelines.exceptions import ConvergenceError, ConvergenceWarning
from lifelines.statistics import multivariate_logrank_test

from bidsapp.cohort.rows import CoxRow, LogrankRow, MedianRow, PairwiseRow

MIN_EVENTS = 5  # for a test, and for each term of a model


@dataclass(frozen=True)
class Curve:
    group: str
    steps: pd.DataFrame  # survival, low and high, indexed by time
    times: np.ndarray
    events: np.ndarray


@dataclass(frozen=True)
class Analysis:
    name: str
    time_title: str
    curves: list[Curve] = field(default_factory=list)
    medians: list[MedianRow] = field(default_factory=list)
    logrank: list[LogrankRow] = field(default_factory=list)
    pairwise: list[PairwiseRow] = field(default_factory=list)
    cox: list[CoxRow] = field(default_factory=list)


def analyze(
    name: str,
    time_title: str,
    frame: pd.DataFrame,
    covariates: pd.DataFrame,
    reference: str | None = None,
    by: str = "group",
) -> Analysis:
    """`covariates` shares the frame's index; patients who lack one are left out of the Cox model alone."""
    curves = [_curve(str(group), part) for group, part in frame.groupby("group")]
    groups = [curve.group for curve in curves]
    pairs = [PairwiseRow(a, b, _logrank(name, frame[frame["group"].isin((a, b))])) for a, b in combinations(groups, 2)]
    several = len(groups) > 1
    modelled = several or not covariates.columns.empty
    return Analysis(
        name,
        time_title,
        curves,
        [_medians(name, curve) for curve in curves],
        [_logrank(name, frame)] if several else [],
        pairs,
        cox(name, frame, covariates, reference, by) if modelled else [],
    )


def cox(
    analysis: str, frame: pd.DataFrame, covariates: pd.DataFrame, reference: str | None = None, by: str = "group"
) -> list[CoxRow]:
    """Hazard ratios with Efron's ties. With a `start` column, rows are intervals and `group` may vary over time."""
    covariates = covariates.reindex(frame.index)
    complete = covariates.notna().all(axis=1).to_numpy()
    frame, covariates = frame[complete], covariates[complete]
    notes = []
    for name, values in [*covariates.items(), (by, frame["group"])]:
        if not pd.api.types.is_numeric_dtype(values) and frame["event"].any():
            events = frame["event"].groupby((frame["group"] if name == by else covariates[name]).to_numpy()).sum()
            for level in events.index[events == 0]:
                # Its hazard ratio tends to 0, and the others to what they are without its patients.
                kept = ((frame["group"] if name == by else covariates[name]) != level).to_numpy()
                frame, covariates = frame[kept], covariates[kept]
                notes.append(CoxRow(term=name, level=level, note=f"{name} {level} has no events, and is left out"))
    return [replace(row, analysis=analysis) for row in _cox_terms(frame, covariates, reference, by) + notes]


def _cox_terms(frame: pd.DataFrame, covariates: pd.DataFrame, reference: str | None, by: str) -> list[CoxRow]:
    events = int(frame["event"].sum())
    counts = CoxRow(n=frame.index.nunique(), events=events)
    terms, columns = [], []
    for name, values in [*covariates.items(), (by, frame["group"])]:
        if values.nunique() < 2:
            continue
        if pd.api.types.is_numeric_dtype(values):
            terms.append(replace(counts, term=name))
            columns.append(values.to_numpy(float))
            continue
        levels = sorted(values.unique(), key=str.casefold)
        base = levels[0]
        if name == by:
            base = reference if reference in levels else values.mode()[0]
        for level in levels:
            if level != base:
                terms.append(replace(counts, term=name, level=level, reference=base))
                columns.append((values == level).to_numpy(float))
    if not terms:
        return [replace(counts, note="no Cox model: nothing varies among the patients who can be used")]
    if events < MIN_EVENTS * len(terms):
        note = f"no Cox model: too few events, {events} for {len(terms)} terms; each needs {MIN_EVENTS}"
        return [replace(counts, note=note)]
    # Standardized, since lifelines takes any column of small numbers for one that cannot converge.
    spreads = np.std(columns, axis=1)
    data = pd.DataFrame(
        {f"x{index}": (column - column.mean()) / spreads[index] for index, column in enumerate(columns)}
    )
    if np.linalg.matrix_rank(data.to_numpy()) < len(terms):
        return [replace(counts, note="no Cox model: one term is a combination of the others")]
    try:
        summary, concordance = _fit(
            data.assign(**{name: frame[name].to_numpy(float) for name in frame if name != "group"})
        )
    except (ConvergenceError, ConvergenceWarning, np.linalg.LinAlgError):
        return [replace(counts, note="no Cox model: the fit did not converge")]
    scaled = summary[["coef", "coef lower 95%", "coef upper 95%"]].to_numpy() / spreads[:, None]
    return [
        replace(term, hr=hr, ci_low=low, ci_high=high, coef=coef, p=p, c_index=concordance)
        for term, (hr, low, high), coef, p in zip(terms, np.exp(scaled), scaled[:, 0], summary["p"])
    ]


def _fit(data: pd.DataFrame) -> tuple[pd.DataFrame, float | None]:
    with warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", "Newton-Raphson|The log-likelihood", ConvergenceWarning)
        if "start" in data:
            data["event"] = data["event"].astype(bool)
            summary, concordance = CoxTimeVaryingFitter().fit(data, "event", "start", "time").summary, None
        else:
            model = CoxPHFitter().fit(data, "time", "event", fit_options={"precision": 1e-9, "r_precision": 1e-12})
            summary, concordance = model.summary, model.concordance_index_
    # A coefficient that runs off to infinity stops wherever the fit gives up, with a huge error.
    if not (summary["se(coef)"] < 10).all():
        raise ConvergenceError("unbounded coefficient")
    return summary, concordance


def _curve(group: str, frame: pd.DataFrame) -> Curve:
    fit = KaplanMeierFitter().fit(frame["time"], frame["event"])
    steps = pd.concat([fit.survival_function_, fit.confidence_interval_], axis=1).set_axis(
        ["survival", "low", "high"], axis=1
    )
    steps.loc[steps["survival"] == 0, ["low", "high"]] = np.nan  # as in R: the variance is undefined there
    return Curve(group, steps, frame["time"].to_numpy(float), frame["event"].to_numpy(bool))


def _medians(analysis: str, curve: Curve) -> MedianRow:
    median, low, high = (_half_time(curve.steps[name]) for name in ("survival", "low", "high"))
    unreached = [
        name for name, value in (("median", median), ("lower limit", low), ("upper limit", high)) if value is None
    ]
    return MedianRow(
        group=curve.group,
        n=len(curve.times),
        events=int(curve.events.sum()),
        median=median,
        ci_low=low,
        ci_high=high,
        note=f"{', '.join(unreached)} not reached" if unreached else None,
        analysis=analysis,
    )


def _half_time(curve: pd.Series) -> float | None:
    """When the curve reaches one half. If it rests there, the middle of that stretch, as in R."""
    reached, below = curve.index[curve < 0.5 + 1e-8], curve.index[curve < 0.5 - 1e-8]
    return float(np.mean([*reached[:1], *below[:1]])) if len(reached) else None


def _logrank(analysis: str, frame: pd.DataFrame) -> LogrankRow:
    events = int(frame["event"].sum())
    row = LogrankRow(n=len(frame), events=events, analysis=analysis)
    if events < MIN_EVENTS:
        return replace(row, note=f"no test: too few events, {events} of the {MIN_EVENTS} needed")
    test = multivariate_logrank_test(frame["time"], frame["group"], frame["event"])
    return replace(row, chi2=float(test.test_statistic), df=test.degrees_of_freedom, p=float(test.p_value))
