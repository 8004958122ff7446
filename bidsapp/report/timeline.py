"""The geometry of a subject's timeline charts. The template draws them as SVG; matplotlib takes too long to import."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bidsapp.labels import ENHANCING, FLAIR, LABEL_COLORS
from bidsapp.measure.rows import BurdenRow
from bidsapp.measure.volumes import Volumes
from bidsapp.response.change import AREA, VOLUME, Scale
from bidsapp.response.records import Patient, Rano, Timepoint
from bidsapp.response.rows import ResponseRow
from bidsapp.response.surgeries import MARKED_POSTOP_DAYS

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 900, 200, 60, 40, 34, 38


@dataclass(frozen=True)
class Point:
    row: ResponseRow
    value: float | None
    call: Rano | None = None
    reason: str | None = None
    nadir_session: str | None = None


def timeline_charts(patient: Patient, rows: Sequence[ResponseRow], burden: Sequence[BurdenRow]) -> list[dict[str, Any]]:
    """Without dates, sessions are evenly spaced."""
    dated = any(row.day is not None for row in rows)
    times = {row.session_id: row.day or 0 for row in rows if row.day is not None}
    times = times or {row.session_id: index for index, row in enumerate(rows)}
    if len(times) < 2:
        return []
    known = {"surgery": patient.surgery_day, "end of radiotherapy": patient.rt_end_day}
    events = [(name, day) for name, day in known.items() if dated and day is not None]
    operated = [row for row in rows if row.timepoint == Timepoint.POSTOP and row.session_id in times]
    surgery_day = patient.surgery_day if dated else None
    if operated and surgery_day is not None and times[operated[0].session_id] - surgery_day <= MARKED_POSTOP_DAYS:
        operated = operated[1:]  # that surgery is drawn already
    events += [("post-operative", times[row.session_id]) for row in operated]
    span = [*times.values(), *(day for _, day in events)]
    first, last = min(span), max(max(span), min(span) + 1)

    def x(time: float) -> float:
        return round(LEFT + 20 + (time - first) / (last - first) * (WIDTH - LEFT - RIGHT - 20), 1)

    axis = {
        "events": [(name, x(day)) for name, day in events],
        "x_ticks": [(f"{t:g}", x(t)) for t in _ticks(first, last, 8)]
        if dated
        else [(name, x(t)) for name, t in times.items()],
        "x_title": f"days from {patient.day_zero}" if dated else "",
    }
    places = {name: x(time) for name, time in times.items()}
    volumes = {row.session_id: row.volumes for row in burden}
    enhancing, areas, nonenhancing = [], [], []
    for row in (row for row in rows if row.session_id in places):
        own = volumes.get(row.session_id, Volumes())
        enhancing.append(
            Point(row, own.enhancing_ml, row.rano_volume, row.rano_volume_reason, row.enhancing_nadir_session)
        )
        areas.append(Point(row, row.assessed_spd_mm2, row.rano_2d, row.rano_2d_reason, row.spd_nadir_session))
        nonenhancing.append(Point(row, own.nonenhancing_ml))
    charts = [
        _chart(enhancing, places, "Enhancing volume (mL)", VOLUME, LABEL_COLORS[ENHANCING]),
        _chart(areas, places, "Sum of products, targets and new lesions (mm\u00b2)", AREA, "#0072b2"),
        _chart(nonenhancing, places, "Non-enhancing volume (mL)", VOLUME, LABEL_COLORS[FLAIR]),
    ]
    return [chart | axis for chart in charts if chart["points"]]


def thresholds(series: Sequence[Point], scale: Scale) -> list[tuple[str, str, float]]:
    """Each is a call, a session, and the value that gives it there."""
    values = {point.row.session_id: point.value for point in series if point.value is not None}
    limits, preliminary = [], None
    for point in series:
        name = point.row.session_id
        if point.nadir_session in values:
            # A repeat scan is held against the preliminary PD that it is to confirm.
            reference = values[preliminary or point.nadir_session]
            limits.append(("PD", name, max(reference * (1 + scale.progression / 100), scale.measurable)))
            if (baseline := values.get(point.row.baseline_session or "", 0)) >= scale.measurable:
                limits.append(("PR", name, baseline * (1 + scale.partial / 100)))
        if point.call == Rano.PRELIMINARY_PD and name in values:
            preliminary = preliminary or name
        elif point.call not in (None, Rano.PRELIMINARY_PD):
            preliminary = None
    return limits


def _chart(series: Sequence[Point], x: Mapping[str, float], title: str, scale: Scale, color: str) -> dict[str, Any]:
    values = {point.row.session_id: point.value for point in series if point.value is not None}
    nadirs = {point.row.session_id: point.nadir_session for point in series if point.nadir_session in values}
    limits = thresholds(series, scale)
    top = max([*values.values(), *(value for *_, value in limits), 1])

    def y(value: float) -> float:
        return round(HEIGHT - BOTTOM - value / top * (HEIGHT - TOP - BOTTOM - 8), 1)

    points = [
        {
            "session": name,
            "value": values[name],
            "x": x[name],
            "y": y(values[name]),
            "call": point.call,
            "reason": point.reason,
            "nadir": name in nadirs.values(),
        }
        for point in series
        if (name := point.row.session_id) in values
    ]
    return {
        "title": title,
        "color": color,
        "points": points,
        "limits": [(kind, x[name], y(value)) for kind, name, value in limits],
        "y_ticks": [(f"{tick:g}", y(tick)) for tick in _ticks(0, top, 4)],
        "box": {
            "width": WIDTH,
            "height": HEIGHT,
            "left": LEFT,
            "right": WIDTH - RIGHT,
            "top": TOP,
            "bottom": HEIGHT - BOTTOM,
        },
    }


def _ticks(first: float, last: float, most: int) -> list[float]:
    power = 10 ** math.floor(math.log10((last - first) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (last - first) / (power * factor) <= most)
    return [index * step for index in range(math.ceil(first / step), math.floor(last / step) + 1)]
