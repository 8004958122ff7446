"""Real courses of treatment: missed scans, deferred radiotherapy, second surgeries, no contrast."""

import math

import pytest
from courses import column, patient, v
from helpers import read_tsv, run, write_text_table
from test_response import scans

from bidsapp.cohort.patients import patient_row
from bidsapp.response.assess import assess
from bidsapp.settings import Criteria

PREOP, POSTOP, FOLLOWUP = ({"timepoint": name} for name in ("preop", "postop", "followup"))
WORSE = {"clinical_status": "worse"}
OPERATED = {"surgery_day": 0, "rt_end_day": 75}


def endpoints(*visits, **facts):
    return patient_row(assess(patient(*visits, **facts), Criteria()), 183)


def flair(ml, day=None, **facts):
    return v(None, day, nonenhancing_ml=ml, **facts)


def test_every_row_of_the_case_files(data, tmp_path):
    cases = data.parent / "cases"
    assert run("respond", cases / "visits.tsv", tmp_path / "out.tsv", "--cohort", tmp_path / "cohort") == 0
    patients = {row["participant_id"]: row for row in read_tsv(tmp_path / "cohort/group/survival.tsv")}
    pairs = list(zip(read_tsv(cases / "visits.tsv"), read_tsv(tmp_path / "out.tsv"), strict=True))
    pairs += [(wanted, patients[wanted["participant_id"]]) for wanted in read_tsv(cases / "patients.tsv")]
    wrong = [
        (found["participant_id"], found.get("session_id"), name, value, found[name[5:]])
        for wanted, found in pairs
        for name, value in wanted.items()
        if name.startswith("want_") and value
        if (found[name[5:]] == value[4:] if value.startswith("not ") else found[name[5:]] != value)
    ]
    assert len(pairs) > 70 and wrong == []


@pytest.mark.parametrize(
    ("visits", "facts", "calls"),
    [
        ([v(0.8, 2), v(44, 159)], OPERATED, [None, "baseline"]),
        ([v(0.8, 2), v(44, 160)], OPERATED, ["baseline", "PD"]),
        ([v(0.8, 2), v(3, 40), v(4, 300)], OPERATED, [None, "baseline", "SD"]),
        ([v(2, 2), v(9, 100), v(9, 200)], {"surgery_day": 0, "rt_end_day": 180}, [None, None, "baseline"]),
        ([v(2, 2), v(9, 100), v(9, 200)], {"surgery_day": 0, "rt_end_day": 181}, ["baseline", "PD", "baseline"]),
        ([v(2, 2), v(2, 300), v(9, 600)], {"surgery_day": 0, "rt_end_day": 400}, ["baseline", "SD", "PD"]),
        ([v(2, 2), v(9, 370)], {"surgery_day": 0, "rt_end_day": 400}, ["baseline", "preliminary PD"]),
        ([10, v(None, **WORSE)], {}, ["baseline", "PD"]),
        ([10, v(None, new_lesion=True)], {}, ["baseline", "PD"]),
        ([v(0, 2), v(40, 100, **WORSE)], OPERATED, [None, "PD"]),
        ([v(0, 2), v(None, 40, **WORSE), v(1, 100)], OPERATED, [None, "PD", "baseline"]),
        ([v(0, 2, **WORSE), v(1, 100)], OPERATED, [None, "baseline"]),
        ([v(9, 0, **WORSE), 9], {"rt_end_day": -300}, ["baseline", "SD"]),
        ([v(10, **FOLLOWUP), v(12, **PREOP), 0, 0], {}, ["baseline", "SD", "baseline", "SD"]),
        ([v(30, -3), v(9, 0), v(1, 2), v(1, 99)], {"surgery_day": 0}, [None, None, "baseline", "SD"]),
        ([flair(20), flair(24), flair(30), flair(10)], {}, ["baseline", "SD", "PD", "MR"]),
        ([flair(20), flair(30)], {"idh_mutant": False}, [None, None]),
        ([v(9, nonenhancing_ml=20), flair(2)], {"idh_mutant": True}, ["baseline", "SD"]),
        ([v(9, nonenhancing_ml=11), flair(21, without_contrast=True)], {}, ["baseline", "SD"]),
        ([v(1, 2), flair(9, 100), v(30, 300, nonenhancing_ml=9)], OPERATED, [None, "baseline", "PD"]),
    ],
)
def test_baselines_and_calls(visits, facts, calls):
    assert column("rano_volume", *visits, **facts) == calls


@pytest.mark.parametrize(
    ("enhancing", "nonenhancing", "call"),
    [(0, 50, "SD"), (0, 25, "MR"), (0, 10, "PR"), (0, 0, "CR"), (3, 50, "PR"), (9, 25, "MR"), (9, 0, "SD")],
)
def test_mixed_tumors(enhancing, nonenhancing, call):
    visits = v(10, nonenhancing_ml=50), v(enhancing, nonenhancing_ml=nonenhancing)
    assert column("rano_volume", *visits, idh_mutant=True)[1] == call


@pytest.mark.parametrize(("pathology", "pfs"), [(None, (140, 1)), ("tumor", (140, 1)), ("treatment effect", (400, 0))])
def test_surgery_settles_a_preliminary_pd(pathology, pfs):
    visits = v(5, 90), v(30, 140), v(1, 150, pathology=pathology, **POSTOP), v(1, 400)
    found = endpoints(*visits, **OPERATED).volume
    assert (found.pfs_days, found.pfs_event) == pfs


def test_a_line_on_the_cavity_wall_that_becomes_a_nodule_is_pd():
    assert column("rano_2d", *scans({1: (33, 3.5)}, {1: (33, 31)})) == ["baseline", "PD"]
    visits = scans({1: (33, 9)}, {1: (33, 12)})
    assert column("rano_2d", *visits)[1] == "SD"
    assert "lesion 1, 33 x 12 mm, is measurable but no target" in column("flags", *visits)[1]


@pytest.mark.parametrize(("day", "subscore"), [(354, "4"), (355, "3a"), (489, "3a"), (490, "4")])
def test_btrads_3a_only_around_radiotherapy(day, subscore):
    assert column("btrads_subscore", 5, v(10, day), rt_end_day=400)[1] == subscore


def test_btrads_is_never_across_a_surgery():
    visits = v(30, **PREOP), v(1, **POSTOP), v(2, comparison_session="s0")
    assert column("btrads", *visits) == [None] * 3


def test_an_unconfirmed_pd_says_what_was_needed():
    visits = [v(5, day, spd_mm2=spd) for day, spd in ((20, 400), (60, 1000), (100, 1210))]
    assert "+21%, and +25% is needed" in column("rano_2d_reason", *visits, rt_end_day=0)[2]


@pytest.mark.parametrize(
    ("visits", "facts", "flag"),
    [
        ([v(0.5, 2), v(4, 103)], OPERATED, "growth into the baseline: enhancing 0.5 -> 4 mL"),
        ([10, 0, 0.5], {}, "enhancement has returned after CR"),
        ([0, 0.5], {}, "enhancement has appeared"),
        ([v(5, steroid_mg=8), v(9, steroid_mg=2)], {}, "PD while steroids fell from 8 to 2 mg"),
        ([v(5, steroid_mg=0), v(5, steroid_mg=8)], {}, "SD on steroids raised from 0 to 8 mg"),
        ([5, v(5, 0)], {}, "two scans on one day"),
        ([v(0, nonenhancing_ml=50, **POSTOP), v(0, nonenhancing_ml=10)], {"idh_mutant": True}, "FLAIR response is"),
        ([flair(20), flair(21)], {}, "not assessed for enhancement"),
        ([v(5.4, -2), v(6, 2)], {"surgery_day": 0}, "the residual exceeds the tumor before surgery"),
        ([v(9, -2), v(3, 0)], {"surgery_day": 0}, "give it the timepoint preop or postop"),
    ],
)
def test_flags(visits, facts, flag):
    assert flag in column("flags", *visits, **facts)[-1]
    assert flag not in (column("flags", 5, 5)[-1] or "")


@pytest.mark.parametrize(
    ("visits", "facts", "expected"),
    [
        ([v(30, -2), v(8, 100), v(20, 390), v(0.5, 400, **POSTOP)], {}, (None, None)),
        ([v(30, -2), v(0.5, 400, **POSTOP)], {}, (None, None)),
        ([v(30, -2), v(2, 2), v(12, 200, **PREOP), v(0.5, 203, **POSTOP)], {}, ("3A", "submaximal")),
        ([v(30, -2), v(30, 90)], {"procedure": "biopsy"}, ("4", "submaximal")),
        ([v(5.4, -2), v(6, 2)], {"procedure": "resection"}, ("3B", "submaximal")),
        ([v(0, -2, nonenhancing_ml=100), v(0, 2, nonenhancing_ml=95)], {}, (None, "submaximal")),
        ([v(0.2, -2, nonenhancing_ml=100), v(0, 2, nonenhancing_ml=4)], {}, (None, "maximal")),
        ([v(0.15, -2), v(2, 2)], {}, (None, None)),
        ([flair(100, -2), flair(20, 2)], {}, (None, "submaximal")),
        ([v(9, -2), v(3, 0)], {}, (None, None)),
    ],
)
def test_a_patients_class_is_the_first_surgerys(visits, facts, expected):
    row = endpoints(*visits, surgery_day=0, **facts)
    assert (row.resection_class, row.resection_extent) == expected
    assert all(percent is None or percent >= 0 for percent in column("resected_percent", *visits, surgery_day=0))


def test_a_death_long_after_the_last_scan_is_censored_in_the_strict_pfs():
    for death, strict in ((283, (183, 283, 1)), (284, (184, 100, 0))):
        row = endpoints(10, 10, os_days=death, os_event=True)
        assert (row.volume.pfs_days, row.volume.pfs_event) == (death, 1)
        assert tuple(vars(row.strict_volume).values()) == strict


def test_contradictions_and_missing_dates_give_no_time():
    after_death = endpoints(2, v(8, 210), os_days=150, os_event=True)
    assert (after_death.os_days, after_death.volume.pfs_days, "after the death" in after_death.note) == (
        None,
        None,
        True,
    )
    seen_later = endpoints(2, v(2, 210), os_days=150, os_event=False)
    assert (seen_later.os_days, seen_later.volume.pfs_days) == (210, 210)
    for later in (2, 8):  # whether or not they progress
        undated = endpoints(
            {"enhancing_ml": 2, "day": None}, {"enhancing_ml": later, "day": None}, os_days=300, os_event=True
        )
        assert (undated.os_days, undated.volume.pfs_days, undated.volume.ttp_days) == (300, None, None)


def test_growth_rates_by_hand():
    """Mean diameters of 30, 32 and 34 mm, half a year apart; and a volume that doubles in a year."""
    widening = [flair(diameter_mm**3 / 2000, 182.625 * index) for index, diameter_mm in enumerate((30, 32, 34))]
    assert endpoints(*widening).growth_mm_per_year == 4
    assert endpoints(v(5, 0), v(10, 365.25)).growth_percent_per_6_months == round(100 * (math.sqrt(2) - 1), 2)
    visits = v(5, 0), v(5, 100), v(1, 200, **POSTOP), v(2, 565.25), v(1, 600, **POSTOP)
    assert column("growth_percent_per_6_months", *visits) == [0, 0, 41.42, 41.42, None]


def test_numbered_postop_labels_are_one_surgerys_visits(tmp_path):
    rows = ["a preop 0 30", "a postop1 2 2", "a postop2 90 10", "a preop2 99 12", "a postop3 101 0", "a postop4 200 0"]
    table = write_text_table(tmp_path / "visits.tsv", "participant_id session_id day enhancing_ml", *rows)
    assert run("respond", table, tmp_path / "out.tsv") == 0
    calls = [row["rano_volume"] for row in read_tsv(tmp_path / "out.tsv")]
    assert calls == ["n/a", "baseline", "PD", "PD", "baseline", "SD"]


def test_a_table_of_flair_volumes_alone_gives_a_cohort(tmp_path):
    rows = [f"p{n} {day} {day} {20 + n * day / 60} {50 + n} 900 {n % 2}" for n in range(12) for day in (0, 180, 360)]
    header = "participant_id session_id day nonenhancing_ml age os_days os_event"
    table = write_text_table(tmp_path / "visits.tsv", header, *rows)
    assert run("respond", table, tmp_path / "out.tsv", "--cohort", tmp_path / "cohort") == 0
    patients = read_tsv(tmp_path / "cohort/group/survival.tsv")
    assert [row["volume_progression_day"] for row in patients[:4]] == ["n/a", "n/a", "360", "180"]
    curves = {row["analysis"]: row["n"] for row in read_tsv(tmp_path / "cohort/group/kaplan_meier.tsv")}
    assert curves["progression-free survival by volume"] == "12"
    assert "12 subjects" in (tmp_path / "cohort/group.html").read_text()
    assert (
        run("respond", tmp_path / "cohort/group/response.tsv", tmp_path / "o.tsv", "--cohort", tmp_path / "cohort")
        == 65
    )
