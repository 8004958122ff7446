"""The survival analyses of a cohort."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bidsapp.cohort.concordance import compare_c_indices
from bidsapp.cohort.patients import PatientRow, worst_level
from bidsapp.cohort.rows import ConcordanceRow
from bidsapp.cohort.scales import SCALES, Scale
from bidsapp.cohort.survival import Analysis, analyze, cox
from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import overall_survival
from bidsapp.response.resection import ResectionClass

FROM_ZERO = "Days from day zero"
# As in the published survival figures.
MAIN_CLASSES = {
    ResectionClass.COMPLETE: "2",
    ResectionClass.NEAR_TOTAL: "2",
    ResectionClass.SUBTOTAL: "3",
    ResectionClass.PARTIAL: "3",
}

Time = tuple[float | None, int | None]  # days, and whether they end in the event


@dataclass(frozen=True)
class Endpoint:
    name: str
    of: Callable[[PatientRow], Time]
    by_resection: bool = False
    variant_of: "Endpoint | None" = None  # it gets a curve only where it differs from that one


OS = Endpoint("overall survival", lambda row: (row.os_days, row.os_event), by_resection=True)
PFS = Endpoint("progression-free survival", lambda row: (row.diameters.pfs_days, row.diameters.pfs_event), True)
VOLUME_PFS = Endpoint("progression-free survival by volume", lambda row: (row.volume.pfs_days, row.volume.pfs_event))
ENDPOINTS = (
    OS,
    PFS,
    VOLUME_PFS,
    Endpoint("time to progression", lambda row: (row.diameters.ttp_days, row.diameters.ttp_event)),
    Endpoint(
        "strict progression-free survival",
        lambda row: (row.strict_diameters.strict_pfs_days, row.strict_diameters.strict_pfs_event),
        variant_of=PFS,
    ),
    Endpoint(
        "strict progression-free survival by volume",
        lambda row: (row.strict_volume.strict_pfs_days, row.strict_volume.strict_pfs_event),
        variant_of=VOLUME_PFS,
    ),
)


def survival_analyses(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], covariates: pd.DataFrame, landmark_days: float
) -> list[Analysis]:
    """`covariates` is indexed by participant. An analysis with no patients is left out."""
    analyses = []
    for endpoint in ENDPOINTS:
        if endpoint.variant_of and all(endpoint.of(row) == endpoint.variant_of.of(row) for row in patients):
            continue
        groupings: dict[str, list[str | None]] = {endpoint.name: ["all" for _ in patients]}
        if endpoint.by_resection:
            groupings[f"{endpoint.name} by resection class"] = [_main_class(row.resection_class) for row in patients]
            groupings[f"{endpoint.name} by extent of resection"] = [row.resection_extent for row in patients]
        for title, groups in groupings.items():
            if not (frame := _frame(patients, endpoint, groups)).empty:
                analyses.append(analyze(title, FROM_ZERO, frame, covariates))
    for scale in SCALES:
        if not (frame := _from_landmark(assessments, patients, scale, landmark_days)).empty:
            title = f"overall survival by worst {scale.title} up to day {landmark_days:g}"
            analyses.append(analyze(title, f"Days from day {landmark_days:g}", frame, covariates, scale.reference))
        if not (frame := intervals(assessments, scale)).empty:
            title = f"overall survival with the latest {scale.title} as a time-varying covariate"
            analyses.append(Analysis(title, FROM_ZERO, cox=cox(title, frame, covariates, scale.reference)))
    return analyses


def concordances(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], landmark_days: float
) -> list[ConcordanceRow]:
    """How well the worst early call ranks survival from the landmark, beside the reader's where there is one."""
    rows = []
    for scale in SCALES:
        if scale.reader is None or (frame := _from_landmark(assessments, patients, scale, landmark_days)).empty:
            continue
        rank = list(scale.levels).index
        readers = (
            _from_landmark(assessments, patients, scale.reader, landmark_days)["group"].reindex(frame.index).dropna()
        )
        frame = frame if readers.empty else frame.loc[readers.index]
        second = None if readers.empty else readers.map(rank).to_numpy()
        times, events = frame["time"].to_numpy(), frame["event"].to_numpy(bool)
        row = compare_c_indices(times, events, frame["group"].map(rank).to_numpy(), second)
        rows.append(replace(row, measure=scale.name))
    return rows


def intervals(assessments: Sequence[Assessment], scale: Scale) -> pd.DataFrame:
    """Each patient enters at their first call, and holds each call until the next."""
    rows = []
    for assessment in assessments:
        survival = overall_survival(assessment.patient)
        if (end := survival.os_days) is None or survival.died is None:
            continue
        calls = {day: level for day, level in scale.dated_levels(assessment) if 0 <= day < end}
        for start, stop in zip(calls, [*list(calls)[1:], end]):
            rows.append((assessment.patient.participant_id, start, stop, survival.died and stop == end, calls[start]))
    return pd.DataFrame(rows, columns=["participant_id", "start", "time", "event", "group"]).set_index("participant_id")


def _main_class(found: ResectionClass | None) -> str | None:
    return None if found is None else MAIN_CLASSES.get(found, found)


def _frame(patients: Sequence[PatientRow], endpoint: Endpoint, groups: Iterable[str | None]) -> pd.DataFrame:
    rows = [(row.participant_id, *endpoint.of(row), group and str(group)) for row, group in zip(patients, groups)]
    frame = pd.DataFrame([row for row in rows if None not in row], columns=["participant_id", "time", "event", "group"])
    return frame.set_index("participant_id").astype({"time": float, "event": float})


def _from_landmark(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], scale: Scale, landmark_days: float
) -> pd.DataFrame:
    """Only those alive at the landmark, and counted from it: a patient must live long enough to respond."""
    frame = _frame(patients, OS, [worst_level(assessment, scale, landmark_days) for assessment in assessments])
    return frame[frame["time"] > landmark_days].assign(time=lambda kept: kept["time"] - landmark_days)
