"""A table's columns are the fields of a dataclass: `name: Annotated[type, "what it means"]`.

That one declaration gives the header, the JSON sidecar, the reader and the type that mypy checks.
"""

from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType
from typing import Annotated, get_args, get_origin, get_type_hints

# A column's unit is the end of its name.
UNITS = {
    "_mm_per_year": "mm/year",
    "_percent_per_6_months": "%/(6 months)",
    "_ml": "mL",
    "_mm": "mm",
    "_mm2": "mm^2",
    "_cm2": "cm^2",
    "_percent": "%",
    "_day": "day",
    "_days": "day",
}

ParticipantId = Annotated[str, "The subject."]
SessionId = Annotated[str, "The session; n/a in a data set without sessions."]
Day = Annotated[float | None, "The day of the scan, from day zero."]
DayZero = Annotated[str | None, "What day 0 is: first surgery, or first scan."]


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    kind: type  # without its None
    attribute: str  # dotted, for a field of a record within the record


@cache
def columns_of(record_type: type) -> tuple[Column, ...]:
    """A field that is itself a record, `Annotated[Record, prefix of meanings, prefix of names]`, gives its columns."""
    return tuple(_columns(record_type))


def unit_of(column: str) -> str | None:
    return next((unit for ending, unit in UNITS.items() if f"_{column}".endswith(ending)), None)


def _columns(record_type: type) -> Iterator[Column]:
    for name, hint in get_type_hints(record_type, include_extras=True).items():
        if get_origin(hint) is not Annotated:
            continue
        kind, meaning, *prefix = get_args(hint)
        if is_dataclass(kind) and isinstance(kind, type):
            for part in columns_of(kind):
                yield Column(prefix[0] + part.name, meaning + part.meaning, part.kind, f"{name}.{part.attribute}")
        else:
            kind = next((one for one in get_args(kind) if one is not NoneType), kind)
            yield Column(name, meaning, kind, name)
