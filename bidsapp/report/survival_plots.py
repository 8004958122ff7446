"""Kaplan-Meier curves and forest plots, as SVG."""

import textwrap
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bidsapp.cohort.facts import column_title
from bidsapp.cohort.rows import CoxRow
from bidsapp.cohort.survival import EVERYONE, Analysis, Curve, Question
from bidsapp.report.numbers import hazard_ratio, p_text, p_value
from bidsapp.report.plots import DASHES, GRAY, LINE, PALETTE, WIDTH, capitalized, month_ticks, plot, svg

LEFT = 0.75


def kaplan_meier(analysis: Analysis) -> str:
    """Each group's whole name stands above its numbers at risk, where it covers no curve however long it is."""
    question, curves = analysis.question, analysis.curves
    scale = question.months or 1
    names = [textwrap.wrap("All patients" if one.group == EVERYONE else one.group, 78) for one in curves]
    below = 0.85 + sum(LINE * (len(lines) + 1) + 0.05 for lines in names)
    x_title = "Months" if question.months else "Time"
    x_title += f" from {question.start}" if question.start else ""
    y_title = "Probability of no progression" if question.endpoint == "ttp" else "Survival probability"
    with plot(question.title, x_title, y_title, left=LEFT, below=below) as axes:
        last = max(*(curve.times.max() * scale for curve in curves), 1e-3) * 1.03
        ticks = month_ticks(last) if question.months and last > 2 else MaxNLocator(7).tick_values(0, last)
        ticks = [tick for tick in ticks if tick <= last]
        axes.set(ylim=(0, 1.02), xlim=(0, last), xticks=ticks, yticks=np.linspace(0, 1, 5))
        for test in (test for test in analysis.logrank if test.p is not None):
            axes.text(1, 1, f"Log-rank {p_text(test.p)}", transform=axes.transAxes, ha="right", va="top")

        inches, y = axes.figure.figure.dpi_scale_trans, below - 0.68
        axes.figure.text(0.07, y, "Number at risk", transform=inches, weight="bold")
        for curve, lines, color, dashes in zip(curves, names, cycle(PALETTE), cycle(DASHES)):
            _draw_curve(axes, curve, scale, color, dashes)
            y -= 0.05
            key = Line2D([0.1, 0.5], [y - 0.11] * 2, color=color, linestyle=dashes, transform=inches)
            axes.figure.add_artist(key)
            for line in lines:
                y -= LINE
                axes.figure.text(LEFT - 0.12, y, line, transform=inches)
            y -= LINE
            for tick in ticks:
                at_risk = np.count_nonzero((curve.times * scale).round(6) >= tick)
                x = LEFT + tick / last * axes.get_position().width * WIDTH
                axes.figure.text(x, y, str(at_risk), transform=inches, ha="center", color=GRAY)
        return svg(axes)


def _draw_curve(axes: Axes, curve: Curve, scale: float, color: str, dashes: str) -> None:
    steps = curve.steps
    times = steps.times * scale
    axes.step([0, *times], [1, *steps.survival], where="post", color=color, linestyle=dashes)
    # The limits are undefined where the curve falls to 0, but the band runs on up to that day.
    low, high = (np.nan_to_num(limit) for limit in (steps.low, steps.high))
    axes.fill_between(times, low, high, step="post", color=color, alpha=0.12, linewidth=0)
    censored = np.isin(steps.times, curve.times[~curve.events])
    axes.plot(times[censored], steps.survival[censored], "|", color=color, markersize=5)


def forest(question: Question, terms: Sequence[CoxRow]) -> str:
    labels = [textwrap.wrap(term_title(question, term), 32) for term in terms]
    rows = np.array([len(lines) + 0.7 for lines in labels])
    places, height = rows.cumsum() - rows / 2, (rows.sum() + 1.3) * LINE
    x_title = f"Hazard ratio ({terms[0].n} patients, {terms[0].events} events)"
    with plot(f"Cox model: {question.title}", x_title, height=height, left=2.35, right=2.15) as axes:
        # On a linear axis of logarithms, which is far quicker to draw than matplotlib's own scale.
        ratios, lows, highs = np.log2(np.array([[term.hr, term.ci_low, term.ci_high] for term in terms], float)).T
        first, last = int(np.floor(min(lows.min(), -1))), int(np.ceil(max(highs.max(), 1)))
        step = -(-(last - first) // 4)
        powers = [power for power in range(first, last + 1) if power % step == 0]
        axes.set_xticks(powers, [f"{2.0**power:.3g}" for power in powers])
        axes.set(xlim=(first, last), ylim=(rows.sum(), -1.3), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.axvline(0, color=GRAY, linewidth=0.8, linestyle="--")
        axes.hlines(places, lows, highs, color=PALETTE[0])
        axes.plot(ratios, places, "s", color=PALETTE[0], markersize=4)

        def write(y: float, cells: Sequence[str], weight: str = "normal") -> None:
            for x, text in zip((-1.14, 1.05, 1.8), cells):
                axes.text(x, y, text, transform=axes.get_yaxis_transform(), va="center", size=8.5, weight=weight)

        write(-0.6, ["", "HR (95% CI)", "p"], "bold")
        for y, lines, term in zip(places, labels, terms):
            write(y, ["\n".join(lines), hazard_ratio(term), p_value(term.p)])
        return svg(axes)


def term_title(question: Question, term: CoxRow) -> str:
    name = capitalized(column_title(question.by if term.term == question.term and question.by else str(term.term)))
    return f"{name}, per unit" if term.level is None else f"{name}: {term.level} vs {term.reference}"
