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
    """Two bare files of one kind may be two patients', which nothing later would notice."""

    def likeness(series: Series, verdict: Verdict) -> tuple[Kind, str]:
        told_apart = series.placed_by is Placement.PATTERN and series.verdict is None
        return verdict.kind, series.acquisition.description if told_apart else ""

    counts = Counter(likeness(*pair) for pair in zip(study, verdicts))
    settled = []
    for series, verdict in zip(study, verdicts):
        bare = not series.dicom and series.acquisition.number is None
        if bare and verdict.kind.imported and counts[likeness(series, verdict)] > 1:
            verdict = Verdict(Kind.UNSURE, f"{verdict.kind} ({verdict.reason}), {WHICH_EXAM}")
        settled.append(verdict)
    return settled


def _one_of_each_map(verdicts: Sequence[Verdict], study: Sequence[Series]) -> list[Verdict]:
    """A session holds one ADC map and one perfusion series: the largest, and of equals the first."""
    settled = list(verdicts)
    for kind in (Kind.ADC, Kind.DSC):
        found = [index for index, verdict in enumerate(verdicts) if verdict.kind is kind]
        found.sort(key=lambda index: (-(study[index].acquisition.images or 0), study[index].acquisition.number or 0))
        for index in found[1:]:
            settled[index] = Verdict(Kind.OTHER, f"{verdicts[index].reason}, but another {kind} series is taken")
    return settled
