"""The table with a row for each patient."""

from dataclasses import dataclass
from typing import Annotated

from bidsapp.cohort.scales import BTRADS, RANO_2D, RANO_VOLUME, READER_BTRADS, READER_RANO, Scale
from bidsapp.columns import DayZero, ParticipantId
from bidsapp.response.assess import Assessment
from bidsapp.response.outcome import (
    Outcome,
    StrictOutcome,
    by_diameters,
    by_volume,
    outcome,
    overall_survival,
    timing_fault,
)
from bidsapp.response.resection import first_resection
from bidsapp.response.rows import ClassOfResection, ExtentOfResection, ResectionReason, ResidualMl

Worst = Annotated[str | None, "The worst call of this kind up to the landmark."]


@dataclass(frozen=True)
class PatientRow:
    participant_id: ParticipantId
    day_zero: DayZero
    os_days: Annotated[float | None, "Death, or the last day known alive."]
    os_event: Annotated[int | None, "1 for death, 0 if censored."]
    diameters: Annotated[Outcome, "By diameters: ", ""]
    volume: Annotated[Outcome, "By volume: ", "volume_"]
    residual_ml: ResidualMl
    resection_extent: ExtentOfResection
    resection_class: ClassOfResection
    worst_rano_2d: Worst
    worst_rano_volume: Worst
    worst_btrads: Worst
    worst_reader_rano: Worst
    worst_reader_btrads: Worst
    strict_diameters: Annotated[StrictOutcome, "By diameters: ", ""]
    strict_volume: Annotated[StrictOutcome, "By volume: ", "volume_"]
    growth_mm_per_year: Annotated[float | None, "Of the mean tumor diameter, in the first period that has a rate."]
    growth_percent_per_6_months: Annotated[float | None, "Of the volume, in that period."]
    resection_reason: ResectionReason
    note: Annotated[str | None, "Why a time is n/a, or differs from the one that was given."]


def patient_row(assessment: Assessment, landmark_days: float) -> PatientRow:
    patient = assessment.patient
    survival, resection = overall_survival(patient), first_resection(patient, assessment.course.surgeries)
    diameters, strict_diameters = outcome(assessment, by_diameters)
    volume, strict_volume = outcome(assessment, by_volume)
    # The weeks before a surgery say little beside the years after it.
    periods = sorted(assessment.periods, key=lambda period: not period.in_endpoints)
    growing = next((period for period in periods if period.growth_mm_per_year is not None), None)

    def worst(scale: Scale) -> str | None:
        return worst_level(assessment, scale, landmark_days)

    return PatientRow(
        participant_id=patient.participant_id,
        day_zero=patient.day_zero,
        os_days=survival.os_days,
        os_event=None if survival.died is None else int(survival.died),
        diameters=diameters,
        volume=volume,
        residual_ml=resection.residual_ml,
        resection_extent=resection.extent,
        resection_class=resection.resection_class,
        worst_rano_2d=worst(RANO_2D),
        worst_rano_volume=worst(RANO_VOLUME),
        worst_btrads=worst(BTRADS),
        worst_reader_rano=worst(READER_RANO),
        worst_reader_btrads=worst(READER_BTRADS),
        strict_diameters=strict_diameters,
        strict_volume=strict_volume,
        growth_mm_per_year=growing.growth_mm_per_year if growing else None,
        growth_percent_per_6_months=growing.growth_percent_per_6_months if growing else None,
        resection_reason=resection.reason,
        note="; ".join(dict.fromkeys(filter(None, [survival.contradiction, timing_fault(patient), survival.note])))
        or None,
    )


def worst_level(assessment: Assessment, scale: Scale, landmark_days: float) -> str | None:
    early = [level for day, level in scale.dated_levels(assessment) if 0 <= day <= landmark_days]
    return max(early, key=list(scale.levels).index, default=None)
