"""NIfTI, NRRD and MetaImage files -> series."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.ingest.file_names import DATE, EXTENSION, TIMEPOINTS, named_kind, read_dates
from bidsapp.ingest.folders import guess_fields
from bidsapp.ingest.headers import sidecar_acquisition
from bidsapp.ingest.layouts import DEEPBRATUMIA_LABELS, Known, known_layout
from bidsapp.ingest.patterns import EXAMPLE, Ambiguous, match_pattern
from bidsapp.ingest.records import Acquisition, Kind, Origin, Placement, Series, Verdict, signature_of


def loose_series(root: Path, paths: Sequence[Path], pattern: str | None) -> list[Series]:
    """A pattern goes first, then the published layouts. Only without a pattern are folders taken for patients."""
    fields: dict[Path, dict[str, str]] = {}
    known: dict[Path, Known] = {}
    unplaced: dict[Path, str] = {}
    by_folder = defaultdict(list)
    for path in paths:
        try:
            if pattern and (matched := match_pattern(pattern, path.relative_to(root).as_posix())):
                fields[path] = matched
            elif layout := known_layout(EXTENSION.sub("", path.as_posix())):
                known[path] = layout
            elif pattern:
                unplaced[path] = "it does not fit --pattern"
            else:
                by_folder[path.parent].append(path)
        except Ambiguous:
            unplaced[path] = "it fits --pattern in more than one way"
    if pattern and not fields:
        example = (
            f"{paths[0].relative_to(root)}: {unplaced.get(paths[0], 'it does not fit')}" if paths else "it has none"
        )
        raise InputError(f"--pattern {pattern} places no image file of {root} ({example}). An example: {EXAMPLE}")
    sidecars = {path: read_sidecar(path) for path in paths if path not in known}
    for files in by_folder.values():
        fields |= guess_fields(root, {path: sidecars[path] for path in files})
    dates = read_dates({text for found in fields.values() if (text := _date_text(found))})
    placed_by = Placement.PATTERN if pattern else Placement.FOLDER
    return [
        *_published(root, known),
        *(_placed(root, path, found, sidecars[path], dates, placed_by) for path, found in fields.items()),
        *(file_series(root, path, Verdict(Kind.UNSURE, reason)) for path, reason in unplaced.items()),
    ]


def file_series(root: Path, path: Path, verdict: Verdict | None) -> Series:
    """A file of which nothing more is known."""
    source = path.relative_to(root).as_posix()
    try:
        state = (path.stat().st_size, path.stat().st_mtime_ns)
    except OSError:
        state = (0, 0)
    acquisition = Acquisition(EXTENSION.sub("", path.name))
    return Series(source, (path,), signature_of(source), signature_of(path, state), Origin(), acquisition, verdict)


def read_sidecar(path: Path) -> dict[str, Any]:
    sidecar = path.with_name(EXTENSION.sub("", path.name) + ".json")
    try:
        return read_json(sidecar) if sidecar.exists() else {}
    except InputError:
        return {}


def _published(root: Path, known: Mapping[Path, Known]) -> list[Series]:
    first_choices = {(one.origin, one.verdict.kind) for one in known.values() if not one.second_choice}
    # Masks from two tools in one patient's course would show a change where there is none.
    has_hd_glio = any(one.mask_labels == "hd-glio" for one in known.values())
    found = []
    for path, one in known.items():
        verdict = one.verdict
        passed_over = (one.origin, verdict.kind) in first_choices or (
            has_hd_glio and one.mask_labels == DEEPBRATUMIA_LABELS
        )
        if one.second_choice and passed_over and verdict.kind.imported:
            verdict = Verdict(Kind.OTHER, f"{verdict.reason}, but another version of it is taken")
        series = file_series(root, path, verdict)
        key = signature_of(one.origin.patient, one.origin.visit, series.source)
        found.append(
            replace(series, key=key, origin=one.origin, mask_labels=one.mask_labels, placed_by=Placement.LAYOUT)
        )
    return found


def _date_text(fields: Mapping[str, str]) -> str | None:
    session = fields.get("session", "").removeprefix("ses-")
    is_date = re.fullmatch(DATE, session) and (not session.isdecimal() or session.startswith(("19", "20")))
    return fields.get("date") or (session if is_date else None)


def _placed(
    root: Path,
    path: Path,
    fields: Mapping[str, str],
    sidecar: Mapping[str, Any],
    dates: Mapping[str, datetime],
    placed_by: Placement,
) -> Series:
    time = dates.get(_date_text(fields) or "")
    day = int(fields["day"]) if "day" in fields else None
    if "week" in fields:
        day = 7 * int(fields["week"])
    visit = fields.get("session", "")
    origin = Origin(fields["patient"], fields.get("person", ""), f"{visit} {time} {day}", time, day, visit)
    if time:  # so the session is numbered, and its name would be lost
        origin = replace(origin, timepoint=TIMEPOINTS.get(re.sub(r"[\W_]", "", visit.lower()), origin.timepoint))
    acquisition = sidecar_acquisition(sidecar, fields["sequence"].strip())
    if acquisition.number is None and "series" in fields:
        acquisition = replace(acquisition, number=int(fields["series"]))
    series = file_series(root, path, named_kind(fields["sequence"]))
    # One patient's folder after another may be given as SOURCE, each with the same file names.
    key = series.key if origin.patient in series.source else signature_of(origin.patient, origin.study, series.source)
    return replace(series, key=key, origin=origin, acquisition=acquisition, placed_by=placed_by)
