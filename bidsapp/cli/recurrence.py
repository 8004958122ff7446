"""gliometry recurrence train|evaluate|export"""

import argparse
import logging
import math
from dataclasses import fields
from pathlib import Path

from bidsapp.cli.options import add_columns, add_list, add_nprocs, add_option, positive
from bidsapp.errors import require_extra
from bidsapp.labels import SEQUENCES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    purposes = {
        "train": "fit a model to a finished run, and score it on held-out patients",
        "evaluate": "score a model on patients that it has not seen",
        "export": "write one exam's map as DICOM",
    }
    train, evaluate, export = (actions.add_parser(name, help=text, description=text) for name, text in purposes.items())
    for action in (train, evaluate, export):
        action.add_argument("bids_dir", type=Path, help="the BIDS data set")
        action.add_argument("output_dir", type=Path, help="its finished participant run")
    for action in (train, evaluate):
        action.add_argument("model_dir", type=Path, help="the model folder")
        add_list(action, "--participant-label", metavar="LABEL", help="subjects (default: all)")
        residual = "leave out patients with more enhancement after surgery (default: 1)"
        add_option(action, "--max-residual-ml", type=_amount, default=1.0, metavar="ML", help=residual)
        add_columns(action)
        add_nprocs(action)
    evaluate.add_argument("results_dir", type=Path, help="the folder for the tables")

    classifiers = ["catboost", "xgboost", "lightgbm", "forest"]
    add_option(train, "--classifier", choices=classifiers, default="catboost", help="(default: catboost)")
    add_list(train, "--sequences", choices=[*SEQUENCES, "adc"], help="(default: all four, and adc if everyone has it)")
    split = "patient (default), or a column of participants.tsv such as site"
    add_option(train, "--split-by", default="patient", metavar="COLUMN", help=split)
    for name, default, purpose in (
        ("--folds", 5, "folds, if there are that many patients or sites"),
        ("--max-voxels", 1000, "training voxels of each class from one patient"),
        ("--max-features", 64, "the most important features that the model keeps"),
    ):
        add_option(train, name, type=positive, default=default, metavar="N", help=f"{purpose} (default: {default})")
    method = "distance (default): add to distance what held-out patients bear out; paper: the classifier alone"
    add_option(train, "--method", choices=["distance", "paper"], default="distance", help=method)
    damping = "damp scores beyond this distance from the cavity; 0 for never (default: 15)"
    add_option(train, "--distance-mm", type=_amount, default=15.0, metavar="MM", help=damping)

    export.add_argument("series_dir", type=Path, help="the DICOM series that the post-contrast T1 was converted from")
    export.add_argument("dicom_dir", type=Path, help="the folder for the files, which carry the patient's identity")
    add_option(export, "--participant-label", required=True, metavar="LABEL", help="the subject")
    add_option(export, "--session-label", metavar="LABEL", help="the session, if the data set has sessions")


def _amount(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return value


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "export":
        return _export(arguments)
    require_extra("recurrence", "numba", "pywt")
    from bidsapp.studies.recurrence.cohort import Cohort, Recipe, evaluate, train
    from bidsapp.studies.recurrence.learners import LEARNERS

    cohort = Cohort(**{field.name: getattr(arguments, field.name) for field in fields(Cohort)})
    if arguments.action == "train":
        require_extra("recurrence", LEARNERS[arguments.classifier].module)
        recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})
        train(cohort, recipe, arguments.model_dir)
    else:
        evaluate(cohort, arguments.model_dir, arguments.results_dir)
    return 0


def _export(arguments: argparse.Namespace) -> int:
    from bidsapp.dataset.names import find_subjects
    from bidsapp.derivatives.layout import ExamFiles
    from bidsapp.labels import NO_SESSION
    from bidsapp.studies.recurrence.dicom import export

    (subject,), session = find_subjects(arguments.output_dir, [arguments.participant_label]), arguments.session_label
    files = ExamFiles(arguments.output_dir, subject, f"ses-{session.removeprefix('ses-')}" if session else NO_SESSION)
    for path in export(arguments.bids_dir, files, arguments.series_dir, arguments.dicom_dir):
        logging.getLogger(__name__).info("Wrote %s", path)
    return 0
