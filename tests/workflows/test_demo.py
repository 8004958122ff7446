from helpers import gliometry, read_tsv


def test_the_demo_tells_its_three_stories_through_the_real_models(tmp_path):
    gliometry("demo", tmp_path / "demo")
    rows = read_tsv(tmp_path / "demo/group/response.tsv")
    calls = ["n/a", "n/a", "baseline", "PD", "baseline", "PR", "PR", "baseline", "PD"]
    assert [row["rano_2d"] for row in rows] == [row["rano_volume"] for row in rows] == calls
    assert rows[1]["resection_extent"] == "maximal"
    assert "new lesion" in rows[-1]["rano_volume_reason"]
    arm = next(row for row in read_tsv(tmp_path / "demo/trial/group/cox.tsv") if row["term"] == "arm")
    assert arm["n"] == "60" and float(arm["ci_high"]) < 1
    assert (tmp_path / "demo/trial/group/figures/forest_overall_survival_by_arm.svg").exists()


def test_the_demo_never_writes_into_real_data(tmp_path):
    (tmp_path / "bids/sub-01").mkdir(parents=True)
    assert "already holds other data" in gliometry("demo", tmp_path, code=65)
