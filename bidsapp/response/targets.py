"""Follow the lesions of a baseline scan through later ones, and say which make up the sum of products."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bidsapp.response.change import AREA, NO_ENHANCEMENT_ML, grew
from bidsapp.response.records import Lesion, Scan, Visit
from bidsapp.settings import Criteria, RanoVersion

MEASURABLE_MM = 10
GROWTH_MM = 5  # for a lesion that was too small to measure

Sighting = tuple[str, int]  # a session and a lesion id


@dataclass
class Burden:
    """One scan's lesions, sorted by what they were at baseline."""

    targets: list[Lesion] = field(default_factory=list)
    added: list[Lesion] = field(default_factory=list)  # new measurable lesions, and non-targets that progressed
    left_out: list[Lesion] = field(default_factory=list)  # measurable, but not in the sum
    new: dict[Sighting, Lesion] = field(default_factory=dict)  # measurable ones, by where each was first seen
    flags: list[str] = field(default_factory=list)

    @property
    def target_mm2(self) -> float:
        return round(float(sum(lesion.product_mm2 for lesion in self.targets)), 2)

    @property
    def sum_mm2(self) -> float:
        return self.target_mm2 + round(sum(lesion.product_mm2 for lesion in self.added), 2)

    @property
    def measurable(self) -> bool:
        return any(lesion.measurable for lesion in self.targets + self.added)


def follow_targets(visits: Sequence[Visit], criteria: Criteria) -> dict[str, Burden]:
    """`visits` start at the baseline. Descent is traced through these visits alone, never through a rejected one."""
    baseline = visits[0]
    at_baseline = {(baseline.session_id, lesion.lesion_id): lesion for lesion in beyond_specks(baseline.scan)}
    measurable = [key for key, lesion in at_baseline.items() if lesion.measurable]
    targets = set(sorted(measurable, key=lambda key: -at_baseline[key].product_mm2)[: criteria.max_targets])
    smallest_mm2 = {key: lesion.product_mm2 for key, lesion in at_baseline.items()}
    in_sum: set[Sighting] = set()  # once in the sum, a lesion stays in it
    origins: dict[Sighting, frozenset[Sighting]] = {}

    burdens = {}
    for index, visit in enumerate(visits):
        burden = burdens[visit.session_id] = Burden()
        for lesion in visit.scan.lesions or ():
            origin = origins[visit.session_id, lesion.lesion_id] = _first_sightings(
                lesion, visit, visits[:index], origins
            )
            old = origin & at_baseline.keys()

            if origin & targets:
                burden.targets.append(lesion)
                if any(at_baseline[key].measurable for key in old - targets):
                    burden.flags.append(f"target lesion {lesion.lesion_id} has merged with a non-target")
                continue

            if old:
                was, nadir_mm2 = [at_baseline[key] for key in old], sum(smallest_mm2[key] for key in old)
                joins = lesion.measurable and _nontarget_progressed(lesion, was, nadir_mm2, criteria)
            else:
                joins = lesion.measurable
                if joins:
                    burden.new[min(origin)] = lesion
                elif lesion.volume_ml >= NO_ENHANCEMENT_ML:
                    burden.flags.append("a new lesion is too small to measure")

            if joins or origin & in_sum:
                burden.added.append(lesion)
                in_sum |= origin
            elif lesion.measurable:
                burden.left_out.append(lesion)
                burden.flags.append(f"{in_words(lesion)}, is measurable but no target, so it is not in the sum")
                # The smaller part of a lesion that has split is not that lesion at its smallest.
                if len(old) == 1 and lesion.lesion_id == min(old)[1]:
                    smallest_mm2[min(old)] = min(smallest_mm2[min(old)], lesion.product_mm2)
    return burdens


def beyond_specks(scan: Scan) -> list[Lesion]:
    """A lesion that grows where there was only a speck is new."""
    return [lesion for lesion in scan.lesions or () if lesion.measurable or lesion.volume_ml >= NO_ENHANCEMENT_ML]


def in_words(lesion: Lesion) -> str:
    return f"lesion {lesion.lesion_id}, {lesion.long_mm:.0f} x {lesion.short_mm:.0f} mm"


def _first_sightings(
    lesion: Lesion, visit: Visit, earlier: Sequence[Visit], origins: dict[Sighting, frozenset[Sighting]]
) -> frozenset[Sighting]:
    """What a lesion descends from, by way of the latest scan with a lesion in its place."""
    for other in reversed(earlier):
        parents = [(other.session_id, number) for number in lesion.overlaps.get(other.session_id, ())]
        if found := frozenset().union(*(origins.get(parent, ()) for parent in parents)):
            return found
    return frozenset([(visit.session_id, lesion.lesion_id)])


def _nontarget_progressed(lesion: Lesion, at_baseline: list[Lesion], nadir_mm2: float, criteria: Criteria) -> bool:
    """+25%; and if it was too small to measure, 5 mm more in each diameter that was too short (2010: in either)."""
    if not grew(nadir_mm2, lesion.product_mm2, AREA.progression):
        return False
    first = max(at_baseline, key=lambda one: one.product_mm2)
    if first.measurable:
        return True
    longer = round(lesion.long_mm - first.long_mm, 2) >= GROWTH_MM
    wider = round(lesion.short_mm - first.short_mm, 2) >= GROWTH_MM
    if criteria.version == RanoVersion.V2010:
        return longer or wider
    return wider and (longer or first.long_mm >= MEASURABLE_MM)
