"""Each rule, on both sides of each threshold."""

import pytest
from courses import column, patient, v

from bidsapp.response.assess import assess
from bidsapp.response.outcome import by_volume, outcome
from bidsapp.response.records import Lesion
from bidsapp.settings import Criteria


@pytest.mark.parametrize(
    ("volumes", "calls"),
    [
        ([10, 13.99], "SD"),
        ([10, 14], "PD"),
        ([1.1, 1.54], "PD"),
        ([10, 3.51], "SD"),
        ([10, 3.5], "PR"),
        ([10, 0.1], "PR"),
        ([10, 0.099], "CR"),
        ([0.5, 0.99], "SD"),
        ([0.5, 1], "PD"),
        ([0, 0.99, 1], "SD PD"),
        ([0.99, 0], "SD"),
        ([1, 0], "CR"),
        ([10, 5, 6.99, 7], "SD SD PD"),
        ([10, 2, 3], "PR PD"),
        ([10, 0, 0.5, 1], "CR PR PD"),
    ],
)
def test_by_volume(volumes, calls):
    assert column("rano_volume", *volumes) == ["baseline", *calls.split()]


@pytest.mark.parametrize(
    ("before", "after", "call"),
    [
        (400, 499, "SD"),
        (400, 500, "PD"),
        (400, 201, "SD"),
        (400, 200, "PR"),
        (0, 99, "SD"),
        (0, 100, "PD"),
        (99, 0, "SD"),
        (400, 0, "PR"),
    ],
)
def test_by_sum_of_products(before, after, call):
    assert column("rano_2d", v(5, spd_mm2=before), v(0.5, spd_mm2=after)) == ["baseline", call]


def test_the_reason_has_the_numbers():
    assert column("rano_volume_reason", 9, 4.2, 6.3)[2] == "enhancing 4.2 -> 6.3 mL, +50% from nadir at s1"
    assert column("enhancing_from_nadir_percent", 9, 4.2, 6.3)[2] == 50
    assert column("enhancing_from_nadir_percent", 0, 2)[1] is None


SERIES = [v(30, -1, timepoint="preop"), v(2, 1, timepoint="postop"), v(3, 69), v(4, 70), v(4, 200)]


@pytest.mark.parametrize(
    ("visits", "facts", "calls"),
    [
        (SERIES, {"rt_end_day": 70}, [None, None, None, "baseline", "SD"]),
        (SERIES, {}, [None, "baseline", "PD", "PD", "PD"]),
        (SERIES, {"rt_end_day": 70, "version": "2010"}, [None, "baseline", "preliminary PD", "preliminary PD", "SD"]),
        ([v(30, -5), v(2, 90), v(2, 180)], {"surgery_day": 0}, [None, "baseline", "SD"]),
        ([v(30, timepoint="preop"), v(2, timepoint="followup")], {}, [None, "baseline"]),
        ([v(30, timepoint="preop"), v(30, timepoint="preop")], {}, ["baseline", "SD"]),
        (
            [5, v(9), v(1, timepoint="postop"), 1.3, 1.4],
            {"rt_end_day": -200},
            ["baseline", "PD", "baseline", "SD", "PD"],
        ),
        ([v(30, timepoint="preop"), v(None, timepoint="postop"), 2, 2], {}, [None, None, "baseline", "SD"]),
        ([5, None, 7], {}, ["baseline", None, "PD"]),
        ([5, v(9, unordered=True)], {}, ["baseline", None]),
    ],
)
def test_the_baseline(visits, facts, calls):
    assert column("rano_volume", *visits, **facts) == calls


@pytest.mark.parametrize(
    ("later", "calls", "final"),
    [
        ([v(14, 85)], ["PD"], ["PD"]),
        ([v(14, 84)], ["preliminary PD"], ["preliminary PD"]),
        ([v(14, 60), v(30, 87)], ["preliminary PD"] * 2, ["preliminary PD"] * 2),
        ([v(14, 60), v(19.6, 88)], ["preliminary PD", "PD"], ["PD", "PD"]),
        ([v(14, 60), v(19.5, 88)], ["preliminary PD", "SD"], ["SD", "SD"]),
        ([v(14, 60), v(14, 88, new_lesion=True)], ["preliminary PD", "PD"], ["PD", "PD"]),
        ([v(14, 60), v(14, 70, clinical_status="worse")], ["preliminary PD", "PD"], ["PD", "PD"]),
        (
            [v(14, 60), v(15, 100), v(19, 200), v(19.6, 300)],
            ["preliminary PD", "SD", "SD", "PD"],
            ["SD", "SD", "SD", "PD"],
        ),
    ],
)
def test_confirmation_after_radiotherapy(later, calls, final):
    assert column("rano_volume", v(10, 20), *later, rt_end_day=0)[1:] == calls
    assert column("rano_volume_final", v(10, 20), *later, rt_end_day=0)[1:] == final


@pytest.mark.parametrize(
    ("first_dose", "visit", "call"),
    [
        (4, v(3, steroid_mg=4), "PR"),
        (4, v(3, steroid_mg=4.5), "SD"),
        (4, v(0, steroid_mg=1.5), "CR"),
        (4, v(0, steroid_mg=2), "PR"),
        (0, v(10, steroid_mg=16), "SD"),
        (0, v(0, clinical_status="worse"), "PD"),
        (0, v(3, new_lesion=True), "PD"),
    ],
)
def test_clinical_facts(first_dose, visit, call):
    assert column("rano_volume", v(10, steroid_mg=first_dose), visit)[1] == call


def test_early_decline_alone_is_not_progression_in_rano_2010():
    for day, call in ((84, "SD"), (85, "PD")):
        assert column("rano_volume", 10, v(10, day, clinical_status="worse"), rt_end_day=0, version="2010")[1] == call


def test_missing_facts_are_flagged_and_not_assumed():
    known = {"steroid_mg": 0, "clinical_status": "stable"}
    assert column("imaging_only", v(10, **known), v(10, **known), 10, rt_end_day=-30) == [None, False, True]
    assert "imaging only: no radiotherapy date" in column("flags", v(10, **known), v(10, **known))[1]


@pytest.mark.parametrize(
    ("after", "facts", "call"),
    [
        (140, {}, "SD"),
        (140, {"idh_mutant": True}, "PD"),
        (139, {"idh_mutant": True}, "SD"),
        (61, {"idh_mutant": True}, "SD"),
        (60, {"idh_mutant": True}, "MR"),
        (36, {"idh_mutant": True}, "MR"),
        (35, {"idh_mutant": True}, "PR"),
        (0, {"idh_mutant": True}, "CR"),
        (35, {"idh_mutant": False}, "SD"),
        (140, {"version": "2010"}, "PD"),
        (139, {"version": "2010"}, "SD"),
        (60, {"version": "2010", "idh_mutant": True}, "SD"),
    ],
)
def test_nonenhancing_disease(after, facts, call):
    assert column("rano_volume", v(0, nonenhancing_ml=100), v(0, nonenhancing_ml=after), **facts)[1] == call


def test_nonenhancing_growth_counts_on_antiangiogenic_drugs():
    assert column("rano_volume", v(9, nonenhancing_ml=10), v(1, nonenhancing_ml=14, antiangiogenic=True))[1] == "PD"


def scans(*sizes):
    """Each scan maps a lesion id to its diameters. A lesion overlaps those of its id, and of any further ids given."""
    visits = []
    for index, scan in enumerate(sizes):
        lesions = [
            Lesion(
                number,
                long * short * short / 2000,
                long,
                short,
                short >= 10,
                {f"s{i}": found for i in range(index) if (found := tuple({number, *parents} & set(sizes[i])))},
            )
            for number, (long, short, *parents) in scan.items()
        ]
        visits.append(v(sum(lesion.volume_ml for lesion in lesions), lesions=tuple(lesions), spd_mm2=0))
    return visits


@pytest.mark.parametrize(
    ("before", "after", "call"),
    [
        ({1: (40, 40)}, {1: (40, 40), 2: (10, 10)}, "PD"),
        ({1: (40, 40)}, {1: (40, 40), 2: (15, 9.9)}, "SD"),
        ({1: (40, 40), 2: (3, 3)}, {1: (40, 40), 2: (10, 10)}, "PD"),
        ({1: (9, 9)}, {1: (11, 10)}, "SD"),
        ({1: (9, 9)}, {1: (14, 13.9)}, "SD"),
        ({1: (9, 9)}, {1: (14, 14)}, "PD"),
        ({1: (40, 40), 2: (9, 9)}, {1: (40, 40), 2: (14, 14)}, "SD"),
        ({1: (40, 40), 2: (9, 9)}, {1: (40, 40), 2: (20, 20)}, "PD"),
        ({1: (20, 20), 2: (20, 20)}, {1: (40, 20, 2)}, "SD"),
        ({1: (40, 20)}, {1: (20, 20), 2: (19, 20, 1)}, "SD"),
        ({1: (20, 20)}, {1: (8, 8)}, "PR"),
        ({1: (20, 20)}, {}, "CR"),
        ({1: (20, 20), 2: (8, 8)}, {2: (8, 8)}, "PR"),
    ],
)
def test_lesions(before, after, call):
    assert column("rano_2d", *scans(before, after))[1] == call


def test_the_baseline_targets_are_the_ones_followed():
    before = {number: (20 - number, 10) for number in range(1, 7)}
    visits = scans(before, before | {1: (5, 5)})
    assert column("target_spd_mm2", *visits) == [540, 375]
    assert column("target_spd_mm2", *visits, version="2010") == [850, 685]


def test_a_lesion_first_seen_on_a_rejected_scan_is_still_new():
    first, _, third = scans({1: (40, 40)}, {1: (40, 40), 2: (12, 12)}, {1: (40, 40), 2: (12, 12)})
    assert column("rano_2d", first, None, third) == ["baseline", None, "PD"]


@pytest.mark.parametrize(
    ("before", "after", "flair", "score", "enhancing_only"),
    [
        (10, 14, 100, 4, 4),
        (10, 13.9, 100, 3, 3),
        (10, 11, 100, 3, 3),
        (10, 10.9, 100, 2, 2),
        (10, 9.1, 100, 2, 2),
        (10, 9, 100, 1, 1),
        (10, 10, 140, 3, 2),
        (10, 10, 139, 2, 2),
        (10, 10, 61, 2, 2),
        (10, 10, 60, 1, 2),
        (10, 9, 140, 2, 1),
        (10, 11, 60, 3, 3),
        (0.1, 1, 100, 2, 2),
        (0, 1.01, 100, 4, 4),
        (10, 10, None, 2, 2),
    ],
)
def test_btrads(before, after, flair, score, enhancing_only):
    visits = v(before, nonenhancing_ml=100), v(after, nonenhancing_ml=flair)
    assert column("btrads", *visits) == [None, score]
    assert column("btrads_enhancing", *visits) == [None, enhancing_only]


def test_btrads_takes_the_prior_scan_or_a_named_one_and_new_lesions():
    assert column("btrads", 10, 20, 20)[2] == 2
    assert column("btrads", 10, 20, v(20, comparison_session="s0"))[2] == 4
    assert column("btrads", *scans({1: (40, 40)}, {1: (40, 40), 2: (10, 10)}))[1] == 4


@pytest.mark.parametrize(
    ("visit", "rt_end_day", "subscore"),
    [
        (v(12, 89), 0, "3a"),
        (v(20, 89), 0, "3a"),
        (v(12, 90, nonenhancing_ml=100), 0, "3b"),
        (v(12, 90, nonenhancing_ml=110), 0, "3c"),
        (v(14, 90), 0, "4"),
        (v(12, 90), None, None),
        (v(5, antiangiogenic=True), 0, "1b"),
        (v(5, steroid_mg=4), 0, "1b"),
        (v(5, steroid_mg=0, antiangiogenic=False), 0, "1a"),
        (v(5), 0, None),
    ],
)
def test_btrads_subscores(visit, rt_end_day, subscore):
    prior = v(10, nonenhancing_ml=100, steroid_mg=0, antiangiogenic=False)
    assert column("btrads_subscore", prior, visit, rt_end_day=rt_end_day)[1] == subscore


@pytest.mark.parametrize(
    ("residual", "nonenhancing", "name", "extent"),
    [
        (0.099, 5, "1", "maximal"),
        (0, 5.1, "2A", "maximal"),
        (0, None, "1 or 2A", "maximal"),
        (0.1, 0, "2B", "maximal"),
        (1, 0, "2B", "maximal"),
        (1.01, 0, "3A", "submaximal"),
        (5, 0, "3A", "submaximal"),
        (5.01, 0, "3B", "submaximal"),
        (19.9, 0, "3B", "submaximal"),
        (20, 0, "4", "submaximal"),
    ],
)
def test_resection(residual, nonenhancing, name, extent):
    row = assess(patient(v(20, -1), v(residual, 2, nonenhancing_ml=nonenhancing), surgery_day=0), Criteria()).rows[1]
    assert (row.resection_class, row.resection_extent) == (name, extent)
    assert row.resected_percent == pytest.approx(100 - 5 * residual, abs=0.01)


def test_what_resection_cannot_know():
    assert column("resected_percent", v(0, -1), v(0, 2), surgery_day=0) == [None, None]
    assert column("residual_ml", v(3, 2, residual_blocker="no T1"), surgery_day=0) == [None]
    assert ["72 h" in (column("flags", v(3, day), surgery_day=0)[0] or "") for day in (3, 4)] == [False, True]


def test_flags_for_close_calls_and_changed_protocols():
    assert ["PD threshold" in column("flags", 10, after)[1] for after in (13, 13.5, 14.5, 15)] == [
        False,
        True,
        True,
        False,
    ]
    flags = column("flags", v(10, protocol={"slice spacing": "1 mm"}), v(10, protocol={"slice spacing": "5 mm"}))[1]
    assert "slice spacing not as at s0 (1 mm -> 5 mm)" in flags


DEAD = {"os_days": 500, "os_event": True}


@pytest.mark.parametrize(
    ("visits", "facts", "best", "pfs"),
    [
        ([10, v(3, 50), v(3, 78)], {}, "PR", (78, 0)),
        ([10, v(3, 50), v(3, 77)], {}, "SD", (77, 0)),
        ([10, 0, 0.5], {}, "PR", (200, 0)),
        ([10, 3, 9], {}, "SD", (200, 1)),
        ([10, 15, 0, 0], {}, "PD", (100, 1)),
        ([10, 10, None], {"os_days": 500, "os_event": False}, "SD", (100, 0)),
        ([10, 10], DEAD, "SD", (500, 1)),
        ([10, v(15, 50), v(30, 100)], {"rt_end_day": 0}, "PD", (50, 1)),
        ([10, v(15, 50)], {"rt_end_day": 0}, "preliminary PD", (50, 0)),
        ([10, v(15, 50)], {"rt_end_day": 0} | DEAD, "PD", (50, 1)),
    ],
)
def test_outcome(visits, facts, best, pfs):
    case = patient(*visits, **facts)
    result, _ = outcome(assess(case, Criteria()), by_volume)
    assert (result.best_response, (result.pfs_days, result.pfs_event)) == (best, pfs)
