"""Cohort figures, as SVG."""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bidsapp.cohort.scales import Scale as CallScale
from bidsapp.cohort.survival import Analysis
from bidsapp.response.assess import Assessment
from bidsapp.response.change import Scale
from bidsapp.response.records import Rano

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
CALLS = {
    Rano.CR: ("#003f6b", "*"),
    Rano.PR: ("#0072b2", "v"),
    Rano.MR: ("#56b4e9", "<"),
    Rano.SD: ("#999999", "o"),
    Rano.PRELIMINARY_PD: ("#e69f00", "D"),
    Rano.PD: ("#d55e00", "^"),
}
CAP_PERCENT = 200
STYLE: Any = {
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "gliometry",
    "text.parse_math": False,  # a dollar sign in a group's name is only that
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def kaplan_meier(analysis: Analysis) -> str:
    curves = analysis.curves
    with _axes(analysis.name, analysis.time_title, "Share without the event") as axes:
        handles = []
        for curve, color, dashes in zip(curves, cycle(PALETTE), cycle(("-", "--", "-.", ":"))):
            steps = curve.steps
            handles += axes.step(steps.index, steps["survival"], where="post", color=color, linestyle=dashes)
            axes.fill_between(
                steps.index, steps["low"], steps["high"], step="post", color=color, alpha=0.12, linewidth=0
            )
            censored = np.unique(curve.times[~curve.events])
            axes.plot(censored, steps["survival"].loc[censored], "|", color=color, markersize=5)
        axes.set(ylim=(0, 1.02), xlim=(0, max(*(curve.times.max() for curve in curves), 1) * 1.03))
        if len(curves) > 1:
            axes.legend(handles, [curve.group[:40] for curve in curves], loc="upper right")
        ticks = [tick for tick in axes.get_xticks() if tick <= axes.get_xlim()[1]]
        below: dict[str, Any] = {
            "xycoords": axes.get_xaxis_transform(),
            "textcoords": "offset points",
            "annotation_clip": False,
        }
        axes.annotate("At risk", (0, 0), (-18, -40), ha="right", weight="bold", **below)
        for row, curve in enumerate(curves):
            axes.annotate(curve.group[:20], (0, 0), (-18, -52 - 12 * row), ha="right", **below)
            for tick in ticks:
                axes.annotate(str((curve.times >= tick).sum()), (tick, 0), (0, -52 - 12 * row), ha="center", **below)
        return _svg(axes)


def waterfall(changes: Sequence[tuple[float, Rano]], scale: Scale) -> str:
    """Each patient's best change from baseline in percent, with their best response."""
    changes = sorted(changes, reverse=True)
    with _axes(
        f"best change in {scale.name}",
        f"Patients with disease at baseline (n = {len(changes)})",
        f"% from baseline, cut at +{CAP_PERCENT}",
    ) as axes:
        half = 0.42 if len(changes) < 100 else 0.5
        heights = [min(change, CAP_PERCENT) for change, _ in changes]
        bars = [[(x - half, 0), (x - half, y), (x + half, y), (x + half, 0)] for x, y in enumerate(heights)]
        axes.add_collection(PolyCollection(bars, facecolors=[CALLS[call][0] for _, call in changes], linewidths=0))
        _thresholds(axes, scale, max(heights))
        axes.set(xlim=(-1, len(changes)), xticks=[])
        _call_legend(axes, {call for _, call in changes}, "s")
        return _svg(axes)


def spider(courses: Sequence[tuple[np.ndarray, Rano]], scale: Scale) -> str:
    """Each patient's (days, percent) from baseline, with their best response."""
    with _axes(
        f"change in {scale.name} over time", "Days from baseline", f"% from baseline, cut at +{CAP_PERCENT}"
    ) as axes:
        colors, alpha = [CALLS[call][0] for _, call in courses], 0.9 if len(courses) < 50 else 0.35
        axes.add_collection(
            LineCollection([course for course, _ in courses], colors=colors, linewidths=1.2, alpha=alpha)
        )
        points = np.concatenate([course for course, _ in courses])
        _thresholds(axes, scale, min(points[:, 1].max(), CAP_PERCENT))
        axes.set_xlim(0, max(points[:, 0].max(), 1) * 1.03)
        _call_legend(axes, {call for _, call in courses}, "s")
        return _svg(axes)


def swimmer(assessments: Sequence[Assessment], scale: CallScale) -> str:
    """A bar for each patient, from day zero to the end of follow-up, with each call."""

    def end(assessment: Assessment) -> float:
        return max([assessment.patient.os_days or 0, *(row.day for row in assessment.rows if row.day is not None)])

    ordered = sorted(assessments, key=end)
    few = len(ordered) <= 30
    with _axes("each patient's course", "Days from day zero", "" if few else f"Patients (n = {len(ordered)})") as axes:
        axes.hlines(
            range(len(ordered)), 0, list(map(end, ordered)), color="#d0d7de", linewidth=min(200 / len(ordered), 7)
        )
        size = 6 if few else 2
        marks = defaultdict(list)
        for bar, assessment in enumerate(ordered):
            for visit, row in zip(assessment.patient.visits, assessment.rows):
                if row.day is not None:
                    marks[scale.call(visit, row)].append((row.day, bar))
        for call, (color, marker) in CALLS.items():
            if marks[call]:
                axes.plot(*zip(*marks[call]), marker, color=color, markersize=size, markeredgewidth=0, label=call)
        if deaths := [
            (end(one), bar) for bar, one in enumerate(ordered) if one.patient.os_event and one.patient.os_days
        ]:
            axes.plot(*zip(*deaths), "x", color="black", markersize=size, markeredgewidth=size / 6, label="death")
        names = [assessment.patient.participant_id for assessment in ordered] if few else []
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(-0.7, len(ordered) - 0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=6 / size)
        return _svg(axes)


def bland_altman_plot(title: str, pairs: np.ndarray, limits: Sequence[float]) -> str:
    with _axes(title, "Mean of the two", "Difference: second or automatic minus first or reference") as axes:
        axes.plot(pairs.mean(axis=1), pairs[:, 1] - pairs[:, 0], "o", color=PALETTE[0], markersize=4)
        for limit, dashes in zip(limits, ("-", "--", "--")):
            axes.axhline(limit, color="#57606a", linestyle=dashes, linewidth=0.8)
        return _svg(axes)


def roc_plot(area: float, false_positive: np.ndarray, true_positive: np.ndarray) -> str:
    with _axes(f"residual over 1 mL: AUC {area:.2f}", "1 - specificity", "Sensitivity") as axes:
        axes.plot(false_positive, true_positive, color=PALETTE[0])
        axes.plot([0, 1], [0, 1], "--", color="#999999", linewidth=0.8)
        return _svg(axes)


@contextmanager
def _axes(title: str, x_title: str, y_title: str) -> Iterator[Axes]:
    with matplotlib.rc_context(STYLE):
        axes = Figure(figsize=(6, 3.6)).subplots()
        axes.set_title(title[:1].upper() + title[1:], loc="left", fontsize=10, weight="bold")
        axes.set(xlabel=x_title, ylabel=y_title)
        yield axes


def _svg(axes: Axes) -> str:
    stream = io.StringIO()
    metadata: Mapping[str, Any] = {"Date": None, "Creator": None}
    axes.figure.figure.savefig(stream, format="svg", bbox_inches="tight", metadata=metadata)
    return stream.getvalue()


def _thresholds(axes: Axes, scale: Scale, highest: float) -> None:
    for level, dashes in ((0, "-"), (scale.progression, "--"), (scale.partial, "--")):
        axes.axhline(level, color="#57606a", linestyle=dashes, linewidth=0.7)
    axes.set_ylim(-105, max(highest, scale.progression) + 5)


def _call_legend(axes: Axes, calls: set[Rano], marker: str) -> None:
    handles = [
        Line2D([], [], color=color, marker=marker, linestyle="", label=call)
        for call, (color, _) in CALLS.items()
        if call in calls
    ]
    axes.legend(handles=handles, title="Best response", loc="upper left", bbox_to_anchor=(1, 1))
