"""A table of measurements made elsewhere, a row for each visit."""

from dataclasses import replace
from pathlib import Path

from bidsapp.dataset.clinical import NO_SESSION
from bidsapp.dataset.timeline import build_patient, label_key
from bidsapp.errors import InputError
from bidsapp.response.records import Patient, Visit
from bidsapp.tables.read import Row, read_table


def read_visits(path: Path) -> list[tuple[Patient, dict[str, Row]]]:
    """Each patient, with the row of each of their sessions."""
    table = read_table(path, ["participant_id", "session_id", "enhancing_ml"])
    if not {"day", "acq_time"} & set(table.columns):
        raise InputError(f"{path}: no column day or acq_time")
    if not table.rows:
        raise InputError(f"{path}: no rows below the header")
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
        patient = build_patient(next(iter(rows.values())).cells["participant_id"], list(rows.values()), rows, {})
        patients.append(
            (replace(patient, visits=tuple(_measured(v, rows[v.session_id]) for v in patient.visits)), rows)
        )
    return patients


def _measured(visit: Visit, row: Row) -> Visit:
    nonenhancing = "nonenhancing_ml" if "nonenhancing_ml" in row.cells else "flair_ml"
    return replace(
        visit,
        enhancing_ml=row.number("enhancing_ml", minimum=0),
        nonenhancing_ml=row.number(nonenhancing, minimum=0),
        spd_mm2=row.number("spd_mm2", minimum=0),
    )
