"""Follow the lesions of a baseline scan through later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bidsapp.response.change import AREA, NO_ENHANCEMENT_ML, grew
from bidsapp.response.records import Criteria, Lesion, Visit

GROWTH_MM = 5  # for a lesion that was too small to measure

Key = tuple[str, int]  # a session and a lesion id


@dataclass(frozen=True)
class Burden:
    """A scan's lesions, sorted by what they were at baseline."""

    target_mm2: float
    targets: tuple[int, ...] = ()
    added_mm2: float = 0  # new measurable lesions and progressing non-targets, which join the sum
    measurable: bool = False  # any lesion in the sum is
    new: dict[Key, Lesion] = field(default_factory=dict)  # measurable ones, by where each was first seen
    flags: tuple[str, ...] = ()


def follow_targets(visits: Sequence[Visit], criteria: Criteria) -> list[Burden]:
    """`visits` start at the baseline. Descent is traced through these visits alone, never through a rejected one."""
    baseline = visits[0]
    start = {(baseline.session_id, lesion.lesion_id): lesion for lesion in beyond_specks(baseline)}
    ranked = sorted((key for key in start if start[key].measurable), key=lambda key: -start[key].product_mm2)
    targets = set(ranked[: criteria.max_targets])
    roots: dict[Key, frozenset[Key]] = {}
    joined: set[Key] = set()  # once in the sum, a lesion stays in it
    smallest = {key: lesion.product_mm2 for key, lesion in start.items()}
    burdens = []
    for index, visit in enumerate(visits):
        followed, added, new, flags = [], [], {}, []
        for lesion in visit.lesions or ():
            own = roots[visit.session_id, lesion.lesion_id] = _roots(lesion, visit, visits[:index], roots)
            old = own & start.keys()
            if own & targets:
                followed.append(lesion)
                if any(start[key].measurable for key in old - targets):
                    flags.append(f"target lesion {lesion.lesion_id} has merged with a non-target")
                continue
            if not old and lesion.measurable:
                new[min(own)] = lesion
            elif not old and lesion.volume_ml >= NO_ENHANCEMENT_ML:
                flags.append("a new lesion is too small to measure")
            progressed = old and _progressed(
                lesion, [start[key] for key in old], sum(map(smallest.__getitem__, old)), criteria
            )
            if own & joined or (lesion.measurable and (not old or progressed)):
                added.append(lesion)
                joined |= own
            elif len(old) == 1 and lesion.lesion_id == min(old)[1] and lesion.measurable:
                smallest[min(old)] = min(smallest[min(old)], lesion.product_mm2)
        burdens.append(
            Burden(
                round(sum(lesion.product_mm2 for lesion in followed), 2),
                tuple(lesion.lesion_id for lesion in followed),
                round(sum(lesion.product_mm2 for lesion in added), 2),
                any(lesion.measurable for lesion in followed + added),
                new,
                tuple(flags),
            )
        )
    return burdens


def beyond_specks(visit: Visit) -> list[Lesion]:
    """A lesion that grows where there was only a speck is new."""
    return [lesion for lesion in visit.lesions or () if lesion.measurable or lesion.volume_ml >= NO_ENHANCEMENT_ML]


def _roots(lesion: Lesion, visit: Visit, earlier: Sequence[Visit], roots: dict[Key, frozenset[Key]]) -> frozenset[Key]:
    """The first sightings that a lesion descends from, by way of the latest scan with a lesion in its place."""
    for other in reversed(earlier):
        parents = [(other.session_id, number) for number in lesion.overlaps.get(other.session_id, ())]
        if found := frozenset().union(*(roots.get(parent, ()) for parent in parents)):
            return found
    return frozenset([(visit.session_id, lesion.lesion_id)])


def _progressed(lesion: Lesion, origins: list[Lesion], smallest_mm2: float, criteria: Criteria) -> bool:
    if not grew(smallest_mm2, lesion.product_mm2, AREA.progression):
        return False
    first = max(origins, key=lambda origin: origin.product_mm2)
    longer = round(lesion.long_mm - first.long_mm, 2) >= GROWTH_MM
    wider = round(lesion.short_mm - first.short_mm, 2) >= GROWTH_MM
    return first.measurable or (longer and wider if criteria.version == "2.0" else longer or wider)
