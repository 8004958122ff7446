"""The RANO calls of one period on one scale. The rules stand here in the order of docs/response.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bidsapp.response.change import (
    NO_ENHANCEMENT_ML,
    NONENHANCING,
    Change,
    Scale,
    amount,
    figure,
    from_nadir,
    grew,
    in_words,
    nonenhancing_changes,
    shrank,
)
from bidsapp.response.course import Course, Period
from bidsapp.response.readings import Reading
from bidsapp.response.records import BEST_FIRST, RESPONSES, Pathology, Rano, Visit
from bidsapp.settings import RanoVersion

CONFIRM_AFTER_DAYS = 28
REPLACEMENT_STEROID_MG = 1.5  # dexamethasone a day


@dataclass(frozen=True)
class Comparison:
    """A visit, and the earlier scans that it is held against."""

    now: Reading
    baseline: Reading | None  # the period's first scan with enhancement measured
    nadir: Reading | None  # its smallest
    nonenhancing_baseline: Change | None
    nonenhancing_nadir: Change | None
    nonenhancing_counts: bool

    @property
    def by_nonenhancing_alone(self) -> bool:
        return self.now.value is None or self.baseline is None


@dataclass
class Call:
    call: Rano  # as known on the day of the scan
    reason: str
    final: Rano  # with hindsight: backdated, or set aside as pseudoprogression
    comparison: Comparison | None = None
    flags: list[str] = field(default_factory=list)


def rano_calls(period: Period, readings: Sequence[Reading], scale: Scale, course: Course) -> dict[str, Call]:
    """By session. `readings` start at the baseline. A visit with nothing to judge has no call."""
    series = _Series(period, scale, course)
    own = {visit.session_id for visit in period.visits}
    for visit in period.earlier:
        if visit.session_id in own and series.declined(visit):
            series.record(visit, Rano.PD, "clinical decline")
        own.discard(visit.session_id)
    for reading in readings:
        if reading.visit.session_id in own:
            series.judge(reading)
        if reading.imaged:
            series.scans.append(reading)
    series.settle_by_surgery()
    return series.calls


@dataclass
class _Series:
    period: Period
    scale: Scale
    course: Course
    calls: dict[str, Call] = field(default_factory=dict)
    scans: list[Reading] = field(default_factory=list)  # so far, from the baseline on
    nadir_from: int = 0  # the first of them that can be the nadir; pseudoprogression moves it
    preliminary: Reading | None = None  # the preliminary PD that awaits its repeat scan
    preliminary_from: int = 0  # the first scan that the repeat scan is held against
    progressed: bool = False

    def judge(self, now: Reading) -> None:
        visit = now.visit
        comparison = self._compare(now, self.nadir_from)

        if self.declined(visit):
            against = self._against_nadir(comparison, "nadir")
            self.record(visit, Rano.PD, f"clinical decline; {against}" if against else "clinical decline", comparison)
            return

        if not self.scans or visit is self.period.baseline:
            if now.imaged:
                self.record(visit, Rano.BASELINE, self._baseline_in_words(now))
            return
        if not now.imaged and not now.new:
            return

        prefix = ""
        if self.preliminary:
            if verdict := self._on_repeat_scan(now, self.preliminary):
                self.record(visit, *verdict, comparison)
                return
            prefix = self._set_aside_as_pseudoprogression(now, self.preliminary)
            comparison = self._compare(now, self.nadir_from)

        if grounds := self._grounds_for_progression(comparison, self.nadir_from, "nadir"):
            if self._may_be_treatment_effect(visit) and not self.progressed:
                self.preliminary = now
                self.preliminary_from = len(self.scans) if now.imaged else self.nadir_from
                days = self.course.criteria.confirmation_days
                grounds += f"; within {days:g} days of radiotherapy, so a repeat scan must confirm it"
                self.record(visit, Rano.PRELIMINARY_PD, prefix + grounds, comparison)
            else:
                self.record(visit, Rano.PD, prefix + grounds, comparison)
            return

        if comparison.by_nonenhancing_alone and not comparison.nonenhancing_baseline:
            self.record(visit, Rano.BASELINE, self._baseline_in_words(now))
            return
        call, reason = self._capped_by_clinical_facts(visit, *self._response(comparison))
        if comparison.nadir is not comparison.baseline and now.value is not None:
            reason += f"; {self._against_nadir(comparison, 'nadir')}"
        self.record(visit, call, prefix + reason, comparison)

    def record(self, visit: Visit, call: Rano, reason: str, comparison: Comparison | None = None) -> None:
        if call == Rano.PD:
            self._resolve_preliminary(Rano.PD)
            self.progressed = True
        self.calls[visit.session_id] = Call(call, reason, call, comparison)

    def declined(self, visit: Visit) -> bool:
        """Decline due to the tumor is PD, with or without a scan."""
        if not visit.worse:
            return False
        if self.course.criteria.version == RanoVersion.V2010 and self._may_be_treatment_effect(visit):
            return False
        if visit is not self.period.interval.visits[0]:
            return True
        # On a first visit it says how the patient came, unless that visit closes radiotherapy.
        surgery, radiotherapy = self.period.interval.surgery, self.course.radiotherapy
        if surgery and visit is surgery.early_scan:
            return False
        return radiotherapy is not None and radiotherapy.has_just_ended(visit)

    def settle_by_surgery(self) -> None:
        """Surgery after preliminary PD confirms it, unless pathology finds treatment effect."""
        if self.preliminary and (surgery := self.period.next_surgery):
            flags = self.calls[self.preliminary.visit.session_id].flags
            if surgery.pathology == Pathology.TREATMENT_EFFECT:
                flags.append("pathology found treatment effect, so the preliminary PD was pseudoprogression")
                self._resolve_preliminary(Rano.SD)
            else:
                flags.append("the surgery that followed confirms the preliminary PD")
                self._resolve_preliminary(Rano.PD)

    # Progression

    def _grounds_for_progression(self, comparison: Comparison, first: int, reference: str) -> str:
        """In words; empty if there are none."""
        now, nadir, grounds = comparison.now, comparison.nadir, []
        if nadir and now.measurable and grew(nadir.value or 0, now.value or 0, self.scale.progression):
            grounds.append(self._against_nadir(comparison, reference))
        grounds += [words for lesion, words in now.new.items() if lesion not in self.scans[first].new]
        change = comparison.nonenhancing_nadir
        if comparison.nonenhancing_counts and change and change.is_progression:
            grounds.append(change.in_words(reference))
        return "; ".join(grounds)

    def _may_be_treatment_effect(self, visit: Visit) -> bool:
        radiotherapy = self.course.radiotherapy
        if radiotherapy is None or visit.day is None:
            return False
        if self.period.watched and visit.day < radiotherapy.start_day:
            return False
        return visit.day - radiotherapy.end_day <= self.course.criteria.confirmation_days

    def _on_repeat_scan(self, now: Reading, first: Reading) -> tuple[Rano, str] | None:
        """The call after preliminary PD at `first`; None if that was pseudoprogression."""
        session = first.visit.session_id
        if (now.visit.day or 0) - (first.visit.day or 0) < CONFIRM_AFTER_DAYS:
            return Rano.PRELIMINARY_PD, f"under 4 weeks since preliminary PD at {session}"
        comparison = self._against_preliminary(now, first)
        if further := self._grounds_for_progression(comparison, self.preliminary_from, "preliminary PD"):
            return Rano.PD, f"{further}; confirms progression, dated to {session}"
        if now.visit.worse:
            return (
                Rano.PRELIMINARY_PD,
                f"the scan does not confirm preliminary PD at {session}, but the patient is worse",
            )
        if now.value is None and first.value is not None:
            return Rano.PRELIMINARY_PD, f"only a scan with contrast can set aside preliminary PD at {session}"
        return None

    def _set_aside_as_pseudoprogression(self, now: Reading, first: Reading) -> str:
        """The nadir starts again from that scan. Returns the reason."""
        comparison, change = self._against_preliminary(now, first), "no new lesion"
        if comparison.nadir and now.value is not None:
            before, needed = comparison.nadir.value or 0, f"+{self.scale.progression:g}%"
            if grew(before, now.value, self.scale.progression):
                needed = "measurable disease"
            change = f"{self.scale.name} {amount(before, now.value)}, and {needed} is needed"
        elif other := comparison.nonenhancing_nadir:
            needed = f"+{NONENHANCING.progression:g}%"
            change = f"{NONENHANCING.name} {amount(other.before_ml, other.after_ml)}, and {needed} is needed"
        self.nadir_from = self.preliminary_from
        self._resolve_preliminary(Rano.SD)
        return (
            f"preliminary PD at {first.visit.session_id} is not confirmed ({change}), so counts as pseudoprogression; "
        )

    def _resolve_preliminary(self, final: Rano) -> None:
        for call in self.calls.values():
            if call.final == Rano.PRELIMINARY_PD:
                call.final = final
        self.preliminary = None

    # Response

    def _response(self, comparison: Comparison) -> tuple[Rano, str]:
        """The call for a scan that shows no progression."""
        enhancing, reason = self._enhancing_grade(comparison)
        nonenhancing, change = self._nonenhancing_grade(comparison), comparison.nonenhancing_baseline
        if change and (nonenhancing or comparison.by_nonenhancing_alone):
            reason += f"; {change.in_words('baseline')}"

        if comparison.now.value is None and comparison.baseline and comparison.baseline.measurable:
            return Rano.SD, reason  # the enhancing disease was not seen, so it cannot be said to respond
        if enhancing is None and nonenhancing == Rano.CR and not _nothing_enhances(comparison.now):
            return Rano.PR, f"{reason}; not CR, because something enhances"
        if enhancing is None or nonenhancing is None:
            return enhancing or nonenhancing or Rano.SD, reason
        # A mixed tumor: CR of one part gives the other's grade; otherwise the better of the two counts.
        better, lesser = sorted([enhancing, nonenhancing], key=BEST_FIRST.index)
        return (lesser if better == Rano.CR else better), reason

    def _enhancing_grade(self, comparison: Comparison) -> tuple[Rano | None, str]:
        """None without measurable enhancing disease at baseline."""
        now, baseline = comparison.now, comparison.baseline
        if now.value is None:
            return None, "enhancement was not assessed"
        if baseline is None or baseline.value is None:
            return None, "enhancement was not assessed before"
        reason = in_words(self.scale, baseline.value, now.value, f"baseline at {baseline.visit.session_id}")
        if not baseline.measurable:
            return None, f"{reason}; no measurable enhancing disease at baseline"
        if _nothing_enhances(now):
            return Rano.CR, f"{reason}; no enhancement (under {NO_ENHANCEMENT_ML:g} mL)"
        return (Rano.PR if shrank(baseline.value, now.value, self.scale.partial) else Rano.SD), reason

    def _nonenhancing_grade(self, comparison: Comparison) -> Rano | None:
        """RANO 2.0 grades it in IDH-mutant tumors, and so in those that are followed without contrast."""
        change = comparison.nonenhancing_baseline
        graded = self.course.patient.idh_mutant or comparison.by_nonenhancing_alone
        if self.course.criteria.version != RanoVersion.V2 or not graded:
            return None
        if change is None or change.before_ml < NONENHANCING.measurable:
            return None
        if change.after_ml < NO_ENHANCEMENT_ML:
            return Rano.CR
        if shrank(change.before_ml, change.after_ml, NONENHANCING.partial):
            return Rano.PR
        return Rano.MR if shrank(change.before_ml, change.after_ml, NONENHANCING.minor) else Rano.SD

    def _capped_by_clinical_facts(self, visit: Visit, call: Rano, reason: str) -> tuple[Rano, str]:
        if call not in RESPONSES:
            return call, reason
        if visit.worse:
            return Rano.SD, f"{reason}; not {call}, because of clinical decline"
        dose_mg, first_mg = visit.steroid_mg, self.period.baseline.steroid_mg if self.period.baseline else None
        if dose_mg is None or dose_mg <= REPLACEMENT_STEROID_MG:
            return call, reason
        if first_mg is not None and dose_mg > first_mg:
            return Rano.SD, f"{reason}; not {call}, because steroids rose from {first_mg:g} to {dose_mg:g} mg"
        if call == Rano.CR:
            return Rano.PR, f"{reason}; not CR, because steroids are at {dose_mg:g} mg"
        return call, reason

    # What a scan is held against

    def _against_preliminary(self, now: Reading, first: Reading) -> Comparison:
        """Its own scan; or, for a new lesion that was only reported, the nadir before it."""
        return self._compare(now, self.preliminary_from, self.preliminary_from + 1 if first.imaged else None)

    def _compare(self, now: Reading, start: int, stop: int | None = None) -> Comparison:
        """The nadir is sought among the scans from `start` to `stop`."""
        patient = self.course.patient
        measured = [scan for scan in self.scans if scan.value is not None]
        candidates = [scan for scan in self.scans[start:stop] if scan.value is not None] or measured[-1:]
        # A scan before a baseline without contrast serves for enhancement only.
        first = next((index for index, scan in enumerate(self.scans) if scan.visit is self.period.baseline), 0)
        visit = now.visit
        changes = nonenhancing_changes([scan.visit for scan in self.scans[first:]], visit) if now.imaged else []
        nadirs = changes
        if changes and (start > first or stop):
            nadirs = nonenhancing_changes([scan.visit for scan in self.scans[max(start, first) : stop]], visit)
        without_contrast = now.value is None or not measured
        return Comparison(
            now,
            measured[0] if measured else None,
            min(candidates, key=lambda scan: scan.value or 0, default=None),
            changes[0] if changes else None,
            from_nadir(nadirs),
            self.course.criteria.version == RanoVersion.V2010
            or bool(patient.idh_mutant or visit.antiangiogenic or without_contrast),
        )

    def _against_nadir(self, comparison: Comparison, reference: str) -> str:
        nadir, value = comparison.nadir, comparison.now.value
        if nadir is None or nadir.value is None or value is None:
            return ""
        return in_words(self.scale, nadir.value, value, f"{reference} at {nadir.visit.session_id}")

    def _baseline_in_words(self, now: Reading) -> str:
        if now.value is None:
            return f"{NONENHANCING.name} {figure(now.visit.scan.nonenhancing_ml or 0)} mL; enhancement was not assessed"
        size = f"{self.scale.name} {figure(now.value)} {self.scale.unit}"
        return size if now.measurable else f"{size}; no measurable disease"


def _nothing_enhances(now: Reading) -> bool:
    enhancing_ml = now.visit.scan.enhancing_ml
    return (now.value or 0) < NO_ENHANCEMENT_ML if enhancing_ml is None else enhancing_ml < NO_ENHANCEMENT_ML
