import json

import numpy as np
import pandas as pd
import pytest
from helpers import read_tsv, write_text_table
from lifelines.datasets import load_rossi
from lifelines.utils import concordance_index
from sklearn import metrics

from bidsapp.cli.main import main
from bidsapp.cohort.agreement import bland_altman, classification, icc, proportion
from bidsapp.cohort.comparisons import compare
from bidsapp.cohort.concordance import compare_c_indices
from bidsapp.cohort.cox import cox
from bidsapp.cohort.endpoints import intervals, survival_analyses
from bidsapp.cohort.facts import CohortFacts
from bidsapp.cohort.hazards import c_index
from bidsapp.cohort.patients import patient_row
from bidsapp.cohort.scales import RANO_VOLUME
from bidsapp.response.assess import assess
from bidsapp.response.records import Patient, Scan, Visit
from bidsapp.settings import Criteria


def survival(table, out, *options, code=0):
    assert main(["survival", str(table), str(out), "--time", "os_days", "--event", "event", *options]) == code
    return {name: read_tsv(out / f"{name}.tsv") for name in ("kaplan_meier", "logrank", "cox") if not code}


@pytest.mark.parametrize("name", ["rhuh", "ucsf_pdgm"])
def test_survival_matches_r(data, tmp_path, name):
    expected = json.loads((data / "tables/survival_reference.json").read_text())[name]
    table = pd.read_csv(data / "tables" / expected["file"], sep="\t")
    if name == "rhuh":
        table["group"] = np.where(table["residual_enhancing_ml"] <= 1, "le1", "gt1")
    else:
        table = table[table["grade"] == 4].rename(columns={"eor": "group"})
    table.to_csv(tmp_path / "table.csv", index=False)
    found = survival(tmp_path / "table.csv", tmp_path / "out", "--by", "group", "--adjust", "age", "sex")

    columns = ("n", "events", "median", "ci_low", "ci_high")
    medians = {
        row["group"]: [None if row[c] == "n/a" else float(row[c]) for c in columns] for row in found["kaplan_meier"]
    }
    assert medians == {group: list(values.values()) for group, values in expected["km"].items()}
    assert float(found["logrank"][0]["chi2"]) == pytest.approx(expected["logrank"]["chisq"], rel=1e-6)
    terms = {row["term"] + row["level"].replace("n/a", ""): row for row in found["cox"]}
    assert terms.keys() == expected["cox"]["terms"].keys()
    for term, values in expected["cox"]["terms"].items():
        for key in ("hr", "ci_low", "ci_high", "p"):
            assert float(terms[term][key]) == pytest.approx(values[key], rel=1e-3 if key == "p" else 1e-4)

    table = table.dropna(subset=["group", "os_days"])
    beta = {term: values["coef"] for term, values in expected["cox"]["terms"].items()}
    risks = (
        beta["age"] * table["age"]
        + beta["sexM"] * (table["sex"] == "M")
        + ("group" + table["group"]).map(beta).fillna(0)
    )
    index, influence = c_index(table["os_days"].to_numpy(), table["event"].to_numpy(bool), risks.to_numpy())
    assert (index, np.linalg.norm(influence)) == pytest.approx(
        (expected["cox"]["concordance"], expected["cox"]["concordance_se"])
    )


def test_too_few_events_give_a_statement(tmp_path):
    table = write_text_table(tmp_path / "t.tsv", "os_days event arm", "5 1 a", "9 0 a", "7 1 B", "8 0 b", "n/a 1 b")
    found = survival(table, tmp_path / "out", "--by", "arm")
    assert [row["n"] for row in found["kaplan_meier"]] == ["2", "2"]
    for name, number in (("logrank", "p"), ("cox", "hr")):
        assert found[name][0][number] == "n/a"
        assert "too few events" in found[name][0]["note"]
    assert read_tsv(tmp_path / "out/excluded.tsv") == [{"line": "6", "analysis": "all", "reason": "os_days missing"}]


@pytest.mark.parametrize(
    ("cells", "sizes"), [("+ - - +", [2, 2]), ("a - b b", [1, 2]), ("GTR gtr. STR \uff33TR", [2, 2])]
)
def test_groups_as_people_type_them(tmp_path, cells, sizes):
    table = write_text_table(tmp_path / "t.tsv", "os_days event arm", *(f"5 1 {cell}" for cell in cells.split()))
    assert [int(row["n"]) for row in survival(table, tmp_path / "out", "--by", "arm")["kaplan_meier"]] == sizes


def test_events_coded_1_and_2_are_refused(tmp_path):
    survival(write_text_table(tmp_path / "t.tsv", "os_days event", "5 1", "9 2"), tmp_path / "out", code=65)


def test_complete_separation_gives_a_statement():
    frame = pd.DataFrame({"time": np.arange(1, 21), "event": 1, "group": ["a"] * 10 + ["b"] * 10})
    (row,) = cox("", frame, pd.DataFrame()).terms
    assert row.hr is None
    assert "did not converge" in row.note


def test_a_group_without_events_costs_only_its_own_hazard_ratio():
    frame = pd.DataFrame({"time": np.arange(1, 22), "event": [1] * 20 + [0], "group": ["a", "b"] * 10 + ["c"]})
    *fitted, note = cox("", frame, pd.DataFrame()).terms
    assert fitted == cox("", frame[:20], pd.DataFrame()).terms
    assert fitted[0].hr
    assert note.note == "group c has no events, and is left out"


def test_icc_of_shrout_and_fleiss():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(ratings) == pytest.approx((0.29, 0.019, 0.76), abs=0.002)


def test_classification_against_scikit_learn():
    truth, called = np.random.default_rng(0).integers(1, 5, (2, 200)).tolist()
    result = classification(truth, called)
    assert result["confusion"].tolist() == metrics.confusion_matrix(truth, called).tolist()
    assert result["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, called))
    for kind in ("micro", "macro"):
        assert result[f"{kind}_f1"] == pytest.approx(metrics.f1_score(truth, called, average=kind))
    assert result["classes"][2]["specificity"] == pytest.approx(
        metrics.recall_score(np.array(truth) != 2, np.array(called) != 2)
    )


def test_intervals_of_known_values():
    assert proportion(0, 10) == pytest.approx((0, 0, 1 - 0.025**0.1))
    assert bland_altman(np.zeros(3), np.array([1.0, 2, 3])) == pytest.approx((2, 0.04, 3.96))


def test_paired_c_indices_against_the_jackknife():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 4, 150)
    second = np.where(rng.random(150) < 0.6, first, rng.integers(0, 4, 150))
    times, events = np.ceil(rng.exponential(20 / (1 + first))), rng.random(150) < 0.7

    def difference(keep):
        return concordance_index(times[keep], -first[keep], events[keep]) - concordance_index(
            times[keep], -second[keep], events[keep]
        )

    result = compare_c_indices(times, events, first, second)
    assert result.difference == pytest.approx(difference(slice(None)))
    assert result.difference_se == pytest.approx(
        np.std([difference(np.arange(150) != i) for i in range(150)]) * 149**0.5, rel=0.03
    )


def test_no_immortal_time_bias():
    """Progression here has nothing to do with death, but only those who live long enough can show it."""
    rng, cases = np.random.default_rng(0), []
    for number in range(600):
        death, onset = int(rng.exponential(400)) + 1, rng.exponential(250)
        visits = tuple(
            Visit(f"s{day}", day, scan=Scan(20 if day > onset else 10)) for day in range(0, min(death, 721), 60)
        )
        patient = Patient(f"p{number}", visits, os_days=death, os_event=True)
        cases.append(assess(patient, Criteria()))
    patients = [patient_row(case, 183) for case in cases]
    deaths = np.array([row.os_days for row in patients])
    groups = ["PD" if row.volume.ttp_event else "SD" for row in patients]
    assert (
        cox("", pd.DataFrame({"time": deaths, "event": 1, "group": groups}), pd.DataFrame(), "SD").terms[0].ci_high
        < 0.6
    )

    found = survival_analyses(cases, patients, CohortFacts(pd.DataFrame()), 183)
    analyses = [each for each in found if "RANO volume" in each.question.name]
    assert len(analyses) == 2
    for analysis in analyses:
        assert analysis.cox.terms[0].ci_low < 1 < analysis.cox.terms[0].ci_high
    assert sum(row.n for row in analyses[0].medians) == (deaths > 183).sum()
    spans = intervals(cases, RANO_VOLUME)
    assert (spans["time"] - spans["start"]).sum() == (deaths - 60).clip(min=0).sum()


def test_survival_of_the_6_mp_trial_as_published(tmp_path):
    """Freireich et al. (1963), as Kleinbaum and Klein's Survival Analysis and R's `survival` work it."""
    treated = "6 6 6 6+ 7 9+ 10 10+ 11+ 13 16 17+ 19+ 20+ 22 23 25+ 32+ 32+ 34+ 35+"
    placebo = "1 1 2 2 3 4 4 5 5 8 8 8 8 11 11 12 12 15 17 22 23"
    rows = [
        f"{weeks.rstrip('+')} {int('+' not in weeks)} {arm}"
        for arm, times in (("6-MP", treated), ("placebo", placebo))
        for weeks in times.split()
    ]
    table = write_text_table(tmp_path / "t.tsv", "os_days event arm", *rows)
    found = survival(table, tmp_path / "out", "--by", "arm", "--reference-group", "6-MP")
    medians = [[row[name] for name in ("events", "median", "ci_low", "ci_high")] for row in found["kaplan_meier"]]
    assert medians == [["9", "23", "13", "n/a"], ["21", "8", "4", "11"]]
    assert float(found["logrank"][0]["chi2"]) == pytest.approx(16.79, abs=0.005)
    ratio = [float(found["cox"][0][name]) for name in ("hr", "ci_low", "ci_high")]
    assert ratio == pytest.approx([4.817, 2.147, 10.81], rel=5e-4)


def test_cox_on_the_rossi_data_as_published(tmp_path):
    """Fox and Weisberg's model of recidivism, from their appendix on Cox regression in R."""
    load_rossi().rename(columns={"week": "os_days", "arrest": "event"}).to_csv(tmp_path / "t.csv", index=False)
    published = {"fin": -0.3794, "age": -0.0574, "race": 0.3139, "wexp": -0.1498, "mar": -0.4337, "paro": -0.0849}
    published["prio"] = 0.0915
    terms = survival(tmp_path / "t.csv", tmp_path / "out", "--adjust", *published)["cox"]
    assert {row["term"]: float(row["coef"]) for row in terms} == pytest.approx(published, abs=1e-4)
    assert float(terms[0]["c_index"]) == pytest.approx(0.64, abs=0.005)


def test_a_patient_may_have_only_one_row(tmp_path, capsys):
    for header in ("participant_id", "PatientID", "MRN"):
        table = write_text_table(tmp_path / "t.tsv", f"{header} os_days event", "sub-a 5 1", "b 9 0", "A 5 1")
        survival(table, tmp_path / "out", code=65)
        assert "on line 2; each patient may have only one row" in capsys.readouterr().err


def test_words_for_one_thing_are_one_level_and_a_capped_age_is_an_age(tmp_path):
    sexes, ages = ["M", "male", "F", "Female"], ["89+", "61", "54", "70", ">89"]
    statuses = ["IDH1 R132H", "wildtype", "not mutated", "mutant", "not available", "."]
    lines = [f"{10 + i * 7 % 41}\t1\t{sexes[i % 4]}\t{ages[i % 5]}\t{statuses[i % 6]}" for i in range(60)]
    (tmp_path / "t.tsv").write_text("\n".join(["os_days\tevent\tGender\tage\tIDH status", *lines]))
    found = survival(tmp_path / "t.tsv", tmp_path / "out", "--by", "IDH status", "--adjust", "gender", "age")
    assert {row["group"]: row["n"] for row in found["kaplan_meier"]} == {"mutant": "20", "wild type": "20"}
    assert [(row["term"], row["level"], row["n"]) for row in found["cox"][:2]] == [
        ("gender", "male", "40"),
        ("age", "n/a", "40"),
    ]


def test_the_limits_of_a_mean_dice_stay_within_0_and_1():
    scores = [
        {"region": "whole", "dice": dice, "hd95_mm": 9 * (1 - dice), "reference_ml": 5, "volume_ml": 4 + dice}
        for dice in (1, 0.99, 0.5)
    ]
    rows = {row.statistic: row for row in compare([], [], scores).statistics}
    assert (rows["dice"].high, rows["hd95_mm"].low) == (1, 0)
