"""Which sequence is which, for the series of one study."""

from collections.abc import Sequence
from datetime import datetime

from bidsapp.ingest.descriptions import Contrast, described_contrast, described_kind, normalized
from bidsapp.ingest.parameters import timed_kind, typed_kind
from bidsapp.ingest.records import Acquisition, Kind, Verdict

EITHER_T1 = (Kind.T1, Kind.T1C)


def name_study(acquisitions: Sequence[Acquisition]) -> list[Verdict]:
    """A verdict for each series, in the order given."""
    verdicts = [_weighting(acquisition) for acquisition in acquisitions]
    order = _scan_order(acquisitions)
    ordered = [(acquisitions[index], verdicts[index]) for index in order or range(len(acquisitions))]
    named = _with_contrast(ordered, in_order=order is not None)
    by_index = dict(zip(order or range(len(acquisitions)), named))
    return [by_index[index] for index in range(len(acquisitions))]


def _weighting(acquisition: Acquisition) -> Verdict:
    described, timed = described_kind(acquisition.description), timed_kind(acquisition)
    typed = typed_kind(acquisition)
    # Some makers type an ADC map only as diffusion.
    if typed and not (described and described.kind is Kind.ADC and typed.reason.startswith("diffusion")):
        return typed
    if described is None:
        return timed or Verdict(Kind.UNSURE, "neither its description nor its timing says what it is")
    if timed is None or described.kind in (Kind.OTHER, Kind.ADC, Kind.DSC) or described.kind in timed.candidates:
        return described
    if timed.kind is described.kind:
        return Verdict(timed.kind, f"{described.reason}; {timed.reason}")
    # "T2" is also said of FLAIR and T2*, and "FLAIR" of a T1 with an inversion pulse.
    narrower = {(Kind.T2, Kind.FLAIR), (Kind.T2, Kind.OTHER), (Kind.FLAIR, Kind.T1)}
    if (described.kind, timed.kind) in narrower:
        return timed
    if (described.kind, timed.kind) == (Kind.FLAIR, Kind.T2):
        return Verdict(Kind.FLAIR, f"{described.reason}, though the header has no inversion time")
    return Verdict(Kind.UNSURE, f"{described.reason}, but its timing says otherwise: {timed.reason}")


def _scan_order(acquisitions: Sequence[Acquisition]) -> list[int] | None:
    """By the clock, unless times were removed or flattened; else by series number; None if there is neither."""
    times = [acquisition.time for acquisition in acquisitions]
    numbers = [acquisition.number for acquisition in acquisitions]
    indices = range(len(acquisitions))
    if None not in times and len(set(times)) > 1:
        return sorted(indices, key=lambda index: (times[index] or datetime.min, numbers[index] or 0))
    if len(set(numbers) - {None}) > 1:
        return sorted(indices, key=lambda index: (numbers[index] is None, numbers[index] or 0))
    return None


def _with_contrast(study: Sequence[tuple[Acquisition, Verdict]], *, in_order: bool) -> list[Verdict]:
    """Once the agent is in, it stays: every T1 after a sign of the injection has contrast."""
    words = [described_contrast(acquisition.description) for acquisition, _ in study]
    injected = [
        index
        for index, (acquisition, verdict) in enumerate(study)
        if words[index] is Contrast.AFTER
        or verdict.kind is Kind.DSC
        or (acquisition.contrast_agent and words[index] is None)
    ]
    first = min(injected, default=len(study))
    verdicts, seen = [], set()
    for index, (acquisition, verdict) in enumerate(study):
        if verdict.kind is Kind.UNSURE and not verdict.candidates and words[index] is Contrast.AFTER:
            verdict = Verdict(Kind.T1C, "described as after contrast, which is said of a T1")
        elif verdict.kind is Kind.T1:
            text = normalized(acquisition.description)
            if words[index] is Contrast.AFTER:
                verdict = Verdict(Kind.T1C, verdict.reason)
            elif words[index] is None and index >= first:
                verdict = Verdict(Kind.T1C, verdict.reason)
            elif words[index] is None and not injected and text in seen:
                verdict = Verdict(Kind.UNSURE, verdict.reason, EITHER_T1)
            seen.add(text)
        verdicts.append(verdict)
    return verdicts
