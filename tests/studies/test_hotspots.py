"""Hotspot regions, features and classifiers. All labels here are simulated."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry, read_tsv
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation
from test_parameter_maps import TE, TR, artery, tissue

from benchmarks.hotspot_figures import MAPS, shuffled_errors, write_simulated_tables
from bidsapp.cli.main import main
from bidsapp.demo.phantom import Tumor, random_motion, simulate_exam
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Grid, Image, points_mm
from bidsapp.imaging.nifti import encode_image, read_image
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.studies.hotspots import classifiers
from bidsapp.studies.hotspots.features import map_features
from bidsapp.studies.hotspots.model import classifier_scores, imputed, read_model
from bidsapp.studies.hotspots.regions import lesion_regions, white_matter
from bidsapp.studies.hotspots.tables import Feature, Session, feature_rows, read_labels, sessions_of

pytest.importorskip("imblearn")
pytest.importorskip("dipy")

STEM = "sub-01/ses-1/{0}/sub-01_ses-1_{1}"
ENDINGS = {"t1": "T1w", "t1c": "ce-gad_T1w", "t2": "T2w", "flair": "FLAIR"}


@pytest.fixture(scope="module")
def phantom():
    return simulate_exam([Tumor((30, 10, 15), 17, 25)], np.random.default_rng(0), skull=False)


@pytest.mark.parametrize("enhancing", [0, 30])
def test_the_hotspot_is_the_brightest_tenth_even_if_nothing_enhances(enhancing):
    labels = np.array([2] * (100 - enhancing) + [3] * enhancing + [0, 1, 4])
    regions = lesion_regions(np.arange(103.0), labels)
    assert np.flatnonzero(regions["hotspot"]).tolist() == list(range(90, 100))
    assert np.flatnonzero(regions["extended_edema"]).tolist() == list(range(90))


@pytest.mark.parametrize(("degrees", "mirror"), [((0, 0, 0), 1), ((15, -14, 22), 1), ((-12, 10, -25), -1)])
def test_white_matter_is_the_templates_on_the_other_side_however_the_head_lies(phantom, degrees, mirror):
    from nilearn.datasets import load_mni152_wm_template

    pose = from_matvec(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * [mirror, 1, 1], [80, -40, 9])
    grid = Grid((130, 140, 130), from_matvec(np.diag([-1.8, 1.8, 1.8]), [196, -185, -100]))
    images = {name: resample(image.moved(pose), grid) for name, image in phantom.images.items()}
    white, side = white_matter(
        images, *(resample_labels(one.moved(pose), grid) for one in (phantom.brain, phantom.labels))
    )
    assert side == ("left" if mirror > 0 else "right")
    points, template = apply_affine(np.linalg.inv(pose), points_mm(white)), load_mni152_wm_template(1)
    voxels = apply_affine(np.linalg.inv(template.affine), points).round().astype(int)
    assert points[:, 0].max() < -8
    assert (template.get_fdata()[tuple(voxels.T)] > 0.5).mean() > 0.97


@pytest.mark.parametrize("subject", [f"sub-0{number}" for number in range(1, 7)])
def test_white_matter_of_real_cases_is_across_from_the_tumor_and_dark_on_t2(data, subject):
    stem = f"{subject}/ses-preop/anat/{subject}_ses-preop"
    images = {name: read_image(data / f"bids/preop/{stem}_{ending}.nii.gz") for name, ending in ENDINGS.items()}
    tumor = read_image(data / f"bids/preop/derivatives/reference/{stem}_desc-tumor_dseg.nii.gz")
    brain, t2 = tumor.with_data(images["t1c"].data > 0), images.pop("t2").data  # the T2 is kept back as a witness
    white, _ = white_matter(images, brain, tumor)
    middle = points_mm(brain)[:, 0].mean()  # BraTS scans are upright
    assert ((points_mm(white)[:, 0] - middle) * np.sign(points_mm(tumor)[:, 0].mean() - middle)).max() < -5
    assert not tumor.data[white.data].any()
    assert np.median(t2[white.data]) < np.median(t2[brain.data & (tumor.data == 0)])


def features_of(name, values, coverage=slice(None)):
    """A map that is 4 in the white matter, and has these values in the region."""
    data = np.zeros((len(values), 3, 1), np.float32)
    data[:, 0], data[coverage, 2, 0] = 4, np.array(values)[coverage]
    white, region = (Image(np.indices(data.shape)[1] == row, np.eye(4)) for row in (0, 2))
    return {row["statistic"]: row for row in map_features(name, Image(data, np.eye(4)), {"hotspot": region}, white)}


def test_statistics_against_values_worked_by_hand():
    found = {key: row["value"] for key, row in features_of("cbv", [4] * 9 + [44]).items()}
    expected = {"mean": 2, "cv": 10**0.5 / 2, "kurtosis": 657 / 81, "skewness": 72 / 27, "p10": 1, "p90": 2}
    assert found == pytest.approx(expected)
    assert features_of("k2", [4] * 9 + [44])["mean"]["value"] == 8


def test_what_cannot_be_measured_is_unknown_with_its_reason():
    assert features_of("cbv", [8] * 20, slice(2, None))["mean"]["value"] == 2  # not pulled down by the zeros
    for rows, cause in (
        (features_of("cbv", [8] * 20, slice(10)), "covers 50%"),
        (features_of("cbv", [8] * 5), "under 10"),
    ):
        assert all(row["value"] is None and cause in row["reason"] for row in rows.values())
    assert features_of("cbv", [8] * 20)["skewness"]["value"] is None


def test_only_an_absent_region_is_imputed():
    values = {
        Feature("t2", region, "mean"): value for value, region in enumerate(["hotspot", "extended_edema", "edema"])
    }
    assert imputed(values) == values | {Feature("t2", "enhancing", "mean"): 0}


def test_balanced_errors_against_values_worked_by_hand():
    labels, called = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 1, 1, 1, 0])
    rows = classifiers.balanced_errors(labels, called, np.array([0, 0, 0, 0, 1, 1]), np.arange(6))
    expected = {0: 1 / 6, 1: 1 / 2, "weighted": (4 / 6 + 2 / 2) / 6, "pooled": 1 / 3}
    assert {row["time_point"]: row["ber"] for row in rows} == pytest.approx(expected)


@pytest.mark.parametrize("name", classifiers.CLASSIFIERS)
def test_a_stored_classifier_scores_as_its_library_does(name):
    rng = np.random.default_rng(0)
    table, new = rng.normal(3, 2, (60, 5)), rng.normal(3, 2, (300, 5))
    labels = (table[:, 0] + rng.normal(size=60) > 4).astype(int)
    scores = classifier_scores(json.loads(json.dumps(classifiers.fit_classifier(name, table, labels))), new)
    table, new = ((one - table.mean(axis=0)) / table.std(axis=0) for one in (table, new))
    fitted = classifiers.make_estimator(name).fit(table, labels)
    np.testing.assert_array_equal(scores > 0, fitted.predict(new))
    expected = 2 * fitted.predict_proba(new)[:, 1] - 1 if name == "bagging" else fitted.decision_function(new)
    np.testing.assert_allclose(scores * (2 if name == "rusboost" else 1), expected, atol=1e-9)


def test_shuffled_labels_give_chance_error_where_selecting_first_would_not(monkeypatch):
    monkeypatch.setattr(classifiers, "FOREST_TREES", 25)
    honest, leaky = shuffled_errors(14, MAPS, 6, ["lda"]).mean(axis=0)
    assert 0.4 < honest < 0.7
    assert leaky < 0.3


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hotspots")
    features, labels = write_simulated_tables(folder, 12, ["t1c", "cbv"], 4)
    labels.write_text(labels.read_text() + "sub-99\tses-0\tresponsive\t0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(classifiers, "FOREST_TREES", 30)
        patch.setattr(classifiers, "ENSEMBLE_TREES", 5)
        assert main(["hotspots", "train", str(features), str(labels), str(folder / "model")]) == 0
    return folder


def test_a_planted_effect_is_found_in_the_hotspot_and_not_in_the_plain_regions(trained):
    rows = [row for row in read_tsv(trained / "model/errors.tsv") if row["time_point"] == "weighted"]
    assert len(rows) == 16
    assert all((float(row["ber"]) < 0.15) for row in rows if row["regions"] == "hotspot")
    assert all(float(row["ber"]) > 0.25 for row in rows if (row["regions"], row["imputation"]) == ("plain", "false"))
    assert {(row["imputation"], row["responsive"]) for row in rows} == {("false", "9"), ("true", "12")}
    assert {Feature("cbv", "hotspot", key) for key in ("mean", "p10", "p90")} < set(
        read_model(trained / "model").features
    )
    assert [row["participant_id"] for row in read_tsv(trained / "model/excluded.tsv")] == ["sub-99"]


def test_a_model_labels_new_sessions_and_declines_what_it_cannot(trained, tmp_path):
    features, labels = write_simulated_tables(tmp_path, 30, ["t1c", "cbv"], 4)
    assert main(["hotspots", "predict", str(features), str(trained / "model"), str(tmp_path / "calls.tsv")]) == 0
    right = [call["call"] == row["label"] for call, row in zip(read_tsv(tmp_path / "calls.tsv"), read_tsv(labels))]
    assert np.mean(right[24:]) > 0.9
    model = read_model(trained / "model")
    assert "needs cbv" in model.call(Session("sub-1", "ses-1", False))["reason"]
    assert (
        "precedes surgery" in model.call(Session("sub-1", "ses-1", True, dict.fromkeys(model.features, 1.0)))["reason"]
    )
    assert main(["hotspots", "train", str(features), str(labels), str(trained / "model")]) == 65  # not written over


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,a,stable,0", "must be one of"),
        ("1,a,responsive,", "whole number"),
        ("1,a,,0\nsub-01,ses-A,,0", "already has"),
    ],
)
def test_bad_labels_are_named(tmp_path, rows, cause):
    write_file(tmp_path / "labels.csv", f"participant_id,session_id,label,time_point\n{rows}\n")
    with pytest.raises(InputError, match=rf"labels\.csv, line .*{cause}"):
        read_labels(tmp_path / "labels.csv")


def test_a_mistyped_region_does_not_pass_for_an_absent_one(tmp_path):
    write_file(tmp_path / "features.csv", "participant_id,map,region,statistic,value\n1,t2,enhanced,mean,1.5\n")
    with pytest.raises(InputError, match="region is 'enhanced'"):
        sessions_of(feature_rows(tmp_path / "features.csv"))


def write_series(path, data, grid, motion):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(data.astype(np.float32), motion @ grid.affine), path)


@pytest.fixture(scope="module")
def run(phantom, trained, tmp_path_factory):
    """Each series is coarse and displaced. In the tumor core, blood volume is 3 times normal and diffusivity twice."""
    root, rng = tmp_path_factory.mktemp("maps"), np.random.default_rng(0)
    bids, maps = root / "bids", root / "maps"
    write_file(bids / "dataset_description.json", '{"Name": "Simulated", "BIDSVersion": "1.10.1"}')
    for name in ("t1c", "flair"):
        write_file(bids / STEM.format("anat", f"{ENDINGS[name]}.nii.gz"), encode_image(phantom.images[name]))
    for ending, mask in (("desc-brain_mask", phantom.brain), ("desc-tumor_dseg", phantom.labels)):
        write_file(maps / STEM.format("anat", f"{ending}.nii.gz"), encode_image(mask))
    grid, motion = phantom.brain.grid.respaced(5), random_motion(phantom.brain.grid.center_mm, rng, 12, 5)
    t2 = resample(phantom.images["t2"], grid).data * resample_labels(phantom.brain, grid).data
    # Wider than the enhancing rim by a coarse voxel, but much less than the displacement.
    core = (
        np.linalg.norm(apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1)) - (30, 10, 15), axis=-1)
        < 24
    )

    curves = np.where(core[..., None], tissue(6, 4), tissue(2, 4))
    curves[(rng.random(grid.shape) < 0.02) & (np.indices(grid.shape)[2] < grid.shape[2] / 3)] = artery()
    write_series(bids / STEM.format("perf", "dsc.nii"), t2[..., None] * np.exp(-TE * curves), grid, motion)
    write_file(bids / STEM.format("perf", "dsc.json"), json.dumps({"RepetitionTime": TR, "EchoTime": TE}))

    bvalues, directions = np.repeat([0, 1000, 2000], [1, 16, 16]), rng.normal(size=(3, 33))
    decay = bvalues * 0.6e-3 * (1 + core[..., None])
    write_series(bids / STEM.format("dwi", "dwi.nii"), t2[..., None] * np.exp(decay**2 * 0.8 / 6 - decay), grid, motion)
    np.savetxt(bids / STEM.format("dwi", "dwi.bval"), bvalues[None])
    np.savetxt(bids / STEM.format("dwi", "dwi.bvec"), directions / np.linalg.norm(directions, axis=0))
    write_series(bids / STEM.format("dwi", "ADC.nii"), rng.random(grid.shape), grid, motion)
    write_series(maps / STEM.format("pet", "S0map.nii"), t2, grid, motion)
    write_series(maps / STEM.format("pet", "suv.nii"), 1 + 3 * core, grid, motion)

    options = [bids, root / "out", "participant", "--nprocs", 1, "-d", maps, "--parameter-maps", maps]
    gliometry(*options, "--models", trained / "model")
    return options


def test_every_kind_of_map_is_aligned_and_divided_by_white_matter(run, tmp_path):
    assert main(["hotspots", "features", str(run[1]), str(tmp_path / "all.tsv")]) == 0
    rows = read_tsv(tmp_path / "all.tsv")
    assert len(rows) == (2 + 1 + 7 + 8 + 2) * 4 * 6
    means = {row["map"]: row for row in rows if (row["region"], row["statistic"]) == ("hotspot", "mean")}
    for name, expected in {"cbv": 3, "cbf": 3, "mtt": 1, "md": 2, "mk": 1, "suv": 4}.items():
        assert float(means[name]["value"]) == pytest.approx(expected, rel=0.07), name
    assert float(means["cbvraw"]["white_matter_mean"]) == pytest.approx(2, rel=0.05)
    assert (means["adc"]["value"], "could not be aligned" in means["adc"]["reason"]) == ("n/a", True)

    t1c = nib.load(run[0] / STEM.format("anat", "ce-gad_T1w.nii.gz")).get_fdata()
    hotspot, white = (
        nib.load(run[1] / STEM.format("anat", f"label-{label}_desc-hotspots_mask.nii.gz")).get_fdata() > 0
        for label in ("hotspot", "nawm")
    )
    assert float(means["t1c"]["value"]) == pytest.approx(t1c[hotspot].mean() / t1c[white].mean(), rel=1e-5)
    (call,) = read_tsv(run[1] / STEM.format("anat", "label-call_desc-hotspots_measures.tsv"))
    assert f"Call: {call['call']} (score {float(call['score']):+.2f})" in (run[1] / "sub-01.html").read_text()


def test_finished_work_is_skipped_and_stale_work_is_never_used(run, trained, tmp_path):
    out = shutil.copytree(run[1], tmp_path / "out")
    assert "hotspots: done" not in gliometry(run[0], out, *run[2:], "--models", trained / "model")
    path = out / STEM.format("anat", "desc-tumor_dseg.nii.gz")
    edited = read_image(path)
    write_file(path, encode_image(edited.with_data(np.where(edited.data == 3, 2, edited.data).astype(np.uint8))))
    assert main(["hotspots", "features", str(out), str(tmp_path / "all.tsv")]) == 65
    assert "removed" in gliometry(run[0], out, "participant", "--nprocs", 1)
    assert not list(out.rglob("*desc-hotspots*"))
