"""Changes between two scans, in numbers and in words."""

from collections.abc import Iterable
from dataclasses import dataclass

from bidsapp.response.records import Visit

NO_ENHANCEMENT_ML = 0.1  # less than this counts as none
MEASURABLE_ML = 1.0


@dataclass(frozen=True)
class Scale:
    """How a burden is judged. Thresholds are percent changes."""

    name: str
    unit: str
    measurable: float
    progression: float
    partial: float
    minor: float
    error: float  # a repeat scan's relative error


AREA = Scale("sum of products", "mm2", 100, 25, -50, -25, 0.10)
VOLUME = Scale("enhancing", "mL", MEASURABLE_ML, 40, -65, -40, 0.05)
NONENHANCING = Scale("non-enhancing", "mL", MEASURABLE_ML, 40, -65, -40, 0.05)


def percent_change(before: float | None, after: float | None) -> float | None:
    """Rounded, so that 1.0 -> 1.4 is +40 and not just short of it. None from zero."""
    return round(100 * (after - before) / before, 6) if before and after is not None else None


def grew(before: float, after: float, percent: float) -> bool:
    change = percent_change(before, after)
    return after > 0 if change is None else change >= percent


def shrank(before: float, after: float, percent: float) -> bool:
    """`percent` is negative."""
    change = percent_change(before, after)
    return change is not None and change <= percent


def near(before: float, after: float, percent: float, scale: Scale) -> bool:
    """Whether a repeat scan could put the change on the other side of `percent`."""
    return before > 0 and abs(after - before * (1 + percent / 100)) <= scale.error * after


def in_words(scale: Scale, before: float, after: float, reference: str) -> str:
    return f"{scale.name} {figure(before)} -> {figure(after)} {scale.unit}, {amount(before, after)} from {reference}"


def amount(before: float, after: float) -> str:
    if (change := percent_change(before, after)) is None:
        return "up" if after else "unchanged"
    return f"{change:+.1f}%".replace(".0%", "%")


def figure(value: float) -> str:
    return f"{round(value, 2 if value < 100 else 0):g}"


def protocol_flags(visit: Visit, reference: Visit) -> list[str]:
    return [
        f"{name} not as at {reference.session_id} ({other} -> {value})"
        for name, value in visit.scan.protocol.items()
        if (other := reference.scan.protocol.get(name, value)) != value
    ]


@dataclass(frozen=True)
class Change:
    """Of the non-enhancing volume, from an earlier scan to this one."""

    reference: Visit
    before_ml: float
    after_ml: float

    @property
    def percent(self) -> float | None:
        return percent_change(self.before_ml, self.after_ml)

    @property
    def is_progression(self) -> bool:
        enough_ml = round(self.after_ml - self.before_ml, 6) >= NONENHANCING.measurable
        return enough_ml and grew(self.before_ml, self.after_ml, NONENHANCING.progression)

    def in_words(self, reference: str) -> str:
        return in_words(NONENHANCING, self.before_ml, self.after_ml, f"{reference} at {self.reference.session_id}")


def nonenhancing_changes(earlier: Iterable[Visit], now: Visit) -> list[Change]:
    """From each earlier scan that has the volume.

    A scan without contrast cannot set enhancing tumor apart, so against it the other's enhancing volume counts too.
    """
    if (after_ml := now.scan.nonenhancing_ml) is None:
        return []
    changes = []
    for visit in earlier:
        if (before_ml := visit.scan.nonenhancing_ml) is None:
            continue
        if visit.scan.without_contrast or now.scan.without_contrast:
            changes.append(
                Change(visit, before_ml + (visit.scan.enhancing_ml or 0), after_ml + (now.scan.enhancing_ml or 0))
            )
        else:
            changes.append(Change(visit, before_ml, after_ml))
    return changes


def from_nadir(changes: Iterable[Change]) -> Change | None:
    return min(changes, key=lambda change: change.before_ml, default=None)
