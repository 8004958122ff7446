"""Score a run against reference masks, and write the tables."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bidsapp.cohort.scores import SCORE_COLUMNS, SUMMARY_COLUMNS, summarize, summary_text
from bidsapp.dataset.names import find_subjects
from bidsapp.derivatives.columns import write_described
from bidsapp.derivatives.layout import group_folder
from bidsapp.derivatives.reference import score_run
from bidsapp.errors import InputError


def evaluate_run(
    root: Path, reference: Path, folder: Path | None, labels: Sequence[str], mask_labels: str | None
) -> tuple[str, int]:
    """The summary as text, and the number of masks that have a reference but that the run did not make."""
    scores, unscored = score_run(root, reference, find_subjects(root, labels), mask_labels)
    if not scores:
        raise InputError(f"{reference}: none of its masks is of an exam that {root} has finished")
    summary, folder = summarize(scores), folder or group_folder(root)
    write_described(folder / "scores.tsv", scores, SCORE_COLUMNS)
    write_described(folder / "summary.tsv", summary, SUMMARY_COLUMNS)
    if unscored:
        logging.getLogger(__name__).error("the summary leaves out %d masks that the run did not make", len(unscored))
    return summary_text(summary), len(unscored)
