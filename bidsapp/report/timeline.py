"""The geometry of a subject's timeline charts. The template draws them as SVG; matplotlib takes too long to import."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from bidsapp.labels import ENHANCING, FLAIR, LABEL_COLORS
from bidsapp.measure.volumes import Volumes
from bidsapp.report.visits import ShownVisit, hindsight
from bidsapp.response.assess import Assessment
from bidsapp.response.change import AREA, VOLUME, Scale
from bidsapp.response.records import Rano
from bidsapp.response.rows import ResponseRow

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 900, 215, 60, 50, 50, 50
LETTER_WIDTH, LINE_HEIGHT = 7.6, 13

Label = tuple[str, float, float]  # its text, and the middle of its base line


@dataclass(frozen=True)
class Point:
    row: ResponseRow
    value: float | None
    call: Rano | None = None  # as on the day
    reason: str | None = None
    nadir_session: str | None = None
    final: Rano | None = None
    absence: str = "n/a"  # why it has no value, if it has none


@dataclass(frozen=True)
class Axis:
    x: Mapping[str, float]  # by session
    stretches: Mapping[str, int]  # by session: the surgeries before it
    events: list[tuple[str, float]]
    ticks: list[tuple[str, float]]
    title: str


def timeline_charts(assessment: Assessment, visits: Sequence[ShownVisit]) -> list[dict[str, Any]]:
    """Those with at least two points."""
    if (axis := _axis(assessment, visits)) is None:
        return []
    enhancing, areas, nonenhancing = [], [], []
    for visit in (visit for visit in visits if visit.session_id in axis.x):
        row, absence = visit.response, visit.absence or "n/a"
        own = visit.burden.volumes if visit.burden and not visit.absence else Volumes()
        by_volume = row.rano_volume, row.rano_volume_reason, row.enhancing_nadir_session, row.rano_volume_final
        by_area = row.rano_2d, row.rano_2d_reason, row.spd_nadir_session, row.rano_2d_final
        enhancing.append(Point(row, own.enhancing_ml, *by_volume, absence))
        areas.append(Point(row, row.assessed_spd_mm2, *by_area, absence))
        nonenhancing.append(Point(row, own.nonenhancing_ml, absence=absence))
    series = (
        (enhancing, "Enhancing volume (mL)", VOLUME, LABEL_COLORS[ENHANCING]),
        (areas, "RANO sum of products, from the baseline on (mm\u00b2)", AREA, "#0072b2"),
        (nonenhancing, "Non-enhancing volume (mL)", VOLUME, LABEL_COLORS[FLAIR]),
    )
    return [_chart(*one, axis) for one in series if sum(point.value is not None for point in one[0]) > 1]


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


def _axis(assessment: Assessment, visits: Sequence[ShownVisit]) -> Axis | None:
    """Without dates, sessions are evenly spaced, if their order is known."""
    patient = assessment.patient
    days = {visit.session_id: visit.day for visit in patient.visits if visit.day is not None}
    times = days or {visit.session_id: index for index, visit in enumerate(patient.visits) if not visit.unordered}
    shown = [visit.session_id for visit in visits if visit.session_id in times]
    if len(shown) < 2:
        return None
    events = list(_surgeries(assessment, times, dated=bool(days)))
    if days and patient.rt_end_day is not None:
        events.append(("end of radiotherapy", patient.rt_end_day))
    span = [*(times[name] for name in shown), *(time for _, time in events)]
    first, last = min(span), max(max(span), min(span) + 1)

    def x(time: float) -> float:
        return round(LEFT + 30 + (time - first) / (last - first) * (WIDTH - LEFT - RIGHT - 40), 1)

    intervals = assessment.course.surgeries.intervals
    ticks = [(f"{day:g}", day) for day in _ticks(first, last, 8)] if days else [(name, times[name]) for name in shown]
    return Axis(
        {name: x(times[name]) for name in shown},
        {visit.session_id: number for number, interval in enumerate(intervals) for visit in interval.visits},
        [(name, x(time)) for name, time in events],
        [(text, x(time)) for text, time in ticks],
        f"days from the {patient.day_zero}" if days else "",
    )


def _surgeries(assessment: Assessment, times: Mapping[str, float], *, dated: bool) -> Iterator[tuple[str, float]]:
    """One without a date is drawn just before its early scan, or else just after the last scan before it."""
    for surgery in assessment.course.surgeries.all:
        before, after = (times.get(one.session_id) if one else None for one in (surgery.before, surgery.early_scan))
        margin = 1 if dated else 0.5
        if dated and surgery.day is not None:
            yield "surgery", surgery.day
        elif after is not None:
            yield "surgery", after - margin
        elif before is not None:
            yield "surgery", before + margin


def _chart(series: Sequence[Point], title: str, scale: Scale, color: str, axis: Axis) -> dict[str, Any]:
    values = {point.row.session_id: point.value for point in series if point.value is not None}
    nadirs = {point.nadir_session for point in series}
    limits = thresholds(series, scale)
    top = max([*values.values(), *(value for *_, value in limits), 1])
    floor = HEIGHT - BOTTOM

    def y(value: float) -> float:
        return round(floor - value / top * (floor - TOP - 14), 1)

    points = [
        {"session": name, "value": values[name], "x": axis.x[name], "y": y(values[name]), "reason": point.reason}
        for point in series
        if (name := point.row.session_id) in values
    ]
    calls = [
        (_call_text(point), axis.x[name], y(values[name]) - 11 if name in values else floor - 11)
        for point in series
        if point.final and (name := point.row.session_id)
    ]
    gaps = [(point.absence, axis.x[point.row.session_id], floor + 30) for point in series if point.value is None]
    gaps = [gap for gap in gaps if gap[0] != "n/a"]
    events = _apart([(name, x, TOP - 6) for name, x in axis.events], (0, -LINE_HEIGHT))
    return {
        "title": title,
        "color": color,
        "points": [point | {"nadir": point["session"] in nadirs} for point in points],
        # A line across a surgery would look like a response.
        "lines": [list(part) for _, part in groupby(points, lambda point: axis.stretches.get(str(point["session"])))],
        "calls": _apart(calls, (0, -LINE_HEIGHT, 2 * LINE_HEIGHT + 2, -2 * LINE_HEIGHT), events),
        "gaps": [x for _, x, _ in gaps],
        "gap_labels": _apart(gaps, (0,)),
        "events": [x for _, x in axis.events],
        "event_labels": events,
        "limits": [(kind, axis.x[name], y(value)) for kind, name, value in limits],
        "x_ticks": _apart([(text, x, floor + 17) for text, x in axis.ticks], (0,)),
        "x_title": axis.title,
        "y_ticks": [(f"{tick:g}", y(tick)) for tick in _ticks(0, top, 4)],
        "box": {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": WIDTH - RIGHT, "top": TOP, "bottom": floor},
    }


def _call_text(point: Point) -> str:
    change = hindsight(point.call, point.final)
    return f"{point.final} ({change})" if change else str(point.final)


def _apart(labels: Sequence[Label], shifts: Sequence[float], taken: Sequence[Label] = ()) -> list[Label]:
    """Each label at the first vertical shift where it is clear of the others. The table has any that fits nowhere."""
    placed: list[Label] = []
    for text, x, y in labels:
        half = len(text) * LETTER_WIDTH / 2
        x = round(min(max(x, half), WIDTH - half), 1)
        near = [at_y for other, at_x, at_y in (*taken, *placed) if abs(at_x - x) < half + len(other) * LETTER_WIDTH / 2]
        free = (y + shift for shift in shifts if all(abs(y + shift - other) >= LINE_HEIGHT - 0.1 for other in near))
        if (found := next(free, None)) is not None:
            placed.append((text, x, round(found, 1)))
    return placed


def _ticks(first: float, last: float, most: int) -> list[float]:
    power = 10 ** math.floor(math.log10((last - first) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (last - first) / (power * factor) <= most)
    return [index * step for index in range(math.ceil(first / step), math.floor(last / step) + 1)]
