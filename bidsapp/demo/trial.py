"""A simulated two-arm trial of 60 patients, as a table of measurements with a row for each visit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bidsapp.tables.write import write_table

PATIENTS = 60
ARMS = {"Chemoradiotherapy": 1.0, "Chemoradiotherapy plus a simulated drug": 1.7}  # how much longer it holds the tumor
RT_END_DAY, BASELINE_DAY, INTERVAL_DAYS = 70, 98, 61
FATAL_ML = 45

Cells = dict[str, Any]


def write_trial(path: Path) -> None:
    rng = np.random.default_rng(1)
    rows = [row for number in range(1, PATIENTS + 1) for row in _patient(number, rng)]
    write_table(path, rows, list(dict.fromkeys(name for row in rows for name in row)))


def _patient(number: int, rng: Generator) -> Iterator[Cells]:
    """The tumor shrinks under treatment, and then grows until it is fatal or the study ends."""
    arm, mutant, age = list(ARMS)[number % 2], rng.random() < 0.15, int(np.clip(rng.normal(60, 10), 25, 85))
    residual_ml = rng.lognormal(0.7, 1.1)
    held_days = rng.gamma(2, 70) * ARMS[arm] * (1 + mutant) * np.exp((60 - age) / 40)
    shrinking, growing = rng.uniform(-0.001, 0.012), rng.uniform(0.007, 0.02)  # a day

    def volume_ml(day: float) -> float:
        treated_days = max(day - BASELINE_DAY, 0)
        change = growing * max(treated_days - held_days, 0) - shrinking * min(treated_days, held_days)
        return float((residual_ml + 1.5 * (day > RT_END_DAY)) * np.exp(change))

    death_day = next(day for day in range(BASELINE_DAY, 10_000) if volume_ml(day) > FATAL_ML) + int(
        rng.uniform(20, 150)
    )
    study_days = int(rng.uniform(450, 1100))
    facts = {"participant_id": f"sim-{number:02d}", "arm": arm, "age": age, "sex": "F" if rng.random() < 0.4 else "M"}
    facts |= {"idh": "mutant" if mutant else "wild type", "surgery_day": 0, "rt_end_day": RT_END_DAY}
    facts |= {"os_days": min(death_day, study_days), "os_event": int(death_day <= study_days)}

    days = [BASELINE_DAY]
    while (day := days[-1] + INTERVAL_DAYS + int(rng.integers(-7, 8))) < min(death_day, study_days):
        days.append(day)
        if volume_ml(day) > FATAL_ML / 2:
            break
    visits = [
        _visit("preop", -3, residual_ml + rng.uniform(10, 40), rng),
        _visit("postop", 2, residual_ml, rng),
        *(_visit("followup", day, volume_ml(day), rng) for day in days),
    ]
    visits[1]["reader_resection_class"] = _reader_class(residual_ml * rng.lognormal(0, 0.4))
    facts["reader_progression_day"] = _reader_progression(visits[2:])
    for index, visit in enumerate(visits, 1):
        yield {"participant_id": None, "session_id": f"ses-{index:02d}"} | facts | visit


def _visit(timepoint: str, day: int, true_ml: float, rng: Generator) -> Cells:
    spd_mm2 = 230 * true_ml ** (2 / 3)
    return {
        "day": day,
        "timepoint": timepoint,
        "steroid_mg": 0,
        "clinical_status": "stable",
        "enhancing_ml": round(true_ml * rng.lognormal(0, 0.06), 2),
        "nonenhancing_ml": round((12 + 2.5 * true_ml) * rng.lognormal(0, 0.08), 1),
        "spd_mm2": round(spd_mm2 * rng.lognormal(0, 0.07)),
        "reader_spd_mm2": round(spd_mm2 * rng.lognormal(-0.08, 0.16)),
    }


def _reader_class(residual_ml: float) -> str:
    return "2B" if residual_ml <= 1 else "3A" if residual_ml <= 5 else "3B"


def _reader_progression(visits: list[Cells]) -> int | None:
    sums = [visit["reader_spd_mm2"] for visit in visits]
    grown = (visits[index]["day"] for index in range(1, len(sums)) if sums[index] >= max(1.25 * min(sums[:index]), 100))
    return next(grown, None)
