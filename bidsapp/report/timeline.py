"""The geometry of a subject's timeline charts. The template draws them as SVG; matplotlib takes too long to import."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from bidsapp.labels import ENHANCING, FLAIR, LABEL_COLORS
from bidsapp.response.change import AREA, VOLUME
from bidsapp.response.records import Patient

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 900, 200, 60, 40, 34, 38
CHARTS = (
    ("Enhancing volume (mL)", "enhancing_ml", "rano_volume", "enhancing", VOLUME, LABEL_COLORS[ENHANCING]),
    (
        "Sum of products, targets and new lesions (mm\u00b2)",
        "assessed_spd_mm2",
        "rano_2d",
        "spd",
        AREA,
        "#0072b2",
    ),
    ("Non-enhancing volume (mL)", "nonenhancing_ml", None, None, None, LABEL_COLORS[FLAIR]),
)


def timeline_charts(patient: Patient, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """`rows` join each session's burden and response columns. Without dates, sessions are evenly spaced."""
    dated = any(row["day"] is not None for row in rows)
    times = {row["session_id"]: row["day"] if dated else index for index, row in enumerate(rows)}
    times = {name: time for name, time in times.items() if time is not None}
    if len(times) < 2:
        return []
    known = {"surgery": patient.surgery_day, "end of radiotherapy": patient.rt_end_day}
    events = [(name, day) for name, day in known.items() if dated and day is not None]
    operated = [row for row in rows if row.get("timepoint") == "postop" and row["session_id"] in times]
    events += [("post-operative", times[row["session_id"]]) for row in operated[patient.surgery_day is not None :]]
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
    charts = [_chart([row for row in rows if row["session_id"] in places], places, *chart) for chart in CHARTS]
    return [chart | axis for chart in charts if chart["points"]]


def _chart(
    rows: list[Mapping[str, Any]],
    x: Mapping[str, float],
    title: str,
    column: str,
    call: Any,
    measure: Any,
    scale: Any,
    color: str,
) -> dict[str, Any]:
    values = {row["session_id"]: row[column] for row in rows if row.get(column) is not None}
    nadirs = {row["session_id"]: nadir for row in rows if (nadir := row.get(f"{measure}_nadir_session")) in values}
    limits = []
    for row in rows:
        if nadir := nadirs.get(name := row["session_id"]):
            limits.append(("PD", name, max(values[nadir] * (1 + scale.progression / 100), scale.measurable)))
            if (baseline := values.get(row["baseline_session"], 0)) >= scale.measurable:
                limits.append(("PR", name, baseline * (1 + scale.partial / 100)))
    top = max([*values.values(), *(value for *_, value in limits), 1])

    def y(value: float) -> float:
        return round(HEIGHT - BOTTOM - value / top * (HEIGHT - TOP - BOTTOM - 8), 1)

    points = [
        {
            "session": name,
            "value": values[name],
            "x": x[name],
            "y": y(values[name]),
            "call": row.get(call),
            "reason": row.get(f"{call}_reason"),
            "nadir": name in nadirs.values(),
        }
        for row in rows
        if (name := row["session_id"]) in values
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
