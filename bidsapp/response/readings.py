"""Each visit's enhancing burden on the two RANO scales: the sum of products, and the volume."""

from dataclasses import dataclass, field

from bidsapp.response.change import AREA, VOLUME
from bidsapp.response.course import Course, Period
from bidsapp.response.records import Visit
from bidsapp.response.targets import Burden, Sighting, follow_targets, in_words

UNALIGNED = "it could not be aligned with the other scans, so its targets are not known"


@dataclass(frozen=True)
class Reading:
    visit: Visit
    value: float | None  # None if enhancement was not measured on this scale
    measurable: bool = False
    imaged: bool = False  # it has a value, or on the volume scale a non-enhancing volume that stands in
    new: dict[Sighting | str, str] = field(default_factory=dict)  # new measurable lesions, in words


@dataclass(frozen=True)
class Readings:
    """From the baseline on."""

    areas: list[Reading]
    volumes: list[Reading]
    burdens: dict[str, Burden]  # of the sessions whose lesions were followed


def read_period(period: Period, course: Course) -> Readings:
    visits = period.from_baseline
    if visits and not visits[0].scan.shows_enhancement:
        # A baseline without contrast must not hide what enhancement has done since it was last seen.
        visits = [visit for visit in period.earlier if visit.scan.shows_enhancement][-1:] + visits
    with_contrast = [visit for visit in visits if visit.scan.shows_enhancement]
    burdens = {}
    if with_contrast and with_contrast[0].scan.lesions is not None:
        burdens = follow_targets([visit for visit in with_contrast if visit.scan.lesions is not None], course.criteria)

    areas, volumes, latest = [], [], None
    for visit in visits:
        scan, burden = visit.scan, burdens.get(visit.session_id)
        new = _new_lesions(visit, burden)
        if burden:
            areas.append(Reading(visit, burden.sum_mm2, burden.measurable, True, new))
            latest = burden
        elif scan.spd_mm2 is not None and not (latest and latest.left_out):
            # Its own largest lesions stand in for the targets, so long as every measurable lesion was in the sum.
            areas.append(Reading(visit, scan.spd_mm2, scan.spd_mm2 >= AREA.measurable, True, new))
        else:
            areas.append(Reading(visit, None, new=new))
        if scan.enhancing_ml is not None:
            volumes.append(Reading(visit, scan.enhancing_ml, scan.enhancing_ml >= VOLUME.measurable, True, new))
        else:
            imaged = scan.nonenhancing_ml is not None and course.patient.idh_mutant is not False
            volumes.append(Reading(visit, None, imaged=imaged, new=new))
    return Readings(areas, volumes, burdens)


def _new_lesions(visit: Visit, burden: Burden | None) -> dict[Sighting | str, str]:
    new: dict[Sighting | str, str] = {}
    if burden:
        new.update((key, f"new {in_words(lesion)}") for key, lesion in burden.new.items())
    if visit.new_lesion:
        new[visit.session_id] = "a new lesion was reported"
    return new
