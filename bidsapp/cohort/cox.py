"""Cox models of a frame with `time`, `event` and `group`. With `start`, its rows are intervals of a patient's time."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bidsapp.cohort.facts import in_natural_order
from bidsapp.cohort.hazards import Z_95, CoxModel, NoFit, c_index, chi2_p
from bidsapp.cohort.rows import CoxRow, ProportionalityRow

MIN_EVENTS = 5  # for a test, and for each term of a model
WHOLE_MODEL = "all terms"


@dataclass(frozen=True)
class CoxResult:
    terms: list[CoxRow] = field(default_factory=list)
    proportionality: list[ProportionalityRow] = field(default_factory=list)


def cox(
    analysis: str, frame: pd.DataFrame, covariates: pd.DataFrame, reference: str | None = None, by: str = "group"
) -> CoxResult:
    """`covariates` shares the frame's index; patients who lack one are left out."""
    variables = covariates.drop(columns=by, errors="ignore").reindex(frame.index)
    variables[by] = frame["group"].to_numpy()
    kept, events = variables.notna().all(axis=1).to_numpy(), frame["event"].to_numpy(bool)
    notes = []
    for name, values in variables.items():
        if not pd.api.types.is_numeric_dtype(values) and events[kept].any():
            for level in sorted(set(values[kept]) - set(values[kept & events])):
                # Its hazard ratio tends to 0, and the others to what they are without its patients.
                kept = kept & (values != level).to_numpy()
                notes.append(CoxRow(term=name, level=level, note=f"{name} {level} has no events, and is left out"))
    result = _fitted(frame[kept], variables[kept], reference, by)
    return CoxResult(
        [replace(row, analysis=analysis) for row in result.terms + notes],
        [replace(row, analysis=analysis) for row in result.proportionality],
    )


def _fitted(frame: pd.DataFrame, variables: pd.DataFrame, reference: str | None, by: str) -> CoxResult:
    times, events = frame["time"].to_numpy(float), frame["event"].to_numpy(bool)
    counts = CoxRow(n=frame.index.nunique(), events=int(events.sum()))

    def no_model(cause: str) -> CoxResult:
        return CoxResult([replace(counts, note=f"no Cox model: {cause}")])

    terms, columns = _terms(variables, counts, reference, by)
    if not terms:
        return no_model("nothing varies among the patients who can be used")
    if events.sum() < MIN_EVENTS * len(terms):
        return no_model(f"too few events, {events.sum()} for {len(terms)} terms; each needs {MIN_EVENTS}")
    values = np.column_stack(columns)
    if np.linalg.matrix_rank((values - values.mean(axis=0)) / values.std(axis=0)) < len(terms):
        return no_model("one term is a combination of the others")
    starts = frame["start"].to_numpy(float) if "start" in frame else np.full(len(frame), -np.inf)
    try:
        model = CoxModel(starts, times, events, values)
    except (NoFit, np.linalg.LinAlgError):
        return no_model("the fit did not converge")

    # Rounded, since equal patients must tie whatever order their products were summed in.
    concordance = None if "start" in frame else c_index(times, events, (values @ model.coefficients).round(10))[0]
    rows = []
    for term, coef, error in zip(terms, model.coefficients.tolist(), model.errors.tolist()):
        low, hr, high = np.exp([coef - Z_95 * error, coef, coef + Z_95 * error]).tolist()
        p = chi2_p((coef / error) ** 2, 1)
        rows.append(replace(term, hr=hr, ci_low=low, ci_high=high, coef=coef, p=p, c_index=concordance))
    return CoxResult(rows, _proportionality(model, [str(term.term) for term in terms]))


def _terms(
    variables: pd.DataFrame, counts: CoxRow, reference: str | None, by: str
) -> tuple[list[CoxRow], list[np.ndarray]]:
    terms, columns = [], []
    for name, values in variables.items():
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
        for level in in_natural_order(levels):
            if level != base:
                terms.append(replace(counts, term=name, level=level, reference=base))
                columns.append((values == level).to_numpy(float))
    return terms, columns


def _proportionality(model: CoxModel, names: list[str]) -> list[ProportionalityRow]:
    """The levels of a category are tested together."""
    tests = [(name, [index for index, other in enumerate(names) if other == name]) for name in dict.fromkeys(names)]
    rows = []
    for name, terms in [*tests, (WHOLE_MODEL, list(range(len(names))))]:
        chi2 = model.proportionality(terms)
        rows.append(ProportionalityRow(term=name, chi2=chi2, df=len(terms), p=chi2_p(chi2, len(terms))))
    return rows
