"""What gliometry takes each series of one study for."""

from collections import Counter
from collections.abc import Sequence

from bidsapp.ingest.appearance import FindBrain, by_appearance
from bidsapp.ingest.naming import name_study
from bidsapp.ingest.records import Kind, Placement, Series, Verdict

WHICH_EXAM = "but so is another file here: give --pattern if they are different exams"


def propose(study: Sequence[Series], find_brain: FindBrain) -> list[Verdict]:
    verdicts = name_study([series.acquisition for series in study], [series.verdict for series in study])
    verdicts = by_appearance(study, verdicts, find_brain)
    return _one_of_each_map(_doubt_mixed_exams(study, verdicts), study)


def _doubt_mixed_exams(study: Sequence[Series], verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Two files of one kind that nothing tells apart may be two patients', which nothing later would notice."""
    likenesses = [_likeness(series, verdict) for series, verdict in zip(study, verdicts)]
    counts = Counter(likenesses)
    return [
        Verdict(Kind.UNSURE, f"{verdict.kind} ({verdict.reason}), {WHICH_EXAM}")
        if verdict.kind.imported and not series.dicom and counts[likeness] > 1
        else verdict
        for series, verdict, likeness in zip(study, verdicts, likenesses)
    ]


def _likeness(series: Series, verdict: Verdict) -> tuple[object, ...]:
    acquisition = series.acquisition
    if acquisition.number is not None:
        return verdict.kind, acquisition.number, acquisition.echo_ms
    if series.placed_by is Placement.PATTERN and series.verdict is None:
        return verdict.kind, acquisition.description
    return (verdict.kind,)


def _one_of_each_map(verdicts: Sequence[Verdict], study: Sequence[Series]) -> list[Verdict]:
    """A session holds one ADC map and one perfusion series: the largest, and of equals the first."""
    settled = list(verdicts)
    for kind in (Kind.ADC, Kind.DSC):
        found = [index for index, verdict in enumerate(verdicts) if verdict.kind is kind]
        found.sort(key=lambda index: (-(study[index].acquisition.images or 0), study[index].acquisition.number or 0))
        for index in found[1:]:
            settled[index] = Verdict(Kind.OTHER, f"{verdicts[index].reason}, but another {kind} series is taken")
    return settled
