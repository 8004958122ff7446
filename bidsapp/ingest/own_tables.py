"""participants.tsv and the sessions tables, which `import` writes and a person may then edit.

What was last written is remembered. A cell that differs from that is an edit, and outlasts the next import.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

from bidsapp.errors import InputError
from bidsapp.files import read_json, write_json
from bidsapp.ingest.receipts import FOLDER
from bidsapp.tables.read import read_table
from bidsapp.tables.write import format_cell, write_table

logger = logging.getLogger(__name__)

Cells = dict[str, dict[str, str]]  # by the row's id and the column; a missing value has no entry
Tables = dict[str, Cells]  # by the path under the root

PARTICIPANTS = "participants.tsv"
WITHOUT_SCAN = "ses-noscan"  # how the label of a visit begins that only the clinical sheet knows
REMEMBERED = FOLDER / "tables.json"


def sessions_table(participant: str) -> str:
    return f"{participant}/{participant}_sessions.tsv"


def as_cells(values: Mapping[str, object]) -> dict[str, str]:
    return {name: cell for name, value in values.items() if (cell := format_cell(value)) != "n/a"}


def last_written(root: Path) -> Tables:
    return read_json(root / REMEMBERED) if (root / REMEMBERED).exists() else {}


def read_edits(root: Path, written: Tables) -> Tables:
    """The cells that differ from what was written; one that was emptied is `n/a`."""
    edits: Tables = {}
    for name in {PARTICIPANTS, *written}:
        if not (root / name).exists():
            continue
        for row in read_table(root / name, [_id_column(name)]).rows:
            label = row.required(_id_column(name))
            before = written.get(name, {}).get(label, {})
            cells = {
                column: format_cell(cell) for column, cell in row.cells.items() if column not in ("", _id_column(name))
            }
            changed = {column: cell for column, cell in cells.items() if cell != before.get(column, "n/a")}
            if changed:
                edits.setdefault(name, {})[label] = changed
    return edits


def with_edits(root: Path, fresh: Tables, written: Tables, edits: Tables) -> Tables:
    merged = {name: {label: dict(cells) for label, cells in rows.items()} for name, rows in fresh.items()}
    for name, rows in edits.items():
        for label, changed in rows.items():
            was_imported = label in written.get(name, {})
            if name not in fresh or (was_imported and label not in fresh[name]):
                raise InputError(f"{root / name}: the row of {label} was edited, but has no scans now; remove that row")
            before, after = written.get(name, {}).get(label, {}), merged[name].setdefault(label, {})
            for column, cell in changed.items():
                if after.get(column, cell) not in (cell, before.get(column)):
                    raise InputError(
                        f"{root / name}: {column} of {label} was edited to {cell}, but is now {after[column]} by the "
                        "scans and the clinical sheet; make the two agree"
                    )
                after[column] = cell
        logger.info("%s: kept the edits in %d rows", name, len(rows))
    return merged


def write_tables(root: Path, merged: Tables, fresh: Tables, written: Tables) -> None:
    for name in written.keys() - merged.keys():
        (root / name).unlink(missing_ok=True)
    for name, rows in merged.items():
        columns = dict.fromkeys([_id_column(name), *(column for cells in rows.values() for column in cells)])
        write_table(root / name, [{_id_column(name): label} | cells for label, cells in rows.items()], list(columns))
    write_json(root / REMEMBERED, fresh)


def without_failed(root: Path, merged: Tables, edits: Tables) -> Tables:
    """Only the rows that have a folder, that a person typed, or whose clinical facts count without a scan."""
    kept: Tables = {}
    for name, rows in merged.items():
        folder = root / Path(name).parent
        kept[name] = {
            label: cells
            for label, cells in rows.items()
            if any((folder / label).glob("**/*.nii.gz"))
            or label in edits.get(name, {})
            or (cells.keys() - {"day"} and name != PARTICIPANTS and any(folder.glob("**/*.nii.gz")))
        }
    return {name: rows for name, rows in kept.items() if rows}


def _id_column(name: str) -> str:
    return "participant_id" if name == PARTICIPANTS else "session_id"
