"""What the figures share. Margins are set in inches, since fitting them would draw each figure twice."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH, LINE, LETTER = 6.5, 0.155, 0.074  # inches: the figure, a line of text, and a wide letter
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES: Any = ("-", "--", "-.", ":")
GRAY = "#57606a"
STYLE: Any = {
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "gliometry",
    "text.parse_math": False,  # a dollar sign in a group's name is only that
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def plot(
    title: str,
    x_title: str = "",
    y_title: str = "",
    *,
    height: float = 2.8,
    left: float = 0.75,
    right: float = 0.25,
    below: float = 0.55,
) -> Iterator[Axes]:
    lines = textwrap.wrap(capitalized(title), 70)
    total = below + height + 0.2 + 0.18 * len(lines)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH, total))
        axes = figure.add_axes((left / WIDTH, below / total, 1 - (left + right) / WIDTH, height / total))
        figure.text(0.01, 1 - 0.06 / total, "\n".join(lines), fontsize=10, weight="bold", va="top")
        # Placed here, or matplotlib would measure every tick label to place them.
        axes.set(xlabel=x_title, ylabel=y_title)
        axes.xaxis.set_label_coords(0.5, -0.28 / height)
        axes.yaxis.set_label_coords(-0.48 / (WIDTH - left - right), 0.5)
        axes.set_title("", y=1)
        yield axes


def svg(axes: Axes) -> str:
    stream = io.StringIO()
    metadata: Mapping[str, Any] = {"Date": None, "Creator": None}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the text is kept as text, and set in the reader's fonts
        axes.figure.figure.savefig(stream, format="svg", metadata=metadata)
    return stream.getvalue()


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def month_ticks(last_month: float) -> list[int]:
    step = next((step for step in (1, 3, 6, 12, 24, 60) if last_month / step <= 9), 120)
    return list(range(0, int(last_month) + 1, step))
