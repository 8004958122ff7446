"""What must hold for any course of treatment, on seeded random ones."""

import random
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest

from bidsapp.cohort.facts import CohortFacts
from bidsapp.cohort.patients import patient_row
from bidsapp.cohort.results import analyze_cohort
from bidsapp.response.assess import assess
from bidsapp.response.records import BEST_FIRST, Lesion, Patient, Scan, Visit
from bidsapp.settings import Criteria

FIRM = {"CR", "PR", "MR", "SD", "PD"}
SCALES = ("rano_2d", "rano_volume")
COURSES = 400

pytestmark = pytest.mark.parametrize("version", ["2.0", "2010"])


def random_scan(rng, sizes_mm, earlier):
    kind = rng.choices(["followed", "unaligned", "volumes", "flair", "none"], [12, 2, 2, 2, 2])[0]
    nonenhancing_ml = rng.choice([None, 0, 5, 20, 24, 40, 90])
    if kind == "none":
        return Scan()
    if kind == "flair":
        return Scan(nonenhancing_ml=nonenhancing_ml, without_contrast=rng.random() < 0.5)
    lesions = tuple(
        Lesion(number, size**3 / 2000, size, size, size >= 10, dict.fromkeys(earlier, (number,)))
        for number, size in enumerate(sizes_mm, 1)
        if size > 2
    )
    enhancing_ml = sum(lesion.volume_ml for lesion in lesions)
    spd_mm2 = None if kind == "volumes" else sum(lesion.product_mm2 for lesion in lesions if lesion.measurable)
    return Scan(enhancing_ml, nonenhancing_ml, spd_mm2, lesions if kind == "followed" else None)


def random_patient(seed):
    rng = random.Random(seed)
    surgery_day = rng.choice([None, 0, 0])
    day, sizes_mm, visits = rng.choice([-40, -2, 0, 2, 90]), [rng.choice([0, 0, 6, 15, 30]) for _ in range(4)], []
    for number in range(rng.randint(2, 8)):
        timepoint = rng.choices([None, "followup", "preop", "postop"], [8, 5, 2, 2])[0]
        visits.append(
            Visit(
                f"s{number}",
                day,
                None if timepoint == "postop" and day < 0 else timepoint,
                steroid_mg=rng.choice([None, 0, 0, 4, 8]),
                clinical_status=rng.choices([None, "stable", "worse"], [5, 5, 1])[0],
                antiangiogenic=rng.choice([None, None, False, True]),
                new_lesion=rng.choices([None, False, True], [8, 4, 1])[0],
                pathology=rng.choice([None, None, "tumor", "treatment effect"]),
                scan=random_scan(rng, sizes_mm, [visit.session_id for visit in visits]),
            )
        )
        day += rng.choice([0, 2, 20, 30, 60, 60, 90, 200])
        sizes_mm = [rng.choice([0, size / 2, size, size, size, size * 1.1, size * 1.3 + 3]) for size in sizes_mm]
    return Patient(
        f"p{seed}",
        tuple(visits),
        surgery_day=surgery_day,
        rt_end_day=rng.choice([None, -200, 70, 70, 70, 300]),
        os_days=rng.choice([None, 100, max(day, 0), day + 400]),
        os_event=rng.choice([None, True, True, False]),
        idh_mutant=rng.choice([None, True, False]),
    )


def calls(patient, version):
    return [[getattr(row, scale) for scale in SCALES] for row in assess(patient, Criteria(version)).rows]


def with_visit(patient, index, **changes):
    visits = list(patient.visits)
    visits[index] = replace(visits[index], **changes)
    return replace(patient, visits=tuple(visits))


def test_the_courses_reach_every_call(version):
    found = Counter(call for seed in range(COURSES) for row in calls(random_patient(seed), version) for call in row)
    assert min(found[call] for call in BEST_FIRST if (call, version) != ("MR", "2010")) >= 3


def test_a_later_scan_never_changes_an_earlier_call(version):
    for seed in range(COURSES):
        patient = random_patient(seed)
        whole = calls(patient, version)
        for count in range(1, len(patient.visits)):
            for visit, then, now in zip(
                patient.visits, calls(replace(patient, visits=patient.visits[:count]), version), whole
            ):
                for scale, before, after in zip(SCALES, then, now):
                    # A first diameter brings the decline that went before it onto that scale too.
                    if before in FIRM or (after in FIRM and not (scale == "rano_2d" and before is None)):
                        assert before == after, (seed, count, visit.session_id, scale)


def test_decline_never_gives_a_milder_call(version):
    for seed in range(COURSES):
        patient = random_patient(seed)
        for index, plain in enumerate(calls(patient, version)):
            worse = calls(with_visit(patient, index, clinical_status="worse"), version)[index]
            for before, after in zip(plain, worse):
                if before in BEST_FIRST:
                    assert BEST_FIRST.index(after) >= BEST_FIRST.index(before), (seed, index)


def grown(scan, factor):
    def times(value, power):
        return None if value is None else value * factor**power

    lesions = scan.lesions and tuple(
        Lesion(one.lesion_id, times(one.volume_ml, 3), side, side, side >= 10, one.overlaps)
        for one in scan.lesions
        for side in [times(one.long_mm, 1)]
    )
    return replace(
        scan,
        enhancing_ml=times(scan.enhancing_ml, 3),
        nonenhancing_ml=times(scan.nonenhancing_ml, 3),
        spd_mm2=times(scan.spd_mm2, 2),
        lesions=lesions,
    )


def test_a_larger_tumor_never_gives_a_milder_call(version):
    for seed in range(COURSES):
        patient = random_patient(seed)
        for index, plain in enumerate(calls(patient, version)):
            scan = patient.visits[index].scan
            for factor in (1.1, 1.7):
                larger = calls(with_visit(patient, index, scan=grown(scan, factor)), version)[index]
                for before, after in zip(plain, larger):
                    if before in BEST_FIRST:
                        assert BEST_FIRST.index(after) >= BEST_FIRST.index(before), (seed, index, factor)


def test_pfs_never_exceeds_os(version):
    for seed in range(COURSES):
        row = patient_row(assess(random_patient(seed), Criteria(version)), 183)
        for days in (row.diameters.pfs_days, row.volume.pfs_days, row.strict_volume.strict_pfs_days):
            assert None in (days, row.os_days) or days <= row.os_days, seed
            assert days is None or days >= 0 or row.day_zero == "first scan", seed


def surgery_between(patient, first, second):
    """Worked out here from the manual's words, and not from the course."""
    earlier, later = (
        next(i for i, one in enumerate(patient.visits) if one.session_id == name) for name in (first, second)
    )
    span = patient.visits[earlier : later + 1]
    if patient.surgery_day is not None and span[-1].day < patient.surgery_day:
        return False
    if patient.surgery_day is not None and span[0].day < patient.surgery_day < span[-1].day:
        return True
    marks = [visit.timepoint for visit in span]
    return "postop" in marks[1:] or ("preop" in marks[:-1] and marks[-1] != "preop")


def test_no_scan_is_compared_across_a_surgery(version):
    compared = 0
    for seed in range(COURSES):
        patient = random_patient(seed)
        for row in assess(patient, Criteria(version)).rows:
            for other in filter(None, [row.spd_nadir_session, row.enhancing_nadir_session, row.comparison_session]):
                assert not surgery_between(patient, other, row.session_id), (seed, row.session_id)
                compared += 1
            if row.baseline_session and row.baseline_session < row.session_id:
                assert not surgery_between(patient, row.baseline_session, row.session_id), (seed, row.session_id)
    assert compared > COURSES


def test_every_patient_is_in_a_curve_or_among_the_excluded(version):
    patients = [random_patient(seed) for seed in range(150)]
    patients[:20] = [with_visit(patient, 1, day=None, unordered=True) for patient in patients[:20]]
    assessments = [assess(patient, Criteria(version)) for patient in patients]
    results = analyze_cohort(
        assessments, CohortFacts(pd.DataFrame(index=[patient.participant_id for patient in patients])), 183
    )
    counts = {analysis.question.name: sum(row.n for row in analysis.medians) for analysis in results.analyses}
    left_out = Counter(row.analysis for row in results.excluded)
    for name in ("overall survival", "progression-free survival", "progression-free survival by volume"):
        assert counts[name] + left_out[name] == len(patients) and left_out[name]
