"""Write boutiques.json from the command line's own parser: python scripts/write_boutiques.py > boutiques.json"""

import argparse
import json

from bidsapp import __version__
from bidsapp.cli.main import DESCRIPTION, make_parser
from bidsapp.cli.options import positive

# The ids that the BIDS execution specification asks for.
IDS = {
    "bids_dir": "InputDataset",
    "output_dir": "OutputLocation",
    "analysis_level": "AnalysisLevel",
    "participant_label": "SubjectLabel",
    "version": "ToolVersion",
}
FILES = ("bids_dir", "bids_filter_file", "derivatives", "models", "parameter_maps", "reference")


def describe(action: argparse.Action) -> dict:
    name = IDS.get(action.dest, action.dest.title().replace("_", ""))
    kind = (
        "Flag"
        if action.nargs == 0
        else "File"
        if action.dest in FILES
        else "Number"
        if action.type in (float, positive)
        else "String"
    )
    entry = {"id": name, "name": action.dest.replace("_", " "), "type": kind, "value-key": f"[{name}]"}
    entry |= {"description": action.help} if action.help else {}
    entry |= (
        {"command-line-flag": action.option_strings[-1 if action.dest == "help" else 0], "optional": True}
        if action.option_strings
        else {}
    )
    entry |= {"list": True} if action.nargs in ("+", "*") else {}
    return entry | ({"value-choices": list(action.choices)} if action.choices else {})


def descriptor() -> dict:
    inputs = [
        describe(action)
        for action in sorted(make_parser(None)._actions, key=lambda action: bool(action.option_strings))
    ]
    return {
        "name": "gliometry",
        "description": DESCRIPTION,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["gliometry", *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "output-files": [{"id": "Results", "name": "derivatives", "path-template": "[OutputLocation]"}],
        "custom": {"BIDSAppSpecVersion": "0.1.0", "BIDSApplicationVersion": "2.0"},
    }


if __name__ == "__main__":
    print(json.dumps(descriptor(), indent=2))
