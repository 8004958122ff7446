"""Bland-Altman plots, ROC curves and the importance of features, as SVG."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np

from bidsapp.report.plots import DASHES, GRAY, LETTER, LINE, PALETTE, plot, svg


def bland_altman_plot(title: str, pairs: np.ndarray, limits: Sequence[float]) -> str:
    """`limits` are the bias and the limits of agreement."""
    difference = "Second scan minus first" if title.startswith("double") else "gliometry minus the reference"
    with plot(f"{title} (n = {len(pairs)})", "Mean of the two", difference, left=0.95, right=1.2) as axes:
        axes.yaxis.set_label_coords(-0.15, 0.5)
        axes.plot(pairs.mean(axis=1), pairs[:, 1] - pairs[:, 0], "o", color=PALETTE[0], markersize=4, alpha=0.7)
        for limit, name, dashes in zip(limits, ("bias", "lower", "upper"), ("-", "--", "--")):
            axes.axhline(limit, color=GRAY, linestyle=dashes, linewidth=0.8)
            if name == "bias" or limits[1] != limits[2]:
                text = f"{name} {limit:.0f}" if abs(limit) >= 100 else f"{name} {limit:.3g}"
                axes.text(1.02, limit, text, transform=axes.get_yaxis_transform(), va="center", color=GRAY)
        return svg(axes)


def roc_plot(title: str, curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """Each curve, under its name in the legend, is its false and true positive rates."""
    with plot(title, "1 - specificity", "Sensitivity", height=3.3, right=2.45) as axes:
        for (name, rates), color, dashes in zip(curves.items(), cycle(PALETTE), cycle(DASHES)):
            axes.plot(*rates, color=color, linestyle=dashes, label=name, clip_on=False)
        axes.plot([0, 1], [0, 1], color="#999999", linewidth=0.6)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return svg(axes)


def importance_plot(title: str, x_title: str, values: Mapping[str, float]) -> str:
    left = min(0.25 + 0.8 * LETTER * max(map(len, values)), 4.5)
    with plot(title, x_title, height=1.15 * LINE * (len(values) + 1), left=left) as axes:
        axes.barh(range(len(values)), list(values.values()), color=PALETTE[0])
        axes.set_yticks(range(len(values)), list(values), size=7.5)
        axes.set_ylim(len(values) - 0.4, -0.6)
        return svg(axes)
