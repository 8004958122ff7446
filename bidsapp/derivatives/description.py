"""The output folder's own files: what makes it a BIDS Derivatives data set."""

import os
from pathlib import Path

from bidsapp import __version__
from bidsapp.derivatives.editing import write_color_tables
from bidsapp.derivatives.layout import DATASET_FILES, FORMAT_VERSION
from bidsapp.derivatives.locks import exclusive
from bidsapp.files import write_file, write_json
from bidsapp.labels import LABEL_COLORS, LABEL_TITLES, LABELS
from bidsapp.tables.write import write_table

# Only what BIDS has no name for, so that the validator still sees every image.
IGNORED = (
    "*.html",
    "logs",
    "group",
    "figures",
    "*_xfm.*",
    "*_measures.*",
    "*_record.json",
    "review*",
    "*_parameter.*",
    "*.dcm",
    "colors_*",
    "bids",
    "trial",
)


def write_dataset_files(bids_root: Path, root: Path) -> None:
    raw = Path(os.path.relpath(bids_root.resolve(), root.resolve())).as_posix()
    description = {
        "Name": "gliometry: glioma masks and measurements",
        "BIDSVersion": "1.10.1",
        "DatasetType": "derivative",
        "FormatVersion": FORMAT_VERSION,
        "GeneratedBy": [{"Name": "gliometry", "Version": __version__}],
        "DatasetLinks": {"raw": raw},
        "SourceDatasets": [{"URL": "bids:raw:"}],
    }
    rows = [
        {"index": value, "name": name, "color": LABEL_COLORS[value], "description": LABEL_TITLES[value]}
        for name, value in LABELS.items()
    ]
    described, ignored, labels, columns = (root / name for name in DATASET_FILES)
    with exclusive(root, "dataset"):
        write_json(described, description)
        write_color_tables(root)
        write_file(ignored, "\n".join(IGNORED) + "\n")
        write_table(labels, rows, list(rows[0]))
        write_json(columns, {"description": {"Description": "What the label marks."}})
