"""Which sequence is which, for the series of one study."""

from collections.abc import Sequence
from datetime import datetime

from bidsapp.ingest.contrast import with_contrast
from bidsapp.ingest.descriptions import Contrast, described_contrast, described_kind
from bidsapp.ingest.parameters import MIN_DSC_IMAGES, timed_kind, typed_kind
from bidsapp.ingest.records import Acquisition, Kind, Verdict


def name_study(acquisitions: Sequence[Acquisition], given: Sequence[Verdict | None] = ()) -> list[Verdict]:
    """A verdict for each series, in the order given. A `given` one stands, and helps to name the others."""
    given = given or [None] * len(acquisitions)
    order = _scan_order(acquisitions)
    indices = order or range(len(acquisitions))
    study = [acquisitions[index] for index in indices]
    weightings = [given[index] or _weighting(acquisitions[index]) for index in indices]
    verdicts = dict(zip(indices, with_contrast(study, weightings, in_order=bool(order))))
    return [given[index] or verdicts[index] for index in range(len(acquisitions))]


def _weighting(acquisition: Acquisition) -> Verdict:
    described, timed = described_kind(acquisition.description), timed_kind(acquisition)
    typed = typed_kind(acquisition)
    # Some makers type an ADC map only as diffusion.
    if typed and not (described and described.kind is Kind.ADC and typed.reason.startswith("diffusion")):
        return typed
    if described is None and timed is None and described_contrast(acquisition.description) is Contrast.AFTER:
        return Verdict(Kind.T1, "no other weighting is named")
    if described and described.kind is Kind.DSC and (acquisition.images or MIN_DSC_IMAGES) < MIN_DSC_IMAGES:
        return Verdict(Kind.OTHER, "a perfusion map: it has too few images for a time series")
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
