"""Changes between two scans, in numbers and in words."""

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
    change = percent_change(before, after)
    amount = f"{change:+.1f}%".replace(".0%", "%") if change is not None else "up" if after else "unchanged"
    return f"{scale.name} {figure(before)} -> {figure(after)} {scale.unit}, {amount} from {reference}"


def figure(value: float) -> str:
    return f"{round(value, 2 if value < 100 else 0):g}"


def protocol_flags(visit: Visit, reference: Visit) -> list[str]:
    return [
        f"{name} not as at {reference.session_id} ({other} -> {value})"
        for name, value in visit.protocol.items()
        if (other := reference.protocol.get(name, value)) != value
    ]
