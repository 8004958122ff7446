"""The rows of the response tables."""

from dataclasses import dataclass
from typing import Annotated

from bidsapp.columns import Day, DayZero, ParticipantId, SessionId
from bidsapp.response.records import Rano, Timepoint
from bidsapp.response.resection import Extent, ResectionClass

ResidualMl = Annotated[float | None, "Enhancing volume on the early post-operative scan."]
ClassOfResection = Annotated[ResectionClass | None, "The RANO resect class."]
ExtentOfResection = Annotated[
    Extent | None, "maximal up to 1 mL of residual (5 mL non-enhancing, if the tumor did not enhance), else submaximal."
]
ResectionReason = Annotated[str | None, "The grounds for resection_class."]
PeriodNumber = Annotated[int | None, "The patient's periods, each with one baseline, are numbered from 1."]
BaselineSession = Annotated[str | None, "The baseline of the RANO calls."]
BaselineReason = Annotated[str | None, "Why that scan is the baseline."]
GrowthMm = Annotated[float | None, "The growth of the mean tumor diameter, (2 V)^(1/3), fitted over the period."]
GrowthPercent = Annotated[float | None, "The growth of the volume, fitted over the period."]
GrowthBasis = Annotated[str | None, "The volume and the scans that the growth rates rest on, or why there are none."]


@dataclass(slots=True)
class ResponseRow:
    participant_id: ParticipantId
    session_id: SessionId
    day: Day = None
    timepoint: Annotated[Timepoint | None, "preop, postop or followup, if known."] = None
    target_spd_mm2: Annotated[float | None, "The sum of products of the target lesions followed from baseline."] = None
    rano_2d: Annotated[Rano | None, "The RANO call by diameters, as known on the day of the scan."] = None
    rano_volume: Annotated[Rano | None, "The RANO call by volume, as known on the day of the scan."] = None
    btrads: Annotated[int | None, "BT-RADS 1 to 4 by the AI-VTRA volume rules; a new measurable lesion gives 4."] = None
    residual_ml: ResidualMl = None
    resection_class: ClassOfResection = None
    rano_2d_reason: Annotated[str | None, "The grounds for rano_2d."] = None
    rano_volume_reason: Annotated[str | None, "The grounds for rano_volume."] = None
    btrads_reason: Annotated[str | None, "The grounds for the BT-RADS scores."] = None
    resection_reason: ResectionReason = None
    flags: Annotated[str | None, "What makes a call in this row less sure."] = None
    imaging_only: Annotated[
        bool | None, "Whether the radiotherapy date, steroid dose or clinical status was missing for the RANO calls."
    ] = None
    rano_2d_final: Annotated[
        Rano | None, "rano_2d with hindsight: confirmed PD is backdated, and pseudoprogression is SD."
    ] = None
    rano_volume_final: Annotated[Rano | None, "rano_volume with hindsight."] = None
    assessed_spd_mm2: Annotated[
        float | None, "The sum that rano_2d judges: the targets, new measurable lesions and progressing non-targets."
    ] = None
    baseline_session: BaselineSession = None
    target_lesions: Annotated[str | None, "The lesion_id of each target on this scan."] = None
    spd_from_baseline_percent: Annotated[float | None, "The change in the sum of products; n/a from zero."] = None
    spd_from_nadir_percent: Annotated[float | None, "The same from the nadir."] = None
    enhancing_from_baseline_percent: Annotated[float | None, "The change in enhancing volume; n/a from zero."] = None
    enhancing_from_nadir_percent: Annotated[float | None, "The same from the nadir."] = None
    nonenhancing_from_baseline_percent: Annotated[float | None, "The change in non-enhancing volume."] = None
    nonenhancing_from_nadir_percent: Annotated[float | None, "The same from its own nadir."] = None
    spd_nadir_session: Annotated[str | None, "The nadir for rano_2d."] = None
    enhancing_nadir_session: Annotated[str | None, "The nadir for rano_volume."] = None
    btrads_enhancing: Annotated[int | None, "BT-RADS 1 to 4 from enhancing volume alone."] = None
    btrads_subscore: Annotated[str | None, "BT-RADS with its letter, given the radiotherapy date and drugs."] = None
    comparison_session: Annotated[str | None, "The scan that BT-RADS compares with."] = None
    resected_percent: Annotated[
        float | None, "The share of the pre-operative enhancing volume that is gone; if none, of the non-enhancing."
    ] = None
    resection_extent: ExtentOfResection = None
    criteria: Annotated[str | None, "The RANO version."] = None
    day_zero: DayZero = None
    period: PeriodNumber = None
    baseline_reason: BaselineReason = None
    growth_mm_per_year: GrowthMm = None
    growth_percent_per_6_months: GrowthPercent = None
    new_lesions: Annotated[str | None, "The lesion_id of each measurable lesion that the baseline lacks."] = None
    added_lesions: Annotated[str | None, "The lesion_id of each one that assessed_spd_mm2 adds to the targets."] = None


@dataclass(frozen=True)
class PeriodRow:
    participant_id: ParticipantId
    period: PeriodNumber
    first_session: Annotated[str, "The first visit in the period."]
    last_session: Annotated[str, "The last."]
    baseline_session: BaselineSession
    baseline_day: Annotated[float | None, "Its day."]
    baseline_reason: BaselineReason
    in_endpoints: Annotated[bool, "Whether its calls count toward best response and progression."]
    growth_mm_per_year: GrowthMm
    growth_percent_per_6_months: GrowthPercent
    growth_basis: GrowthBasis
