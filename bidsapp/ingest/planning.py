"""Bring the plan up to date with what SOURCE holds, and leave a person's corrections as they are."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bidsapp.errors import InputError
from bidsapp.ingest.plan import PlanRow, Record
from bidsapp.ingest.records import Kind, Origin, Placement, Series, Verdict, in_time, signature_of, study_of
from bidsapp.progress import track
from bidsapp.tables.write import format_cell

CORRECTED = "set in the plan"

Propose = Callable[[Sequence[Series]], list[Verdict]]


def update_plan(root: Path, rows: Sequence[PlanRow], found: Sequence[Series], propose: Propose) -> list[PlanRow]:
    """Rows whose scans lie in another SOURCE stay. New rows come last, and have no ids yet."""
    batch = signature_of(sorted(series.key for series in found))
    # If SOURCE holds just what it held before, a series without a row is one whose row was deleted.
    nothing_new = any(row.record and row.record.batch == batch for row in rows)
    places = _pair(root, rows, found)
    studies: dict[object, list[Series]] = defaultdict(list)
    for series in sorted(found, key=lambda one: (in_time(one.origin), one.acquisition.number or 0, one.source)):
        studies[study_of(series.origin) if series.origin.patient else series.key].append(series)

    updated = [row if row.record else replace(row, problem="SOURCE has no such series") for row in rows]
    for study in track(studies.values(), len(studies), "Naming sequences"):
        old = [rows[places[series.key]] if series.key in places else None for series in study]
        verdicts = propose(study) if any(map(_needs_naming, old, study)) else [None] * len(study)
        for series, row, verdict in zip(study, old, verdicts):
            if row:
                updated[places[series.key]] = _revised(row, series, verdict, batch)
            elif verdict:
                new = _new_row(series, verdict, batch)
                updated.append(replace(new, kind=Kind.OTHER, reason=f"{CORRECTED}: deleted") if nothing_new else new)
    return updated


def _cell(source: str) -> str:
    """A path as the plan holds it."""
    return format_cell(os.fsencode(source).decode(errors="replace"))


def _pair(root: Path, rows: Sequence[PlanRow], found: Sequence[Series]) -> dict[str, int]:
    """For each series' key, the place of its row."""
    by_key = {series.key: series for series in found}
    by_signature = {series.signature: series for series in found}
    by_source = {_cell(series.source): series for series in found}
    if any(row.record is None or row.record.source != signature_of(row.source) for row in rows):
        by_source |= {_cell(path.relative_to(root).as_posix()): series for series in found for path in series.files}
    places: dict[str, int] = {}
    for place, row in enumerate(rows):
        series = None
        if row.record is None or row.record.source != signature_of(row.source):
            series = by_source.get(row.source.replace("\\", "/").removeprefix("./").rstrip("/"))
        if series is None and row.record:
            series = by_key.get(row.record.key) or by_signature.get(row.record.signature)
        if series and places.setdefault(series.key, place) != place:
            raise InputError(f"the plan has more than one row for {row.source}; keep one")
    return places


def _placed_anew(row: PlanRow, series: Series) -> bool:
    """A pattern overrules what was made of a path before; a run without it does not undo that."""
    return row.origin != series.origin and (series.placed_by is not Placement.FOLDER or not row.origin.patient)


def _needs_naming(row: PlanRow | None, series: Series) -> bool:
    if row is None:
        return True
    return row.record is not None and (row.record.signature != series.signature or _placed_anew(row, series))


def _record(series: Series, batch: str) -> Record:
    return Record(
        key=series.key,
        token=series.signature,
        signature=series.signature,
        source=signature_of(_cell(series.source)),
        batch=batch,
        number=series.acquisition.number,
        origin=series.origin,
    )


def _new_row(series: Series, verdict: Verdict, batch: str) -> PlanRow:
    record = _record(series, batch).model_copy(update={"kind": verdict.kind})
    description = " ".join(filter(None, [str(series.acquisition.number or ""), series.acquisition.description]))
    return PlanRow(_cell(series.source), "", "", verdict.kind, verdict.reason, record, description)


def _revised(row: PlanRow, series: Series, verdict: Verdict | None, batch: str) -> PlanRow:
    old, row = row.record, replace(row, source=_cell(series.source))
    if old is None or (old.key != series.key and old.signature != series.signature):
        return replace(row, record=_record(series, batch))
    proposed = {
        "token": old.token,
        "participant_id": old.participant_id,
        "session_id": old.session_id,
        "kind": old.kind,
    }
    record = _record(series, batch).model_copy(update=proposed)
    if not _placed_anew(row, series):
        record = record.model_copy(update={"origin": old.origin})
    elif row.session == (old.participant_id, old.session_id) and _moved(old.origin, series.origin):
        row = replace(row, participant_id="", session_id="")
        record = record.model_copy(update={"participant_id": "", "session_id": ""})
    if row.kind is not old.kind:
        if old.kind and not row.reason.startswith(CORRECTED):
            row = replace(row, reason=f"{CORRECTED}; it was {old.kind}: {row.reason}")
    elif verdict and record.origin == series.origin and not row.reason.startswith(CORRECTED):
        row = replace(row, kind=verdict.kind, reason=verdict.reason)
        record = record.model_copy(update={"kind": verdict.kind})
    return replace(row, record=record)


def _moved(old: Origin, new: Origin) -> bool:
    return (old.patient, old.time, old.day, old.visit) != (new.patient, new.time, new.day, new.visit)
