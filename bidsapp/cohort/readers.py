"""What a reader found in a patient, beside what gliometry found. Each pair has the reader's first."""

from collections import defaultdict

from bidsapp.cohort.patients import PatientRow
from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import counted_rows
from bidsapp.response.resection import Extent, ResectionClass

FINDERS = {
    (True, True): "both",
    (True, False): "reader only",
    (False, True): "gliometry only",
    (False, False): "neither",
}
# A reader may give only the main class, 2 or 3.
EXTENTS = {"1": Extent.MAXIMAL, "2": Extent.MAXIMAL, "3": Extent.SUBMAXIMAL}


def sums_of_products(assessment: Assessment) -> dict[str, tuple[float, float]]:
    """By session, in order of time."""
    return {
        visit.session_id: (visit.reader_spd_mm2, visit.scan.spd_mm2)
        for visit in assessment.patient.visits
        if visit.reader_spd_mm2 is not None and visit.scan.spd_mm2 is not None
    }


def changes_from_nadir(assessment: Assessment) -> tuple[float, float] | None:
    """As in AutoRANO: the last sum minus the smallest, each by its own measurements, from one baseline on."""
    sums, periods = sums_of_products(assessment), defaultdict(list)
    for row in counted_rows(assessment):
        if row.session_id in sums and row.baseline_session:
            periods[row.period].append(sums[row.session_id])
    if (pairs := next((pairs for pairs in periods.values() if len(pairs) > 1), None)) is None:
        return None
    readers, ours = zip(*pairs)
    return readers[-1] - min(readers), ours[-1] - min(ours)


def progression_days(assessment: Assessment, row: PatientRow) -> tuple[float | None, float | None] | None:
    """None if gliometry could not look for progression. Its own is by diameters where there are any."""
    outcome = row.diameters if row.diameters.best_response else row.volume
    if outcome.best_response is None or outcome.ttp_days is None:
        return None
    return assessment.patient.reader_progression_day, outcome.progression_day


def first_resection_class(assessment: Assessment) -> str | None:
    """The reader's, of the first surgery."""
    intervals = assessment.course.surgeries.intervals
    later = {visit.session_id for one in intervals if one.surgery and not one.surgery.is_first for visit in one.visits}
    visits = (visit for visit in assessment.patient.visits if visit.session_id not in later)
    return next((visit.reader_resection_class for visit in visits if visit.reader_resection_class), None)


def extent_of(resection_class: str | None) -> Extent | None:
    """A biopsy has none."""
    return EXTENTS.get(resection_class[0]) if resection_class else None


def main_class(resection_class: str | None) -> str | None:
    """As in the published survival figures."""
    if resection_class is None or resection_class == ResectionClass.COMPLETE_OR_MORE:
        return resection_class
    return resection_class[0]
