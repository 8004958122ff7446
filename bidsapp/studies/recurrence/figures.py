"""The figures of a recurrence study: ROC curves, and the features that its model leans on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp.files import write_file
from bidsapp.report.score_plots import importance_plot, roc_plot
from bidsapp.studies.recurrence.scores import FALSE_POSITIVE_RATES, LEVELS

PREDICTOR_TITLES = {"model": "The map", "distance": "Distance alone", "uncorrected": "The classifier alone"}
SHOWN_FEATURES = 20


def write_roc_figures(folder: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The mean of the patients' curves, whose area is the mean AUC of summary.tsv. Pooling would favor large tumors."""
    for level in LEVELS:
        path, curves, patients = folder / "figures" / f"roc_{level}.svg", {}, 0
        for predictor, title in PREDICTOR_TITLES.items():
            if own := [row for row in rows if (row["level"], row["predictor"]) == (level, predictor) and row["roc"]]:
                name, patients = f"{title}: AUC {np.mean([row['auc'] for row in own]):.2f}", len(own)
                curves[name] = np.append(0, FALSE_POSITIVE_RATES), np.append(0, np.mean([row["roc"] for row in own], 0))
        if curves:
            write_file(path, roc_plot(f"recurrence by {level}: the mean of {patients} unseen patients", curves))
        else:
            path.unlink(missing_ok=True)


def write_importance_figure(folder: Path, ranking: Sequence[Mapping[str, Any]]) -> None:
    shares = {row["feature"]: row["importance"] for row in ranking[:SHOWN_FEATURES]}
    title = f"the {len(shares)} most important of the model's {len(ranking)} features"
    write_file(folder / "figures" / "importance.svg", importance_plot(title, "Share of the importance", shares))
