"""Imported masks keep their numbers, and get a table that says what those mean."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from bidsapp.dataset.label_schemes import HOW_TO_SAY, NAMES, parse_scheme
from bidsapp.errors import InputError
from bidsapp.files import write_json
from bidsapp.ingest.folder import DESCRIPTION, GENERATED_BY
from bidsapp.ingest.receipts import MASKS, Receipt
from bidsapp.ingest.records import Kind
from bidsapp.tables.write import write_table


def checked_labels(text: str, values: Collection[int] = ()) -> str:
    """A scheme, spelled out. It must have a meaning for each of a mask's values."""
    if not text:
        raise InputError(f"the mask's labels are not known; {HOW_TO_SAY}")
    scheme = parse_scheme(text)
    if unknown := set(values) - set(scheme.meanings):
        raise InputError(f"the mask has label {min(unknown)}, which is not in {text}; {HOW_TO_SAY}")
    return str(scheme)


def write_label_tables(root: Path, receipts: Collection[Receipt]) -> None:
    """One table for the most common scheme, and one beside each mask that has another."""
    masks = [receipt for receipt in receipts if receipt.kind is Kind.MASK and receipt.path]
    if not masks:
        return
    ((usual, _),) = Counter(mask.mask_labels for mask in masks).most_common(1)
    _write_table(root / MASKS / "dseg.tsv", usual)
    for mask in masks:
        path = root / mask.path.replace(".nii.gz", ".tsv")
        if mask.mask_labels == usual:
            path.unlink(missing_ok=True)
        else:
            _write_table(path, mask.mask_labels)
    description = {"Name": "Imported tumor masks", "BIDSVersion": "1.10.1", "DatasetType": "derivative"}
    write_json(root / MASKS / DESCRIPTION, description | {"GeneratedBy": [GENERATED_BY[0] | {"Name": "imported"}]})


def _write_table(path: Path, labels: str) -> None:
    rows = [{"index": number, "name": NAMES[label]} for number, label in sorted(parse_scheme(labels).meanings.items())]
    write_table(path, rows, ["index", "name"])
