"""The files that the group level and `gliometry survival` both write."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bidsapp.cohort.survival import Analysis, labelled
from bidsapp.derivatives.cohort_columns import SURVIVAL_TABLES
from bidsapp.derivatives.columns import write_described
from bidsapp.files import write_file

FIGURE_KINDS = ("km", "waterfall", "spider", "swimmer", "agreement")


def write_survival_tables(folder: Path, analyses: Sequence[Analysis]) -> None:
    for name, (part, columns) in SURVIVAL_TABLES.items():
        write_described(folder / f"{name}.tsv", labelled(analyses, part), columns)


def write_figures(folder: Path, figures: Mapping[str, str]) -> None:
    """A figure of an earlier run that this one does not draw is removed, lest it end up in a paper."""
    for path in (folder / "figures").glob("*.svg"):
        if path.stem not in figures and path.stem.split("_")[0] in FIGURE_KINDS:
            path.unlink()
    for name, svg in figures.items():
        write_file(folder / "figures" / f"{name}.svg", svg)
