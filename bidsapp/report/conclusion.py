"""A patient's outcome in words, and what a reader should know before trusting it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bidsapp.derivatives.marks import Review
from bidsapp.report.pages import shown
from bidsapp.report.visits import ShownVisit
from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import CallOnScale, by_diameters, by_volume, counted_rows, outcome, overall_survival
from bidsapp.response.records import Rano
from bidsapp.response.resection import first_resection
from bidsapp.response.rows import ResponseRow


@dataclass(frozen=True)
class Conclusion:
    headline: str
    details: list[str]
    cautions: list[tuple[str, str]]  # each is the visits that it concerns, and the text
    key_session: str | None  # the visit that shows the outcome best


def conclude(assessment: Assessment, visits: Sequence[ShownVisit]) -> Conclusion:
    courses = {
        name: course
        for name, on_scale in (("diameters", by_diameters), ("volume", by_volume))
        if (course := _course(assessment, on_scale))
    }
    measured = [visit for visit in visits if not visit.absence]
    if len(set(courses.values())) == 1:
        headline = f"By {' and by '.join(courses)}: {next(iter(courses.values()))}."
    elif courses:
        headline = " ".join(f"By {name}: {course}." for name, course in courses.items())
    elif measured:
        headline = f"{_size(measured[-1])} {_why_no_call(visits)}"
    else:
        headline = "No scan was measured."
    progressed = {outcome(assessment, on_scale)[0].progression_session for on_scale in (by_diameters, by_volume)}
    key = next((visit for visit in measured if visit.session_id in progressed), measured[-1] if measured else None)
    return Conclusion(headline, list(_details(assessment)), _cautions(visits), key.session_id if key else None)


def _course(assessment: Assessment, on_scale: CallOnScale) -> str | None:
    found, _ = outcome(assessment, on_scale)
    calls = [call for row in counted_rows(assessment) if (call := on_scale(row)) and call.call != Rano.BASELINE]
    if not calls:
        return None
    if found.progression_session:
        at = next(call for call in calls if call.row.session_id == found.progression_session)
        text = f"progression {_when('on', at.row)}"
        if at.call != Rano.PD:
            text += ", backdated" if at.final == Rano.PD else ", not confirmed before death"
    elif calls[-1].final == Rano.PRELIMINARY_PD:
        text = f"preliminary progression {_when('on', calls[-1].row)}, not yet confirmed"
    else:
        text = f"no progression {_when('up to', calls[-1].row)}"
    if pseudo := [call for call in calls if call.call == Rano.PRELIMINARY_PD and call.final == Rano.SD]:
        text += f"; pseudoprogression {_when('on', pseudo[0].row)}"
    if found.best_response not in (Rano.PD, Rano.PRELIMINARY_PD):
        text += f"; best response {found.best_response}"
        if found.best_unconfirmed != found.best_response:
            text += f" ({found.best_unconfirmed} was not confirmed)"
    return text


def _when(preposition: str, row: ResponseRow) -> str:
    if row.day is None:
        return f"{'at' if preposition == 'on' else preposition} {row.session_id}"
    return f"{preposition} day {row.day:g} ({row.session_id})"


def _size(visit: ShownVisit) -> str:
    assert visit.burden
    volumes = {"enhancing": visit.burden.volumes.enhancing_ml, "whole tumor": visit.burden.volumes.whole_ml}
    sizes = [f"{name} {shown(ml)} mL" for name, ml in volumes.items() if ml is not None]
    return f"{visit.name}: {', '.join(sizes) or 'no volume is known'}."


def _why_no_call(visits: Sequence[ShownVisit]) -> str:
    if len(visits) == 1:
        return "One scan gives no response call."
    if visits[-1].final == Rano.BASELINE:
        return "It is the baseline, so there is no response call yet."
    return f"No response call counts: {visits[-1].name}, {visits[-1].response.rano_volume_reason}."


def _details(assessment: Assessment) -> Iterator[str]:
    patient = assessment.patient
    resection, survival = first_resection(patient, assessment.course.surgeries), overall_survival(patient)
    if resection.resection_class:
        left = "" if resection.residual_ml is None else f", with {shown(resection.residual_ml)} mL enhancing left"
        yield f"Resection class {resection.resection_class}{left}."
    if survival.contradiction:
        yield f"No survival time: {survival.contradiction}."
    elif survival.os_days is not None and survival.died is not None:
        yield f"{'Died' if survival.died else 'Last known alive'} on day {survival.os_days:g}."
    if any(visit.day is not None for visit in patient.visits):
        yield f"Days count from the {patient.day_zero}."


def _cautions(visits: Sequence[ShownVisit]) -> list[tuple[str, str]]:
    """A reader who has accepted a mask has dealt with the doubts about it."""
    names = defaultdict(list)
    for visit in visits:
        texts: list[str | None] = []
        if visit.absence == "failed" and visit.burden:
            texts.append(f"failed: {visit.burden.reason}")
        elif visit.absence == "rejected":
            texts.append(f"rejected, and left out{f': {visit.mark.note}' if visit.mark.note else ''}")
        elif visit.mark.review != Review.ACCEPTED:
            texts += [visit.quality.warnings if visit.quality else None, visit.caveat]
        for text in filter(None, [*texts, *(visit.response.flags or "").split("; ")]):
            names[text].append(visit.name)
    return [("All visits" if 1 < len(own) == len(visits) else ", ".join(own), text) for text, own in names.items()]
