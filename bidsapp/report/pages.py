"""Render the Jinja2 templates. Every value is escaped."""

import math
from collections.abc import Mapping
from functools import cache
from importlib import resources
from operator import attrgetter
from typing import Any

import jinja2

from bidsapp import __version__
from bidsapp.labels import LABEL_COLORS, LABEL_TITLES, SEQUENCE_TITLES
from bidsapp.report.visits import hindsight


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def niivue_zipped() -> bytes:
    return resources.files("bidsapp.report").joinpath("vendor", "niivue-0.69.0.js.gz").read_bytes()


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


def css_text(text: str) -> str:
    """For between the quotes of a CSS string."""
    return "".join(letter if letter.isalnum() else f"\\{ord(letter):06x}" for letter in text)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("bidsapp.report", name) for name in ("templates", "vendor")])
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(shown=shown, cell=cell, css_text=css_text)
    environment.globals.update(
        version=__version__,
        label_titles=LABEL_TITLES,
        label_colors=LABEL_COLORS,
        sequence_titles=SEQUENCE_TITLES,
        hindsight=hindsight,
        source=lambda name: loader.get_source(environment, name)[0],
    )
    return environment
