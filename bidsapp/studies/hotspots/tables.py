"""The tables of the hotspot study: features, and the labels that a user gives."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bidsapp.dataset.names import find_sessions, find_subjects, label_key
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.marks import read_marks
from bidsapp.derivatives.records import read_record
from bidsapp.errors import InputError
from bidsapp.labels import NO_SESSION
from bidsapp.studies.files import StudyFiles, read_result
from bidsapp.tables.cells import Row
from bidsapp.tables.read import column_name, read_table
from bidsapp.tables.words import Vocabulary

LABELS = ("responsive", "progressive")
IS_PROGRESSIVE = Vocabulary({False: LABELS[0], True: LABELS[1]})
REGION_SETS = {"hotspot": ("hotspot", "extended_edema"), "plain": ("enhancing", "edema")}
REGIONS = (*REGION_SETS["plain"], *REGION_SETS["hotspot"])
FEATURES = {
    "map": "A conventional sequence, or a parameter map.",
    "region": "enhancing (label 3), edema (label 2), hotspot or extended_edema.",
    "statistic": "mean, cv (sample standard deviation over mean), kurtosis (3 if normal), skewness, p10 or p90.",
    "value": "Of the map divided by white_matter_mean.",
    "voxels": "The region's voxels that the map covers.",
    "white_matter_mean": "The map's mean in contralateral white matter; n/a for leakage, which is not divided.",
    "source": "The file that the map was read or computed from.",
    "phase": "before or after the first surgery, if known.",
    "reason": "Why the value is n/a.",
}
CALL = {
    "call": "responsive or progressive.",
    "score": "The classifier's margin; above 0 is progressive. It is no probability.",
    "model": "The model's name and digest.",
    "reason": "Why the call is n/a.",
}

Key = tuple[str, str]  # subject and session, as `label_key` gives them


class Feature(NamedTuple):
    map: str
    region: str
    statistic: str


@dataclass(frozen=True)
class Session:
    participant_id: str
    session_id: str
    before_surgery: bool
    values: dict[Feature, float] = field(default_factory=dict)  # only those that are known


@dataclass(frozen=True)
class Label:
    participant_id: str
    session_id: str
    progressive: bool | None
    time_point: int


def feature_rows(source: Path) -> list[Row]:
    """From one table, or from every exam in the output folder of a run with --hotspots."""
    paths = _exam_tables(source) if source.is_dir() else [source]
    return [row for path in paths for row in read_table(path, ["participant_id", *Feature._fields, "value"]).rows]


def sessions_of(rows: Iterable[Row]) -> dict[Key, Session]:
    sessions: dict[Key, Session] = {}
    seen = set()
    for row in rows:
        key, ids = _identity(row)
        feature = Feature(*(column_name(row.required(column)) for column in Feature._fields))
        if feature.region not in REGIONS:
            raise row.error("region", f"but must be one of: {', '.join(REGIONS)}")
        session = sessions.setdefault(key, Session(*ids, row.text("phase") == "before"))
        if (key, feature) in seen:
            raise row.error("statistic", f"which {' '.join(ids)} already has for this map and region")
        seen.add((key, feature))
        if (value := row.number("value")) is not None:
            session.values[feature] = value
    return sessions


def read_labels(path: Path) -> dict[Key, Label]:
    table, labels = read_table(path, ["participant_id", "label"]), {}
    for row in table.rows:
        key, ids = _identity(row)
        if key in labels:
            raise row.error("participant_id", f"which already has a row for session {ids[1]}")
        time_point = row.number("time_point") if "time_point" in table.columns else 0
        progressive = row.choice("label", IS_PROGRESSIVE)
        if progressive is not None and (time_point is None or time_point % 1):
            raise row.error("time_point", "but it must be a whole number of visits")
        labels[key] = Label(*ids, progressive, int(time_point or 0))
    return labels


def _identity(row: Row) -> tuple[Key, tuple[str, str]]:
    subject, session = row.required("participant_id"), row.text("session_id") or NO_SESSION
    return (label_key(subject), label_key(session)), (subject, session)


def _exam_tables(root: Path) -> list[Path]:
    paths, marks = [], read_marks(root)
    for subject in find_subjects(root):
        for session in find_sessions(root, subject):
            exam = ExamFiles(root, subject, session)
            files, record = StudyFiles(exam, "hotspots"), read_record(exam)
            if not files.table().exists() or (record and record.error):
                continue
            if not (record and read_result(files, record)):
                raise InputError(f"{files.table()} is out of date; run the participant level with --hotspots again")
            if rejected := marks.rejections(subject, [exam.session_id]):
                logging.getLogger(__name__).warning("%s %s: %s", subject, *rejected.popitem())
            else:
                paths.append(files.table())
    if not paths:
        raise InputError(f"{root}: no hotspot features; run the participant level with --hotspots")
    return paths
