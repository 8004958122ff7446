"""Statistics as a paper prints them."""

import math

from bidsapp.cohort.rows import CoxRow


def p_value(p: float | None) -> str:
    """With a third digit wherever two would round it across 0.05."""
    if p is None:
        return "n/a"
    if p < 0.001:
        return "< 0.001"
    if 0.0495 <= p < 0.05:
        return f"{math.floor(p * 1e4) / 1e4:.4f}"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_text(p: float | None) -> str:
    value = p_value(p)
    return f"p {value}" if value.startswith("<") else f"p = {value}"


def hazard_ratio(term: CoxRow) -> str:
    """With its limits, and enough decimals to tell the three apart."""
    if term.hr is None or term.ci_low is None or term.ci_high is None:
        return "n/a"
    smallest = min(term.ci_high - term.ci_low, 10 * term.ci_low)
    decimals = min(max(1 - math.floor(math.log10(smallest or 1)), 2), 8)
    return f"{term.hr:.{decimals}f} ({term.ci_low:.{decimals}f} to {term.ci_high:.{decimals}f})"


def with_limits(value: float | None, low: float | None, high: float | None, decimals: int, missing: str) -> str:
    def text(number: float | None) -> str:
        return missing if number is None else f"{number:.{decimals}f}"

    return text(value) if low is None and high is None else f"{text(value)} ({text(low)} to {text(high)})"
