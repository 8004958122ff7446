"""Waterfall, spider and swimmer plots, as SVG."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from bidsapp.cohort.scales import Scale as CallScale
from bidsapp.cohort.survival import DAYS_IN_MONTH
from bidsapp.report.plots import GRAY, LETTER, month_ticks, plot, svg
from bidsapp.response.assess import Assessment
from bidsapp.response.change import Scale
from bidsapp.response.outcome import overall_survival
from bidsapp.response.records import Rano

CALLS = {
    Rano.CR: ("#003f6b", "*"),
    Rano.PR: ("#0072b2", "v"),
    Rano.MR: ("#56b4e9", "<"),
    Rano.SD: ("#999999", "o"),
    Rano.PRELIMINARY_PD: ("#e69f00", "D"),
    Rano.PD: ("#d55e00", "^"),
}
CAP_PERCENT = 200
LEGEND = 1.45  # inches
NAMED_LANES, LANE = 120, 0.125  # patients; inches


def waterfall(changes: Sequence[tuple[float, Rano]], scale: Scale, measure: str) -> str:
    """Each patient's best change from baseline in percent, with their best response."""
    changes = sorted(changes, reverse=True)
    x_title, y_title = f"Patients with disease at baseline (n = {len(changes)})", _percent_title(changes[0][0])
    with plot(f"best change in {measure}", x_title, y_title, right=LEGEND) as axes:
        half = 0.42 if len(changes) < 100 else 0.5
        heights = [min(change, CAP_PERCENT) for change, _ in changes]
        bars = [[(x - half, 0), (x - half, y), (x + half, y), (x + half, 0)] for x, y in enumerate(heights)]
        axes.add_collection(PolyCollection(bars, facecolors=[CALLS[call][0] for _, call in changes], linewidths=0))
        _thresholds(axes, scale, max(heights))
        axes.set(xlim=(-1, len(changes)), xticks=[])
        _call_legend(axes, {call for _, call in changes})
        return svg(axes)


def spider(courses: Sequence[tuple[np.ndarray, Rano]], scale: Scale, measure: str) -> str:
    """Each patient's (days, percent) from baseline, with their best response."""
    lines = [course / [DAYS_IN_MONTH, 1] for course, _ in courses]
    last_month, highest = np.concatenate(lines).max(axis=0)
    title = f"change in {measure} over time (n = {len(courses)})"
    with plot(title, "Months from baseline", _percent_title(highest), right=LEGEND) as axes:
        # One path for each color draws many times faster than one for each patient.
        for call, (color, _) in reversed(CALLS.items()):
            if own := [np.vstack([line, [np.nan] * 2]) for line, (_, best) in zip(lines, courses) if best == call]:
                axes.plot(*np.vstack(own).T, color=color, linewidth=1.1 if len(lines) < 100 else 0.4, alpha=0.8)
        _thresholds(axes, scale, min(highest, CAP_PERCENT))
        _months(axes, last_month)
        _call_legend(axes, {call for _, call in courses})
        return svg(axes)


def swimmer(assessments: Sequence[Assessment], scale: CallScale, measure: str) -> str:
    """A bar for each patient, from day zero to the end of follow-up, with each call. It grows with the cohort."""

    def end(assessment: Assessment) -> float:
        days = [row.day for row in assessment.rows if row.day is not None]
        return max([overall_survival(assessment.patient).os_days or 0, *days]) / DAYS_IN_MONTH

    ordered = sorted(assessments, key=end)
    count, ends = len(ordered), list(map(end, ordered))
    names = [one.patient.participant_id for one in ordered] if count <= NAMED_LANES else []
    height = max(count * LANE, 1.3) if names else 7
    left = min(0.2 + 0.85 * LETTER * max(map(len, names)), 3) if names else 0.3
    title = f"each patient's RANO calls by {measure}, as known on the day (n = {count})"
    with plot(title, "Months from day zero", height=height, left=left, right=LEGEND) as axes:
        lanes = [[(0, lane), (month, lane)] for lane, month in enumerate(ends)]
        axes.add_collection(LineCollection(lanes, colors="#d0d7de", linewidths=min(50 * height / count, 6), zorder=1))
        size, marks = 5.5 if names else 2, defaultdict(list)
        for lane, assessment in enumerate(ordered):
            for visit, row in zip(assessment.patient.visits, assessment.rows):
                if row.day is not None:
                    marks[scale.call(visit, row)].append((row.day / DAYS_IN_MONTH, lane))
            if names:
                axes.text(
                    -0.01, lane, names[lane], transform=axes.get_yaxis_transform(), ha="right", va="center", size=7
                )
        for call, (color, marker) in CALLS.items():
            if marks[call]:
                axes.plot(*zip(*marks[call]), marker, color=color, markersize=size, markeredgewidth=0, label=call)
        if dead := [(ends[lane], lane) for lane, one in enumerate(ordered) if overall_survival(one.patient).died]:
            axes.plot(*zip(*dead), "x", color="black", markersize=size, markeredgewidth=size / 6, label="death")
        axes.set(ylim=(-0.7, count - 0.3), yticks=[])
        _months(axes, max(ends))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=6 / size)
        return svg(axes)


def _percent_title(highest: float) -> str:
    return f"% from baseline, cut at +{CAP_PERCENT}" if highest > CAP_PERCENT else "% from baseline"


def _months(axes: Axes, last_month: float) -> None:
    last_month = max(last_month, 1) * 1.03
    axes.set(xlim=(0, last_month), xticks=month_ticks(last_month))


def _thresholds(axes: Axes, scale: Scale, highest: float) -> None:
    for level, dashes in ((0, "-"), (scale.progression, "--"), (scale.partial, "--")):
        axes.axhline(level, color=GRAY, linestyle=dashes, linewidth=0.7)
    axes.set_ylim(-105, max(highest, scale.progression) + 5)


def _call_legend(axes: Axes, calls: set[Rano]) -> None:
    handles = [
        Line2D([], [], color=color, marker="s", linestyle="", label=call)
        for call, (color, _) in CALLS.items()
        if call in calls
    ]
    axes.legend(handles=handles, title="Best response", loc="upper left", bbox_to_anchor=(1, 1))
