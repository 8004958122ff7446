"""The survival analyses of a cohort."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bidsapp.cohort.concordance import compare_c_indices
from bidsapp.cohort.cox import cox
from bidsapp.cohort.facts import CohortFacts, column_title, usual_reference
from bidsapp.cohort.patients import PatientRow, worst_level
from bidsapp.cohort.readers import FINDERS, extent_of, first_resection_class, main_class, progression_days
from bidsapp.cohort.rows import ConcordanceRow
from bidsapp.cohort.scales import BTRADS, RANO_2D, RANO_VOLUME, SCALES, Scale
from bidsapp.cohort.survival import EVERYONE, Analysis, Question, analyze
from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import overall_survival

Time = tuple[float | None, int | None]  # days, and whether they end in the event
Groups = Sequence[str | None]  # one for each patient


@dataclass(frozen=True)
class Endpoint:
    key: str
    name: str
    of: Callable[[PatientRow], Time]
    variant_of: "Endpoint | None" = None  # it gets a curve only where it differs from that one


OS = Endpoint("os", "overall survival", lambda row: (row.os_days, row.os_event))
PFS = Endpoint("pfs", "progression-free survival", lambda row: (row.diameters.pfs_days, row.diameters.pfs_event))
VOLUME_PFS = Endpoint(
    "volume_pfs", "progression-free survival by volume", lambda row: (row.volume.pfs_days, row.volume.pfs_event)
)
ENDPOINTS = (
    OS,
    PFS,
    VOLUME_PFS,
    Endpoint("ttp", "time to progression", lambda row: (row.diameters.ttp_days, row.diameters.ttp_event)),
    Endpoint(
        "strict_pfs",
        "strict progression-free survival",
        lambda row: (row.strict_diameters.strict_pfs_days, row.strict_diameters.strict_pfs_event),
        variant_of=PFS,
    ),
    Endpoint(
        "volume_strict_pfs",
        "strict progression-free survival by volume",
        lambda row: (row.strict_volume.strict_pfs_days, row.strict_volume.strict_pfs_event),
        variant_of=VOLUME_PFS,
    ),
)


def survival_analyses(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], facts: CohortFacts, landmark_days: float
) -> list[Analysis]:
    """An analysis with no patients is left out."""
    asked = [*_from_day_zero(assessments, patients, facts), *_from_landmark_on(assessments, patients, landmark_days)]
    analyses = [analyze(question, frame, facts.covariates) for question, frame in asked if not frame.empty]
    for scale in SCALES:
        if not (frame := intervals(assessments, scale)).empty:
            name = f"overall survival with the latest {scale.title} as a time-varying covariate"
            question = Question(name=name, title=name, endpoint=OS.key, by=scale.title)
            analyses.append(Analysis(question, cox=cox(name, frame, facts.covariates, scale.reference)))
    return analyses


def _from_day_zero(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], facts: CohortFacts
) -> Iterator[tuple[Question, pd.DataFrame]]:
    zeros = {row.day_zero for row in patients}
    start = f"the {zeros.pop()}" if len(zeros) == 1 else "the first surgery, or else the first scan"
    readers = list(map(first_resection_class, assessments))
    by_resection: dict[str, Groups] = {
        "resection class": [main_class(row.resection_class) for row in patients],
        "extent of resection": [row.resection_extent for row in patients],
        "the reader's resection class": list(map(main_class, readers)),
        "the reader's extent of resection": list(map(extent_of, readers)),
    }
    chosen = facts.groups.reindex([row.participant_id for row in patients])
    for endpoint in ENDPOINTS:
        if endpoint.variant_of and all(endpoint.of(row) == endpoint.variant_of.of(row) for row in patients):
            continue
        whole = Question(name=endpoint.name, title=endpoint.name, endpoint=endpoint.key, start=start)
        yield whole, _frame(patients, endpoint, [EVERYONE] * len(patients))
        for column, values in chosen.items() if endpoint in (OS, PFS, VOLUME_PFS) else ():
            title = f"{endpoint.name}{',' if endpoint is VOLUME_PFS else ''} by {column_title(column)}"
            question = replace(whole, name=f"{endpoint.name} by {column}", title=title, by=column, term=column)
            frame = _frame(patients, endpoint, [None if pd.isna(value) else value for value in values])
            yield replace(question, reference=usual_reference(frame["group"])), frame
        for by, groups in by_resection.items() if endpoint in (OS, PFS) else ():
            name = f"{endpoint.name} by {by}"
            yield replace(whole, name=name, title=name, by=by), _frame(patients, endpoint, groups)


def _from_landmark_on(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], landmark_days: float
) -> Iterator[tuple[Question, pd.DataFrame]]:
    def asked(by: str, groups: Groups, reference: str) -> tuple[Question, pd.DataFrame]:
        name, start = f"overall survival by {by} up to day {landmark_days:g}", f"day {landmark_days:g}"
        question = Question(name=name, title=name, endpoint="landmark_os", by=by, start=start, reference=reference)
        return question, _from_landmark(patients, groups, landmark_days)

    worst = {scale.name: _worst_levels(assessments, scale, landmark_days) for scale in SCALES}
    for scale in SCALES:
        yield asked(f"worst {scale.title}", worst[scale.name], scale.reference)

    # As in AI-VTRA. Only what was found by the landmark counts, or those who lived longer would have more found.
    for scale in (RANO_2D if any(worst[RANO_2D.name]) else RANO_VOLUME, BTRADS):
        assert scale.reader
        last, pairs = list(scale.levels)[-1], zip(worst[scale.reader.name], worst[scale.name])
        groups = [FINDERS[theirs == last, ours == last] if theirs and ours else None for theirs, ours in pairs]
        yield asked(f"who found {scale.title} {last}", groups, FINDERS[False, False])
    if any(one.patient.reader_progression_day is not None for one in assessments):
        finders = [_finder(days, landmark_days) for days in map(progression_days, assessments, patients)]
        yield asked("who found progression", finders, FINDERS[False, False])


def _finder(days: tuple[float | None, float | None] | None, landmark_days: float) -> str | None:
    if days is None:
        return None
    theirs, ours = (day is not None and day <= landmark_days for day in days)
    return FINDERS[theirs, ours]


def concordances(
    assessments: Sequence[Assessment], patients: Sequence[PatientRow], landmark_days: float
) -> list[ConcordanceRow]:
    """How well the worst early call ranks survival from the landmark, beside the reader's where there is one."""
    rows = []
    for scale in SCALES:
        if scale.reader is None:
            continue
        frame, readers = (
            _from_landmark(patients, _worst_levels(assessments, one, landmark_days), landmark_days)
            for one in (scale, scale.reader)
        )
        if frame.empty:
            continue
        rank, readers = list(scale.levels).index, readers["group"].reindex(frame.index).dropna()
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


def _frame(patients: Sequence[PatientRow], endpoint: Endpoint, groups: Groups) -> pd.DataFrame:
    rows = [(row.participant_id, *endpoint.of(row), group and str(group)) for row, group in zip(patients, groups)]
    frame = pd.DataFrame([row for row in rows if None not in row], columns=["participant_id", "time", "event", "group"])
    return frame.set_index("participant_id").astype({"time": float, "event": float})


def _worst_levels(assessments: Sequence[Assessment], scale: Scale, landmark_days: float) -> Groups:
    return [worst_level(assessment, scale, landmark_days) for assessment in assessments]


def _from_landmark(patients: Sequence[PatientRow], groups: Groups, landmark_days: float) -> pd.DataFrame:
    """Only those alive at the landmark, and counted from it: a patient must live long enough to respond."""
    frame = _frame(patients, OS, groups)
    return frame[frame["time"] > landmark_days].assign(time=lambda kept: kept["time"] - landmark_days)
