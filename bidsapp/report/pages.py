"""Render the Jinja2 templates. Every value is escaped."""

import math
from collections.abc import Mapping
from functools import cache
from operator import attrgetter
from typing import Any

import jinja2

from bidsapp import __version__


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(version=__version__, **values)


def shown(value: Any, digits: int = 3) -> str:
    """A table cell: `digits` significant figures, but no whole number rounded away."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if not math.isfinite(value):
            return "n/a"
        return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"
    return "n/a" if value is None else str(value)


def cell(row: Any, name: str) -> Any:
    """A misspelt field is an error, and not an n/a."""
    return row[name] if isinstance(row, Mapping) else attrgetter(name)(row)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("bidsapp.report")
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(shown=shown, cell=cell)
    return environment
