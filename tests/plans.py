"""Read and edit an import's plan, as a person would."""

import csv

from helpers import read_tsv


def plan_of(folder):
    return read_tsv(folder / "bids_plan.tsv")


def named(folder):
    """Each row's ids and sequence, by its source."""
    return {row["source"]: f"{row['participant_id']} {row['session_id']} {row['sequence']}" for row in plan_of(folder)}


def save_plan(path, rows, delimiter="\t"):
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def edit_plan(folder, start, **cells):
    """Change the rows whose source starts so."""
    rows = plan_of(folder)
    assert any(row["source"].startswith(start) for row in rows)
    save_plan(folder / "bids_plan.tsv", [row | cells if row["source"].startswith(start) else row for row in rows])


def images_in(root):
    return sorted(path.name.removesuffix(".nii.gz") for path in root.glob("sub-*/*/*/*.nii.gz"))
