"""How fast a tumor grows in a period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import linear_regression

from bidsapp.response.change import NO_ENHANCEMENT_ML
from bidsapp.response.records import Visit

DAYS_A_YEAR = 365.25
MIN_SPAN_DAYS = 28  # over less, a rate is mostly the error of measurement


@dataclass(frozen=True)
class Growth:
    basis: str  # what was fitted, or why nothing was
    mm_per_year: float | None = None
    percent_per_6_months: float | None = None


def growth_rate(visits: Sequence[Visit]) -> Growth:
    """Least squares over the dated scans: of the mean diameter, and of the logarithm of the volume."""
    name, points = max(_series(visits), key=lambda series: len(series[1]))
    days = [day for day, _ in points]
    if not points or max(days) - min(days) < MIN_SPAN_DAYS:
        return Growth(f"no two dated scans {MIN_SPAN_DAYS} days or more apart")
    volumes_ml = [volume_ml for _, volume_ml in points]
    mm_a_day = linear_regression(days, [mean_diameter_mm(volume_ml) for volume_ml in volumes_ml]).slope
    basis = f"{name} volume on {len(points)} scans"
    if min(volumes_ml) < NO_ENHANCEMENT_ML:
        basis += f"; no percent from a volume under {NO_ENHANCEMENT_ML:g} mL"
        return Growth(basis, round(mm_a_day * DAYS_A_YEAR, 2))
    log_a_day = linear_regression(days, [math.log(volume_ml) for volume_ml in volumes_ml]).slope
    return Growth(basis, round(mm_a_day * DAYS_A_YEAR, 2), round(100 * math.expm1(log_a_day * DAYS_A_YEAR / 2), 2))


def mean_diameter_mm(volume_ml: float) -> float:
    """The mean tumor diameter of the low-grade glioma literature, (2 V)^(1/3)."""
    return math.cbrt(2000 * volume_ml)


def _series(visits: Sequence[Visit]) -> list[tuple[str, list[tuple[float, float]]]]:
    """The days and volumes of each kind, the most telling first."""
    whole, nonenhancing, enhancing = [], [], []
    for visit in visits:
        scan = visit.scan
        if visit.day is None:
            continue
        if scan.nonenhancing_ml is not None and (scan.enhancing_ml is not None or scan.without_contrast):
            whole.append((visit.day, scan.nonenhancing_ml + (scan.enhancing_ml or 0)))
        if scan.nonenhancing_ml is not None:
            nonenhancing.append((visit.day, scan.nonenhancing_ml))
        if scan.enhancing_ml is not None:
            enhancing.append((visit.day, scan.enhancing_ml))
    return [("whole", whole), ("enhancing", enhancing), ("non-enhancing", nonenhancing)]
