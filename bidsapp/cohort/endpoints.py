"""The survival analyses of a cohort."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bidsapp.cohort.cases import SCALES, Case
from bidsapp.cohort.concordance import compare_c_indices
from bidsapp.cohort.survival import Analysis, Rows, analyze, cox

ENDPOINTS = {
    "overall survival": ("os_days", "os_event"),
    "progression-free survival": ("pfs_days", "pfs_event"),
    "progression-free survival by volume": ("volume_pfs_days", "volume_pfs_event"),
    "time to progression": ("ttp_days", "ttp_event"),
}
MAIN_CLASSES = {"2A": "2", "2B": "2", "3A": "3", "3B": "3"}  # as in the published survival figures
FROM_ZERO = "Days from day zero"


def survival_analyses(
    cases: Sequence[Case], patients: pd.DataFrame, covariates: pd.DataFrame, landmark_days: float
) -> list[Analysis]:
    """Both frames are indexed by participant. An analysis with no patients is left out."""
    analyses = []
    everyone = pd.Series("all", patients.index)
    for name, columns in ENDPOINTS.items():
        groupings = {name: everyone}
        if columns[0] in ("os_days", "pfs_days"):
            groupings[f"{name} by resection class"] = patients["resection_class"].map(
                lambda found: MAIN_CLASSES.get(found, found)
            )
            groupings[f"{name} by extent of resection"] = patients["resection_extent"]
        for title, groups in groupings.items():
            if not (frame := _frame(patients, *columns, groups)).empty:
                analyses.append(analyze(title, FROM_ZERO, frame, covariates))
    for column, scale in SCALES.items():
        if not (frame := _from_landmark(patients, column, landmark_days)).empty:
            title = f"overall survival by worst {scale.title} up to day {landmark_days:g}"
            analyses.append(analyze(title, f"Days from day {landmark_days:g}", frame, covariates, scale.reference))
        if not (frame := intervals(cases, column)).empty:
            title = f"overall survival with the latest {scale.title} as a time-varying covariate"
            analyses.append(Analysis(title, FROM_ZERO, [], [], [], [], cox(frame, covariates, scale.reference)))
    return analyses


def concordances(patients: pd.DataFrame, landmark_days: float) -> Rows:
    """How well the worst early call ranks survival from the landmark, beside the reader's where there is one."""
    rows = []
    for column, scale in SCALES.items():
        frame = _from_landmark(patients, column, landmark_days)
        if scale.reader is None or frame.empty:
            continue
        rank = list(scale.levels).index
        readers = patients[f"worst_{scale.reader}"].reindex(frame.index).dropna()
        frame = frame if readers.empty else frame.loc[readers.index]
        second = None if readers.empty else readers.map(rank).to_numpy()
        times, events = frame["time"].to_numpy(), frame["event"].to_numpy(bool)
        rows.append({"measure": column} | compare_c_indices(times, events, frame["group"].map(rank).to_numpy(), second))
    return rows


def intervals(cases: Sequence[Case], column: str) -> pd.DataFrame:
    """Each patient enters at their first call, and holds each call until the next."""
    rows: list[tuple[Any, ...]] = []
    for case in cases:
        end, died = case.patient.os_days, case.patient.os_event
        if end is None or died is None:
            continue
        calls = {day: level for day, level in case.levels(column) if 0 <= day < end}
        for start, stop in zip(calls, [*list(calls)[1:], end]):
            rows.append((case.patient.participant_id, start, stop, died and stop == end, calls[start]))
    return pd.DataFrame(rows, columns=["participant_id", "start", "time", "event", "group"]).set_index("participant_id")


def _frame(patients: pd.DataFrame, time: str, event: str, groups: pd.Series) -> pd.DataFrame:
    frame = pd.DataFrame(
        {"time": patients[time].astype(float), "event": patients[event].astype(float), "group": groups}
    )
    return frame[frame.notna().all(axis=1) & np.greater_equal(frame["time"], 0)]


def _from_landmark(patients: pd.DataFrame, column: str, landmark_days: float) -> pd.DataFrame:
    """Only those alive at the landmark, and counted from it: a patient must live long enough to respond."""
    frame = _frame(patients, "os_days", "os_event", patients[f"worst_{column}"])
    return frame[frame["time"] > landmark_days].assign(time=lambda kept: kept["time"] - landmark_days)
