"""The arithmetic of survival analysis, on arrays. It follows R's `survival` package."""

from dataclasses import dataclass

import numpy as np
from scipy import special

Z_95 = float(special.ndtri(0.975))
MAX_STEPS = 40
MAX_ERROR = 10  # of a standardized coefficient; one that runs off to infinity stops wherever the fit gives up


class NoFit(ArithmeticError):
    """The likelihood has no maximum."""


@dataclass(frozen=True)
class Steps:
    """A Kaplan-Meier curve at time 0, and at each time that anyone's follow-up ends. The limits are log-log."""

    times: np.ndarray
    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray


def kaplan_meier(times: np.ndarray, events: np.ndarray) -> Steps:
    distinct = np.unique(np.append(times, 0))
    index = np.searchsorted(distinct, times)
    deaths, at_risk = np.bincount(index, events, len(distinct)), _from_the_end(np.bincount(index, None, len(distinct)))
    survival = np.cumprod(1 - deaths / at_risk)
    # Where the curve reaches 0 the variance is undefined, and so are the limits.
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(deaths / at_risk / (at_risk - deaths))) / -np.log(survival)
        low, high = survival ** np.exp(Z_95 * error), survival ** np.exp(-Z_95 * error)
    return Steps(distinct, survival, low, high)


def time_at(times: np.ndarray, curve: np.ndarray, level: float) -> float | None:
    """When a curve comes down to a level. If it rests there, the middle of that stretch."""
    reached, below = times[curve < level + 1e-8], times[curve < level - 1e-8]
    return float(np.mean([*reached[:1], *below[:1]])) if len(reached) else None


def logrank(times: np.ndarray, events: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """Chi-square and its degrees of freedom. `groups` are numbered from 0."""
    distinct, index = np.unique(times, return_inverse=True)
    leaving, deaths = np.zeros((2, len(distinct), groups.max() + 1))
    np.add.at(leaving, (index, groups), 1)
    np.add.at(deaths, (index, groups), events)
    at_risk = _from_the_end(leaving)
    everyone, died = at_risk.sum(axis=1), deaths.sum(axis=1)
    shares = at_risk / everyone[:, None]
    excess = deaths.sum(axis=0) - died @ shares
    weights = died * (everyone - died) / np.maximum(everyone - 1, 1)
    variance = np.diag(weights @ shares) - (shares.T * weights) @ shares
    freedom = np.count_nonzero(died @ shares) - 1  # a group that is gone before the first event says nothing
    return float(excess @ np.linalg.pinv(variance, 1e-10, hermitian=True) @ excess), int(freedom)


def chi2_p(chi2: float, freedom: int) -> float:
    return float(special.chdtrc(freedom, chi2))


@dataclass(frozen=True)
class Likelihood:
    """Cox's partial likelihood at some coefficients, with a row for each event."""

    logarithm: float
    residuals: np.ndarray  # Schoenfeld's: (events, terms)
    variances: np.ndarray  # (events, terms, terms)


class CoxModel:
    """With Efron's method for ties. A row is at risk after its start, and up to its stop."""

    def __init__(self, starts: np.ndarray, stops: np.ndarray, events: np.ndarray, terms: np.ndarray) -> None:
        self._dead = np.flatnonzero(events)[np.argsort(stops[events], kind="stable")]
        times, self._time_of_event, self._ties = np.unique(stops[self._dead], return_inverse=True, return_counts=True)
        self._entered, self._left = (np.searchsorted(times, edges, "right") for edges in (starts, stops))
        among_ties = np.arange(len(self._dead)) - (np.cumsum(self._ties) - self._ties)[self._time_of_event]
        self._share_gone = among_ties / self._ties[self._time_of_event]

        self._spreads = terms.std(axis=0)
        self._terms = (terms - terms.mean(axis=0)) / self._spreads
        standardized, self._fit = self._maximize()
        errors = np.sqrt(np.abs(np.diag(np.linalg.inv(self._fit.variances.sum(axis=0)))))
        if not (errors < MAX_ERROR).all():
            raise NoFit
        self.coefficients, self.errors = standardized / self._spreads, errors / self._spreads

    def proportionality(self, terms: list[int]) -> float:
        """Chi-square for a drift of these terms' effects with time, on the Kaplan-Meier scale, as in `cox.zph`."""
        survival = np.cumprod(1 - self._ties / self._at_risk(np.ones(len(self._terms))))
        time = -np.append(1, survival[:-1])[self._time_of_event]
        time -= time.mean()
        plain, mixed, timed = (np.tensordot(time**power, self._fit.variances, 1) for power in range(3))
        information = (timed - mixed @ np.linalg.solve(plain, mixed))[np.ix_(terms, terms)]
        score = (time @ self._fit.residuals)[terms]
        return float(score @ np.linalg.pinv(information, hermitian=True) @ score)

    def _maximize(self) -> tuple[np.ndarray, Likelihood]:
        coefficients = np.zeros(self._terms.shape[1])
        best = self._likelihood(coefficients)
        step = None
        for _ in range(MAX_STEPS):
            if step is None:
                try:
                    step = np.linalg.solve(best.variances.sum(axis=0), best.residuals.sum(axis=0))
                except np.linalg.LinAlgError:
                    break
            if np.abs(step).max() < 1e-9:
                return coefficients, best
            tried = self._likelihood(coefficients + step)
            if np.isfinite(tried.logarithm) and tried.logarithm >= best.logarithm - 1e-9:
                coefficients, best, step = coefficients + step, tried, None
            else:
                step = step / 2
        raise NoFit

    def _likelihood(self, coefficients: np.ndarray) -> Likelihood:
        log_risks = self._terms @ coefficients
        log_risks -= log_risks.max()
        # The sums of weights, of terms and of their products, in one matrix.
        padded = np.column_stack([np.ones(len(log_risks)), self._terms])
        moments = np.einsum("n,ni,nj->nij", np.exp(log_risks), padded, padded)
        of_dead = np.add.reduceat(moments[self._dead], np.cumsum(self._ties) - self._ties)
        sums = self._at_risk(moments)[self._time_of_event]
        sums -= self._share_gone[:, None, None] * of_dead[self._time_of_event]
        with np.errstate(divide="ignore", invalid="ignore"):
            means, squares = sums[:, 0, 1:] / sums[:, 0, :1], sums[:, 1:, 1:] / sums[:, :1, :1]
            logarithm = float((log_risks[self._dead] - np.log(sums[:, 0, 0])).sum())
            return Likelihood(logarithm, self._terms[self._dead] - means, squares - means[:, None] * means[..., None])

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """The sum over the rows at risk, at each time that has an event."""
        changes = np.zeros((len(self._ties) + 1, *values.shape[1:]))
        np.add.at(changes, self._left, values)
        np.subtract.at(changes, self._entered, values)
        return _from_the_end(changes)[1:]


def c_index(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> tuple[float, np.ndarray]:
    """Harrell's C-index, and each patient's influence on it, whose root sum of squares is its standard error."""
    # Someone censored on the day of a death outlived it.
    order = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks = np.unique(risks, return_inverse=True)[1]
    outlived_by, net_lower = _later(order, ranks, np.ones(len(times), bool))
    outlives, net_higher = _later(order.max() - order, ranks.max() - ranks, events)
    comparable = outlived_by * events + outlives
    agreeing = (comparable + net_lower * events + net_higher) / 2
    pairs = comparable.sum() / 2 or np.nan
    index = agreeing.sum() / 2 / pairs
    return float(index), (agreeing - index * comparable) / pairs


def _later(order: np.ndarray, ranks: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many counted rows come later; and of those, how many more rank lower than rank higher."""
    span = order.max() + 1

    def later_in(own_groups: np.ndarray, groups: np.ndarray) -> np.ndarray:
        keys = np.sort((own_groups * span + order)[counted])
        return np.searchsorted(keys, (groups + 1) * span) - np.searchsorted(keys, groups * span + order, "right")

    # Two ranks first differ in one bit, so each pair is met once, and no pair has to be listed.
    net = np.zeros(len(order), int)
    for bit in range(int(ranks.max()).bit_length()):
        prefix = ranks >> bit
        net += np.where(prefix & 1, 1, -1) * later_in(prefix, prefix ^ 1)
    return later_in(0 * ranks, 0 * ranks), net


def _from_the_end(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1], axis=0)[::-1]
