"""A table of measurements made elsewhere, a row for each visit."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bidsapp.dataset.names import label_key
from bidsapp.dataset.timeline import build_patient
from bidsapp.errors import InputError
from bidsapp.labels import NO_SESSION
from bidsapp.response.records import Patient, Scan
from bidsapp.tables.cells import Row
from bidsapp.tables.clinical_columns import (
    COURSE_COLUMNS,
    IDS,
    MEASUREMENT_COLUMNS,
    SESSION_COLUMNS,
    describe_columns,
    parse_renames,
    read_clinical_table,
    require_renamed,
)
from bidsapp.tables.read import Lines

WANTED = (*IDS, *SESSION_COLUMNS, *COURSE_COLUMNS, *MEASUREMENT_COLUMNS)


@dataclass(frozen=True)
class ListedPatient:
    patient: Patient
    rows: dict[str, Row]  # by session


def read_visits(
    source: Path | Lines, column_options: Sequence[str] = (), *, covariates: bool = False
) -> list[ListedPatient]:
    """With `covariates`, age and sex are used too."""
    renames, wanted = parse_renames(column_options), (*WANTED, "age", "sex") if covariates else WANTED
    table = read_clinical_table(source, IDS, wanted, renames)
    require_renamed([table], renames)
    for needed in (("day", "acq_time"), ("enhancing_ml", "nonenhancing_ml", "flair_ml")):
        if not set(needed) & set(table.columns):
            raise InputError(f"{table.path}: no column {' or '.join(needed)}")
    if not table.rows:
        raise InputError(f"{table.path}: no rows below the header")
    nonenhancing = "nonenhancing_ml" if "nonenhancing_ml" in table.columns else "flair_ml"
    used = {*wanted} - {"flair_ml"} | {nonenhancing}
    logging.getLogger(__name__).info("%s: %s", Path(table.path).name, describe_columns(table, used))

    grouped: dict[str, dict[str, Row]] = {}
    for row in table.rows:
        if not row.cells.get("session_id"):
            raise row.error("session_id", "but every row is a visit and needs one; remove totals and remarks")
        # Leading zeros count here: nothing else says whether 1 and 01 are one patient.
        sessions = grouped.setdefault(row.required("participant_id").lower().removeprefix("sub-"), {})
        if (first := sessions.setdefault(label_key(row.text("session_id") or NO_SESSION), row)) is not row:
            raise row.error("session_id", f"as it is for this patient on line {first.line}")
    patients = []
    for sessions in grouped.values():
        rows = {row.text("session_id") or NO_SESSION: row for row in sessions.values()}
        scans = {name: _scan(row, nonenhancing) for name, row in rows.items()}
        facts = list(rows.values())
        patients.append(ListedPatient(build_patient(facts[0].cells["participant_id"], facts, rows, {}, scans), rows))
    return patients


def _scan(row: Row, nonenhancing: str) -> Scan:
    return Scan(
        row.number("enhancing_ml", minimum=0), row.number(nonenhancing, minimum=0), row.number("spd_mm2", minimum=0)
    )
