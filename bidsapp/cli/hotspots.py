"""gliometry hotspots features|train|predict"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_list, add_option
from bidsapp.errors import require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    purposes = {
        "features": "gather a run's features into one table",
        "train": "compare classifiers and regions, leaving one patient out, and fit a model",
        "predict": "call each session responsive or progressive with a fitted model",
    }
    features, train, predict = (
        actions.add_parser(name, help=text, description=text) for name, text in purposes.items()
    )
    for action in (features, train, predict):
        action.add_argument("source", type=Path, help="the output folder of a run with --hotspots, or a feature table")
    train.add_argument("labels", type=Path, help="a table of participant_id, session_id, label and time_point")
    for action in (train, predict):
        action.add_argument("model_dir", type=Path, help="the model folder")
    for action in (features, predict):
        action.add_argument("table", type=Path, help="the TSV file to write")
    classifiers = ["svm", "lda", "rusboost", "bagging"]
    add_option(train, "--classifier", choices=classifiers, default="svm", help="of the saved model (default: svm)")
    regions = "of the saved model (default: hotspot)"
    add_option(train, "--regions", choices=["hotspot", "plain"], default="hotspot", help=regions)
    add_list(
        train, "--maps", metavar="MAP", help="use these, and only sessions with them (default: maps that all have)"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "train":
        require_extra("hotspots", "imblearn")
        from bidsapp.studies.hotspots.cohort import train

        options = arguments.classifier, arguments.regions, arguments.maps
        train(arguments.source, arguments.labels, arguments.model_dir, *options)
        return 0

    from bidsapp.workflows.hotspots import write_calls, write_features

    if arguments.action == "features":
        write_features(arguments.source, arguments.table)
    else:
        write_calls(arguments.source, arguments.model_dir, arguments.table)
    return 0
