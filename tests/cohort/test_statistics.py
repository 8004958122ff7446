import json

import numpy as np
import pandas as pd
import pytest
from helpers import read_tsv, write_text_table
from lifelines.utils import concordance_index
from sklearn import metrics

from bidsapp.cli.main import main
from bidsapp.cohort.agreement import bland_altman, classification, icc, proportion
from bidsapp.cohort.cases import Case, patient_row
from bidsapp.cohort.concordance import c_index, compare_c_indices
from bidsapp.cohort.endpoints import intervals, survival_analyses
from bidsapp.cohort.survival import cox
from bidsapp.response.assess import assess
from bidsapp.response.records import Criteria, Patient, Visit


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
    (row,) = cox(frame, pd.DataFrame())
    assert "hr" not in row
    assert "did not converge" in row["note"]


def test_a_group_without_events_costs_only_its_own_hazard_ratio():
    frame = pd.DataFrame({"time": np.arange(1, 22), "event": [1] * 20 + [0], "group": ["a", "b"] * 10 + ["c"]})
    *fitted, note = cox(frame, pd.DataFrame())
    assert fitted == cox(frame[:20], pd.DataFrame())
    assert "hr" in fitted[0]
    assert note["note"] == "group c has no events, and is left out"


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
    assert result["difference"] == pytest.approx(difference(slice(None)))
    assert result["difference_se"] == pytest.approx(
        np.std([difference(np.arange(150) != i) for i in range(150)]) * 149**0.5, rel=0.03
    )


def test_no_immortal_time_bias():
    """Progression here has nothing to do with death, but only those who live long enough can show it."""
    rng, cases = np.random.default_rng(0), []
    for number in range(600):
        death, onset = int(rng.exponential(400)) + 1, rng.exponential(250)
        visits = tuple(
            Visit(f"s{day}", day, enhancing_ml=20 if day > onset else 10) for day in range(0, min(death, 721), 60)
        )
        patient = Patient(f"p{number}", visits, os_days=death, os_event=True)
        cases.append(Case(patient, assess(patient, Criteria())))
    patients = pd.DataFrame([patient_row(case, 183) for case in cases]).set_index("participant_id")
    naive = pd.DataFrame(
        {"time": patients["os_days"], "event": 1, "group": patients["volume_ttp_event"].map({0: "SD", 1: "PD"})}
    )
    assert cox(naive, pd.DataFrame(), "SD")[0]["ci_high"] < 0.6

    analyses = [each for each in survival_analyses(cases, patients, pd.DataFrame(), 183) if "RANO volume" in each.name]
    assert len(analyses) == 2
    for analysis in analyses:
        assert analysis.cox[0]["ci_low"] < 1 < analysis.cox[0]["ci_high"]
    assert sum(row["n"] for row in analyses[0].medians) == (patients["os_days"] > 183).sum()
    spans = intervals(cases, "rano_volume")
    assert (spans["time"] - spans["start"]).sum() == (patients["os_days"] - 60).clip(lower=0).sum()
