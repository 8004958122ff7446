"""What a paper takes from a cohort. The values that are called R's are those of its `survival` package, 3.8."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import read_tsv, run, write_text_table
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.datasets import load_lung, load_stanford_heart_transplants
from lifelines.statistics import multivariate_logrank_test
from lifelines.utils import concordance_index

from bidsapp.cohort.cox import cox
from bidsapp.cohort.hazards import CoxModel, c_index, kaplan_meier, logrank
from bidsapp.cohort.rows import CoxRow
from bidsapp.report.numbers import hazard_ratio, p_value


def numbers(rows, *columns):
    return np.array([[np.nan if row[name] == "n/a" else float(row[name]) for name in columns] for row in rows])


def lung_survival(folder, *options, rows=slice(None), time="os_days"):
    load_lung()[rows].rename(columns={"time": time}).to_csv(folder / "lung.csv", index=False)
    assert run("survival", folder / "lung.csv", folder / "out", "--time", time, "--event", "status", *options) == 0
    return lambda name: read_tsv(folder / f"out/{name}.tsv")


def test_rates_quartiles_follow_up_and_proportional_hazards_equal_rs_on_the_lung_data(tmp_path):
    table = lung_survival(tmp_path, "--by", "sex", "--adjust", "age", "wt.loss")
    rates = [
        [86, 0.629818070, 0.543411981, 0.70436106],
        [35, 0.336087835, 0.252729143, 0.42130217],
        [7, 0.078124091, 0.035203884, 0.14338962],
        [70, 0.830536893, 0.734639197, 0.89421805],
        [30, 0.526463030, 0.403579823, 0.63531623],
        [6, 0.187232498, 0.084659653, 0.32083268],
    ]
    assert numbers(table("survival_rates"), "at_risk", "survival", "ci_low", "ci_high") == pytest.approx(
        np.array(rates)
    )
    times = numbers(table("kaplan_meier"), "q1", "median", "q3", "follow_up", "median_months")
    assert times == pytest.approx(np.array([[144, 270, 457, 840, 270 / 30.4375], [226, 426, 687, 529, 426 / 30.4375]]))
    assert numbers(table("cox"), "coef").ravel() == pytest.approx([0.0200882150, 0.0007595904, -0.5210319274], rel=1e-5)
    assert float(table("cox")[0]["c_index"]) == pytest.approx(0.61209551)
    tests = [[0.507740820, 0.47611848], [0.014440917, 0.90434819], [2.548915221, 0.11037001], [3.005054335, 0.39084655]]
    assert numbers(table("proportional_hazards"), "chi2", "p") == pytest.approx(np.array(tests), rel=1e-5)


def test_a_categorys_levels_are_tested_together_as_in_r(tmp_path):
    table = lung_survival(tmp_path, "--by", "ph.ecog", "--adjust", "age", rows=load_lung()["ph.ecog"] < 3, time="t")
    expected = np.array([[0.26692978, 1], [2.08972123, 2], [2.12840084, 3]])
    assert numbers(table("proportional_hazards"), "chi2", "df") == pytest.approx(expected, rel=1e-5)
    # Nothing says what t is in.
    assert table("survival_rates") == [] and table("kaplan_meier")[0]["median_months"] == "n/a"


def test_time_varying_covariates_equal_rs_on_the_stanford_heart_data():
    heart = load_stanford_heart_transplants().rename(columns={"stop": "time"})
    frame = heart[["start", "time", "event"]].assign(group=heart["transplant"].astype(str))
    result = cox("", frame, heart[["age", "surgery"]], "0")
    assert [row.coef for row in result.terms] == pytest.approx([0.030536315, -0.773327645, 0.016095605], rel=1e-5)
    chi2 = [0.895377084, 0.096835112, 0.128266526, 1.379252801]
    assert [row.chi2 for row in result.proportionality] == pytest.approx(chi2, rel=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_the_arithmetic_equals_lifelines_with_many_ties(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(40, 200))
    terms, groups = rng.normal(0, [1, 100], (count, 2)).round(1), rng.integers(0, 3, count)
    times, events = np.floor(rng.exponential(8 * np.exp(-0.5 * terms[:, 0]))), rng.random(count) < 0.7

    steps, peer = kaplan_meier(times, events), KaplanMeierFitter().fit(times, events)
    alive = steps.survival > 0
    assert steps.survival == pytest.approx(peer.survival_function_.to_numpy().ravel())
    assert np.c_[steps.low, steps.high][alive] == pytest.approx(peer.confidence_interval_.to_numpy()[alive])
    peer = multivariate_logrank_test(times, groups, events)
    assert logrank(times, events, groups) == pytest.approx((peer.test_statistic, 2))
    assert c_index(times, events, terms[:, 0])[0] == pytest.approx(concordance_index(times, -terms[:, 0], events))
    model = CoxModel(np.full(count, -np.inf), times, events, terms)
    peer = CoxPHFitter().fit(pd.DataFrame(terms, columns=["a", "b"]).assign(t=times, e=events), "t", "e")
    assert model.coefficients == pytest.approx(peer.params_.to_numpy(), rel=5e-3)
    assert model.errors == pytest.approx(peer.standard_errors_.to_numpy(), rel=1e-3)


def test_numbers_keep_their_meaning_in_print():
    assert hazard_ratio(CoxRow(hr=1.0012, ci_low=0.9951, ci_high=1.0074)) == "1.001 (0.995 to 1.007)"
    assert hazard_ratio(CoxRow(hr=0.031, ci_low=0.0012, ci_high=2.8)) == "0.031 (0.001 to 2.800)"
    assert [p_value(p) for p in (0.0004, 0.04996, 0.0501, 0.31)] == ["< 0.001", "0.0499", "0.050", "0.31"]


ARMS = {"a": "Radiotherapy_plus_temozolomide_alone", "b": "Radiotherapy_plus_temozolomide_and_lomustine"}
# Each patient's arm, age, death, the reader's class and progression, and residual and later volumes.
PATIENTS = [
    ("a", 40, "200 1", "2B", 150, 0.5, 4, 8),
    ("a", 50, "300 1", "3", 150, 3, 4, 4),
    ("a", 60, "400 0", "maximal", "n/a", 3, 4, 8),
    ("b", 70, "500 1", "3A", "n/a", 3, 4, 4),
    ("b", "n/a", "600 0", "class_2b", 400, 0.5, 4, 2),
    ("n/a", 90, "100 1", "n/a", "n/a", 8, 4, None),
]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root, lines = tmp_path_factory.mktemp("paper"), []
    for number, (arm, age, death, resection, progression, *volumes_ml) in enumerate(PATIENTS):
        for day, timepoint, ml in zip((2, 80, 150), ("postop", "followup", "followup"), volumes_ml):
            if ml is not None:
                facts = f"{ARMS.get(arm, arm)} {age} {death} 0 60 {progression} {resection if day == 2 else 'n/a'}"
                lines.append(f"p{number} {day} {day} {timepoint} {ml} {20 + ml} {100 * ml} {110 * ml} {facts}")
    columns = "participant_id session_id day timepoint enhancing_ml nonenhancing_ml spd_mm2 reader_spd_mm2 Arm age"
    columns += " os_days os_event surgery_day rt_end_day reader_progression_day reader_resection_class"
    table = write_text_table(root / "visits.tsv", columns, *lines)
    assert run("respond", table, root / "calls.tsv", "--cohort", root, "--by", "Arm") == 0
    return root


def test_table_1_by_hand(cohort):
    rows = read_tsv(cohort / "group/table1.tsv")
    cells = {(row["characteristic"], row["level"], row["group"]): row["summary"] for row in rows}
    assert [cells["patients", "n/a", group] for group in ("all", *ARMS.values())] == ["6", "3", "2"]
    assert [cells["age", "n/a", group] for group in ("all", ARMS["a"])] == ["60 (50 to 70)", "50 (45 to 55)"]
    assert [cells["age", "missing", group] for group in ("all", *ARMS.values())] == ["1", "0", "1"]
    assert (cells["arm", ARMS["a"], "all"], cells["resection_class", "3A", ARMS["a"]]) == ("3 (60%)", "2 (67%)")
    assert ("p5", "analyses by arm") in {
        (row["participant_id"], row["analysis"]) for row in read_tsv(cohort / "group/excluded.tsv")
    }


def test_survival_rates_by_hand(cohort):
    rows = [row for row in read_tsv(cohort / "group/survival_rates.tsv") if row["endpoint"] == "os"]
    everyone = [row for row in rows if row["group"] == "all"]
    assert numbers(everyone, "months", "survival").ravel() == pytest.approx(
        [6, 5 / 6, 12, 0.5, 24, np.nan], nan_ok=True
    )
    assert everyone[2]["note"] == "nobody was followed this long"
    assert numbers([row for row in rows if row["group"] == ARMS["a"]][1:2], "survival") == pytest.approx(1 / 3)


def test_agreement_with_the_reader_by_hand(cohort):
    found = {(row["comparison"], row["statistic"]): row for row in read_tsv(cohort / "group/agreement.tsv")}
    sums = found["spd_mm2 against the reader", "bias and limits of agreement"]
    assert (sums["n"], float(sums["value"])) == ("17", pytest.approx(-10 * 68 / 17))
    # From the nadir, two patients gain 4 mL and three nothing.
    change = found["change from nadir in spd_mm2 against the reader", "bias and limits of agreement"]
    assert (change["n"], float(change["value"])) == ("5", pytest.approx(-10 * 8 / 5))
    # Four of five agree, where chance gives 0.48.
    assert float(found["extent of resection against the reader", "kappa"]["value"]) == pytest.approx(0.32 / 0.52)
    assert found["resection class against the reader", "micro_f1"]["n"] == "3"

    def sizes(name):
        return {
            row["group"]: row["n"] for row in read_tsv(cohort / "group/kaplan_meier.tsv") if row["analysis"] == name
        }

    finders = {"both": "1", "reader only": "1", "gliometry only": "1", "neither": "2"}
    assert sizes("overall survival by who found progression up to day 183") == finders
    assert sizes("overall survival by the reader's resection class") == {"2": "3", "3": "2"}


def test_a_readers_columns_change_no_call(cohort, tmp_path):
    visits = pd.read_csv(cohort / "visits.tsv", sep="\t", keep_default_na=False)
    visits.filter(regex="^(?!reader_)").to_csv(tmp_path / "plain.tsv", sep="\t", index=False)
    assert run("respond", tmp_path / "plain.tsv", tmp_path / "calls.tsv") == 0
    assert read_tsv(tmp_path / "calls.tsv") == read_tsv(cohort / "calls.tsv")


def test_a_readers_date_is_placed_among_the_scans_or_refused(tmp_path):
    def respond(*lines):
        return run(
            "respond", write_text_table(tmp_path / "t.tsv", *lines), tmp_path / "o.tsv", "--cohort", tmp_path / "c"
        )

    rows = [
        f"{name} {n} 2020-0{n}-01 {ml} 2020-0{month}-01"
        for name, month in (("a", 3), ("b", 4))
        for n, ml in ((1, 2), (3, 9))
    ]
    assert respond("participant_id session_id acq_time enhancing_ml reader_progression_date", *rows) == 0
    (bias,) = [row for row in read_tsv(tmp_path / "c/group/agreement.tsv") if row["statistic"].startswith("bias")]
    assert float(bias["value"]) == -31 / 2
    assert respond("participant_id session_id day enhancing_ml reader_progression_date", "a 1 0 2 2020-03-01") == 65


def test_the_figures_and_methods_say_what_this_run_has(cohort):
    figures = {path.stem: path.read_text() for path in (cohort / "group/figures").iterdir()}
    for text in (*ARMS.values(), "Overall survival by arm", "Months from the first surgery"):
        assert text in figures["km_overall_survival_by_arm"]
    assert {"waterfall_nonenhancing", "spider_nonenhancing"} <= figures.keys()
    assert "by diameters" in figures["swimmer"]
    methods, bibtex = ((cohort / f"group/methods.{kind}").read_text() for kind in ("md", "bib"))
    assert "RANO 2.0" in methods and "ANTs" not in methods and "adjusted for age in" in methods
    cited = {int(number) for number in re.findall(r"\[(\d+)\]", methods)}
    assert cited == set(range(1, bibtex.count("@article{") + 1))
    assert "doi = {10.1200/JCO.23.01059}" in bibtex and bibtex.count("{") == bibtex.count("}")


def test_an_analysis_with_nothing_to_show_takes_one_line(tmp_path):
    table = write_text_table(tmp_path / "t.tsv", "pfs_days event", "5 0", "9 0")
    assert run("survival", table, tmp_path / "out", "--time", "pfs_days", "--event", "event") == 0
    assert "Progression-free survival: no events among 2 patients." in (tmp_path / "out/survival.html").read_text()
    assert not list((tmp_path / "out").rglob("*.svg"))


@pytest.mark.parametrize(
    ("header", "days"), [("Last_follow-up", "152"), ("remark", "60"), ("last_clinic_contact", None)]
)
def test_the_living_stay_in_overall_survival_beside_a_date_of_death(tmp_path, header, days):
    rows = ["a 1 2020-01-01 2 2020-02-01 n/a", "b 1 2020-01-01 2 n/a 2020-06-01", "b 2 2020-03-01 2 n/a n/a"]
    table = write_text_table(tmp_path / "t.tsv", f"patient visit date enhancing_ml date_of_death {header}", *rows)
    assert run("respond", table, tmp_path / "o.tsv", "--cohort", tmp_path / "c") == (0 if days else 65)
    if days:
        found = [(row["os_days"], row["os_event"]) for row in read_tsv(tmp_path / "c/group/survival.tsv")]
        assert found == [("31", "1"), (days, "0")]


def test_numbered_groups_are_held_against_the_lowest(tmp_path):
    rows = [f"p{n} 1 0 2 {10 + n * 7 % 31} 1 {(5, 10, 10, 20)[n % 4]}" for n in range(40)]
    table = write_text_table(tmp_path / "t.tsv", "patient visit day enhancing_ml os_days os_event dose", *rows)
    assert run("respond", table, tmp_path / "o.tsv", "--cohort", tmp_path / "c", "--by", "dose") == 0
    terms = [row for row in read_tsv(tmp_path / "c/group/cox.tsv") if row["analysis"] == "overall survival by dose"]
    assert [(row["level"], row["reference"]) for row in terms] == [("10", "5"), ("20", "5")]


def test_a_column_named_censored_is_refused_unless_its_words_settle_it(tmp_path):
    for cells, code in ((("1", "0"), 65), (("dead", "alive"), 0)):
        table = write_text_table(tmp_path / "t.tsv", "days censored", f"5 {cells[0]}", f"9 {cells[1]}")
        assert run("survival", table, tmp_path / "out", "--time", "days", "--event", "censored") == code
