"""Recurrence maps: the pieces against plain answers, then end to end on real anatomy with simulated surgery."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry, read_tsv
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.special import expit
from sklearn import metrics

pytest.importorskip("numba")
pytest.importorskip("highdicom")

import pydicom

from benchmarks.recurrence_planted import label_dice, operated, write_cohort, write_session
from bidsapp.cli.main import main
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, read_json, write_file, write_json
from bidsapp.imaging.image import Image, points_mm
from bidsapp.imaging.nifti import encode_image, read_image
from bidsapp.imaging.workers import Workers
from bidsapp.studies.models import write_study_model
from bidsapp.studies.recurrence.cohort import assign_folds, balanced_sample
from bidsapp.studies.recurrence.learners import LEARNERS
from bidsapp.studies.recurrence.model import fit_model, read_exam, read_model
from bidsapp.studies.recurrence.pairs import find_pairs
from bidsapp.studies.recurrence.prior import auc_gains, fit_prior, matched_sample, supported_weight
from bidsapp.studies.recurrence.region import Unsuitable, peritumoral_region, prepare_scans
from bidsapp.studies.recurrence.risk import corrected_risk, otsu_threshold
from bidsapp.studies.recurrence.scores import DIRECTIONS, METRICS, PREDICTORS, score_patient, sector_of, summarize
from bidsapp.studies.trees import export_tree, mean_of_trees

SUBJECTS = ["sub-01", "sub-02", "sub-05"]
TRAIN = ["--max-voxels", "300", "--max-features", "12", "--nprocs", "1"]


def test_the_distance_correction_has_the_published_weights():
    distances = np.array([0.0, 14, 15, 16, 30])
    np.testing.assert_allclose(
        corrected_risk(np.ones(5), distances, 15).probability, [1, 0.88, 0.5, 0.12, 0], atol=1e-3
    )
    assert (corrected_risk(np.ones(5), distances, 0).probability == 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_otsu_against_trying_every_split(seed):
    values = np.random.default_rng(seed).beta(0.6, 1.5, 200).round(2)

    def within(cut):
        return sum(len(part) * part.var() for part in (values[values <= cut], values[values > cut]))

    np.testing.assert_array_equal(values > otsu_threshold(values), values > min(np.unique(values)[:-1], key=within))


def test_equal_scores_mark_nothing():
    assert not corrected_risk(np.full(9, 0.7), np.zeros(9), 15).label.any()


@pytest.fixture
def thick_slices():
    """A cavity in a shell of FLAIR abnormality, on a flipped grid of 0.8 x 0.8 x 4 mm."""
    affine = from_matvec(np.diag([-0.8, 0.8, 4]), [32, -32, -32])
    radius = np.linalg.norm(apply_affine(affine, np.moveaxis(np.indices((81, 81, 17)), 0, -1)), axis=-1)
    return Image(np.select([radius < 7, radius < 27], [4, 2]).astype(np.uint8), affine)


def test_distances_and_sectors_are_in_the_worlds_millimeters(thick_slices):
    region = peritumoral_region(thick_slices, operated=True)
    points, cavity = points_mm(region.mask)[::50], points_mm(thick_slices.with_data(thick_slices.data == 4))
    nearest = np.linalg.norm(points[:, None] - cavity, axis=-1).min(axis=1)
    np.testing.assert_allclose(region.distance_mm[::50], nearest, rtol=1e-5)
    np.testing.assert_allclose(region.offsets_mm[::50], points, atol=1e-6)
    assert DIRECTIONS[sector_of(np.array([[9, 1, 0], [-5, 5, 1], [4, -4, -4]]))].tolist() == [
        [1, 0, 0],
        [-1, 1, 0],
        [1, -1, -1],
    ]
    with pytest.raises(Unsuitable, match="no core"):
        peritumoral_region(thick_slices, operated=False)


def test_each_voxel_takes_its_features_from_its_own_place(thick_slices):
    region, brain = peritumoral_region(thick_slices, operated=True), thick_slices.with_data(thick_slices.data >= 0)
    ramp = thick_slices.with_data((100 - 0.8 * np.indices(thick_slices.data.shape)[0]).astype(np.float32))
    scans = prepare_scans({"t2": ramp}, brain, region)
    assert np.corrcoef(scans.standardized["t2"][scans.mask][scans.nearest], region.offsets_mm[:, 0])[0, 1] > 0.999
    with pytest.raises(Unsuitable, match="covers only"):
        prepare_scans({"t2": ramp.crop(np.s_[0:81, 0:81, 0:9])}, brain, region)


def test_scores_against_scikit_learn(thick_slices):
    region = peritumoral_region(thick_slices, operated=True)
    regrew = (sector_of(region.offsets_mm) < 4) & (region.distance_mm < 10)
    probability = 0.3 * regrew + 0.7 * np.random.default_rng(0).random(len(regrew))
    rows = {(row["level"], row["predictor"]): row for row in score_patient(region, regrew, probability, 15)}
    risk = corrected_risk(probability, region.distance_mm, 15)
    for name, score, label in (
        ("model", risk.probability, risk.label),
        ("distance", -region.distance_mm, region.distance_mm <= 15),
    ):
        expected = {
            key: getattr(metrics, f"{key}_score")(regrew, label) for key in ("accuracy", "precision", "recall", "f1")
        }
        expected |= {"auc": metrics.roc_auc_score(regrew, score), "kappa": metrics.cohen_kappa_score(regrew, label)}
        assert {key: rows["voxel", name][key] for key in expected} == pytest.approx(expected, rel=1e-4)
    perfect = next(row for row in score_patient(region, regrew, 1.0 * regrew, 15) if row["level"] == "sector")
    assert [perfect[key] for key in ("n", "recurrent", "auc", "kappa")] == [26, 4, 1, 1]


def test_limits_stay_within_what_a_metric_can_be():
    rows = [
        {"level": "voxel", "predictor": name} | dict.fromkeys(METRICS, value)
        for name in PREDICTORS
        for value in ((0.0, 0.99) if name == "distance" else (0.99, 0.1))
    ]
    limits = {(row["metric"], row["predictor"]): (row["low"], row["high"]) for row in summarize(rows) if row["mean"]}
    assert limits["f1", "model"] == (0, 1) and limits["kappa", "model"] == (-1, 1)
    assert limits["auc", "model minus distance"] == (-1, 1)


def simulated_voxels(rng, telling):
    """Regrowth that falls with distance, and a classifier's answer that is noise but for `telling`."""
    distance_mm = rng.uniform(1, 30, 3000)
    regrew = rng.random(3000) < np.exp(-distance_mm / 6)
    return expit(telling * (regrew - 0.5) + 2 * rng.normal(size=3000)), distance_mm, regrew


@pytest.mark.parametrize(("telling", "least_gain", "most_gain"), [(0, -0.002, 0.002), (4, 0.05, 1)])
def test_the_classifier_counts_as_far_as_other_patients_bear_it_out(telling, least_gain, most_gain):
    rng = np.random.default_rng(0)
    *others, (probability, distance_mm, regrew) = (simulated_voxels(rng, telling) for _ in range(5))
    prior = fit_prior(*others[0][1:])
    prior = replace(prior, classifier_weight=supported_weight([auc_gains(prior, *patient) for patient in others]))
    ours = corrected_risk(probability, distance_mm, 0, prior).probability
    assert least_gain < metrics.roc_auc_score(regrew, ours) - metrics.roc_auc_score(regrew, -distance_mm) < most_gain


def test_matched_voxels_say_nothing_of_distance():
    _, distance_mm, regrew = simulated_voxels(np.random.default_rng(0), 0)
    rows = matched_sample(regrew, distance_mm, 200)
    assert len(set(rows)) == 400
    assert sorted(distance_mm[rows][regrew[rows]].round()) == sorted(distance_mm[rows][~regrew[rows]].round())
    assert not matched_sample(distance_mm < 5.5, distance_mm, 200).size


def test_a_manifest_without_a_prior_is_the_papers_form(tmp_path):
    write_study_model(
        tmp_path, "recurrence", "forest", b"[]", features=[], distance_mm=15, summary="", training_scans=[]
    )
    manifest = read_model(tmp_path)[1]
    assert manifest.distance_prior is None
    assert manifest.title.endswith(fingerprint(read_json(tmp_path / "manifest.json"))[:8])


def test_samples_are_balanced_and_sites_are_never_split():
    regrew = np.arange(1000) < 70
    assert [np.bincount(regrew[balanced_sample(regrew, cap)]).tolist() for cap in (500, 30)] == [[70, 70], [30, 30]]
    sites = {f"sub-{number}": "abc"[number % 3] for number in range(10)}
    folds = assign_folds(sites, 5, "site")
    assert len({(sites[subject], fold) for subject, fold in folds.items()}) == len(set(folds.values())) == 3
    with pytest.raises(InputError, match="2 or more"):
        assign_folds({"sub-1": "a", "sub-2": "a"}, 5, "site")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 12)).astype(np.float32)
    labels = (values[:, 7] > values[:, 2]).astype(int)
    values[rng.random(values.shape) < 0.02] = np.nan
    return values, labels


@pytest.mark.parametrize("classifier", LEARNERS)
def test_each_classifier_keeps_the_telling_features_and_predicts_from_its_bytes(table, classifier):
    values, labels = table
    model, _ = fit_model(classifier, values[:700], labels[:700], list("abcdefghijkl"), 2, 1)
    assert set(model.features) == {"c", "h"}
    held = values[700:, [ord(name) - ord("a") for name in model.features]]
    assert metrics.roc_auc_score(labels[700:], LEARNERS[classifier].predict(model.content, held)) > 0.97


def test_exported_trees_predict_as_scikit_learn_does(table):
    from sklearn.ensemble import RandomForestClassifier

    values, labels = table
    forest = RandomForestClassifier(10, random_state=0).fit(values[:500], labels[:500])
    trees = json.loads(json.dumps([export_tree(tree) for tree in forest.estimators_], allow_nan=False))
    np.testing.assert_allclose(mean_of_trees(trees, values), forest.predict_proba(values)[:, 1])


def anat(root, subject, ending, session="postop"):
    return root / f"{subject}/ses-{session}/anat/{subject}_ses-{session}_{ending}"


@pytest.fixture(scope="module")
def study(data, tmp_path_factory):
    """Three patients whose FLAIR has the planted texture, their participant run, and a model."""
    bids, out, model = (tmp_path_factory.mktemp(name) for name in ("simulated", "out", "model"))
    truth = write_cohort(data, bids, SUBJECTS, True, ["t1c", "flair"])
    gliometry(bids, out, "participant", "-d", bids / "derivatives/masks")
    gliometry("recurrence", "train", bids, out, model, "--sequences", "flair", *TRAIN[:4])
    return bids, out, model, truth


def voxel_auc(folder):
    rows = read_tsv(folder / "summary.tsv")
    return {row["predictor"]: float(row["mean"]) for row in rows if (row["level"], row["metric"]) == ("voxel", "auc")}


def test_labels_follow_the_bent_and_moved_follow_up(study):
    _, out, _, truth = study
    assert min(label_dice(out, *item) for item in truth.items()) > 0.85
    # A warp that widens the cavity loses its rim, where regrowth matters most, and so flatters the model.
    tumor, found = (
        read_image(anat(out, "sub-01", f"desc-{end}.nii.gz")).data for end in ("tumor_dseg", "regrowth_mask")
    )
    assert found[truth["sub-01"] & ndimage.binary_dilation(tumor == 4)].mean() > 0.55


def test_the_model_beats_distance_only_where_it_can_see_the_planted_texture(study, tmp_path):
    bids, out, model, _ = study
    assert voxel_auc(model)["model minus distance"] > 0.1
    assert sorted(path.suffix for path in model.glob("*.*") if path.suffix not in (".tsv", ".json")) == [".cbm"]
    assert f"The map: AUC {voxel_auc(model)['model']:.2f}" in (model / "figures/roc_voxel.svg").read_text()
    assert read_tsv(model / "importance.tsv")[0]["feature"] in (model / "figures/importance.svg").read_text()
    options = ["--sequences", "t1c", "--classifier", "lightgbm", "--split-by", "site", *TRAIN]
    assert main(["recurrence", "train", *map(str, (bids, out, tmp_path)), *options]) == 0
    assert voxel_auc(tmp_path)["model minus distance"] == pytest.approx(0, abs=0.01)
    assert len({row["fold"] for row in read_tsv(tmp_path / "evaluation.tsv") if row["participant_id"] != "sub-02"}) == 1


def test_a_model_is_not_scored_on_its_own_patients(study, tmp_path):
    assert main(["recurrence", "evaluate", *map(str, (*study[:3], tmp_path))]) == 65
    assert {row["reason"] for row in read_tsv(tmp_path / "excluded.tsv")} == {"the model was trained on this patient"}
    # Made to forget them, it is scored, and does better than on patients that were held out.
    model = shutil.copytree(study[2], tmp_path / "model")
    write_json(model / "manifest.json", read_json(model / "manifest.json") | {"training_scans": []})
    assert main(["recurrence", "evaluate", *map(str, (*study[:2], model, tmp_path))]) == 0
    assert voxel_auc(tmp_path)["distance"] == voxel_auc(model)["distance"]
    assert voxel_auc(tmp_path)["model"] > voxel_auc(model)["model"]


def test_an_adc_is_aligned_and_a_changed_scan_is_refused(study, tmp_path):
    bids = shutil.copytree(study[0], tmp_path / "bids")
    exam = find_pairs(bids, study[1], ["01"])[0][0].postop
    flair, features = (
        read_image(exam.source("flair")),
        ["flair_original_firstorder_Mean", "adc_original_firstorder_Mean"],
    )
    with closing(Workers(1)) as workers:
        with pytest.raises(Unsuitable, match="needs adc"):
            read_exam(exam, features, workers, operated=True)
        adc = flair.moved(from_matvec(np.eye(3), [6, -5, 3]))
        write_file(bids / "sub-01/ses-postop/dwi/sub-01_ses-postop_ADC.nii.gz", encode_image(adc))
        _, scans = read_exam(exam, features, workers, operated=True)
        assert np.corrcoef([scan[scans.mask] for scan in scans.standardized.values()])[0, 1] > 0.9
        shutil.copy(exam.source("flair"), exam.source("t1c"))
        with pytest.raises(InputError, match="not the scan that was segmented"):
            read_exam(exam, features, workers, operated=True)


def test_the_recurrence_session_is_the_named_one_or_the_readers_and_never_a_guess(study, tmp_path):
    bids, out = shutil.copytree(study[0], tmp_path / "bids"), study[1]
    for subject in SUBJECTS:
        write_file(path := bids / f"{subject}/{subject}_sessions.tsv", path.read_text().replace("PD", "SD"))
    named = "participant_id\tsurgery_day\trecurrence_session\nsub-01\t0\tlater\nsub-02\t0\tpostop\nsub-05\t0\tn/a\n"
    write_file(bids / "participants.tsv", named)
    (pair,), excluded = find_pairs(bids, out, [])
    assert (pair.subject, pair.recurrence.files.session_id) == ("sub-01", "ses-later")
    assert "line 3: recurrence_session is 'postop'" in excluded["sub-02"]
    assert "no later session has reader_rano PD" in excluded["sub-05"]
    write_file(bids / "sub-05/sub-05_sessions.tsv", "session_id\tday\nses-postop\t2\nses-later\t240\n")
    assert [pair.chosen_by for pair in find_pairs(bids, out, ["05"])[0]] == ["rano_2d_final"]


@pytest.fixture(scope="module")
def unseen(data, study, tmp_path_factory):
    """A new patient, before and after surgery, whose "follow-up" is another person's brain."""
    bids, out = (tmp_path_factory.mktemp(name) for name in ("simulated", "out"))
    truth = write_cohort(data, bids, ["sub-06"], True, ["t1c", "flair"])["sub-06"]
    images, brain, labels, _ = operated(data, "sub-06", True, ["t1c", "flair"])
    write_session(bids, "sub-06", "preop", images, brain, labels.with_data(labels.data.clip(max=3)))
    write_file(path := bids / "sub-06/sub-06_sessions.tsv", path.read_text() + "ses-preop\t-2\tn/a\n")
    for root, ending in (
        ("", "ce-gad_T1w"),
        ("derivatives/masks", "desc-brain_mask"),
        ("derivatives/masks", "desc-tumor_dseg"),
    ):
        shutil.copy(
            anat(study[0] / root, "sub-01", f"{ending}.nii.gz", "later"),
            anat(bids / root, "sub-06", f"{ending}.nii.gz", "later"),
        )
    gliometry(bids, out, "participant", "-d", bids / "derivatives/masks", "--models", study[2])
    return bids, out, truth


def test_the_participant_level_maps_a_new_patient(unseen):
    _, out, truth = unseen
    probability, label = (
        nib.load(anat(out, "sub-06", f"desc-recurrence_{end}.nii.gz")).get_fdata() for end in ("probseg", "mask")
    )
    tumor = nib.load(anat(out, "sub-06", "desc-tumor_dseg.nii.gz")).get_fdata()
    (row,) = read_tsv(anat(out, "sub-06", "desc-recurrence_measures.tsv"))
    distance = ndimage.distance_transform_edt(tumor != 4)
    ours, plain = (metrics.roc_auc_score(truth[tumor == 2], score[tumor == 2]) for score in (probability, -distance))
    assert ours > plain + 0.02
    np.testing.assert_array_equal(label, probability > float(row["threshold"]))
    assert float(row["predicted_ml"]) == pytest.approx(label.sum() / 1000)
    assert not probability[tumor != 2].any()
    assert probability[distance > 18].max() < 0.003
    assert read_tsv(anat(out, "sub-06", "desc-recurrence_measures.tsv", "preop"))[0]["around"] == "tumor core"
    assert (out / "sub-06.html").read_text().count("<h3>Recurrence risk</h3>") == 2  # not at follow-up


def test_a_failed_registration_is_rejected_by_name(study, unseen, tmp_path):
    assert main(["recurrence", "evaluate", *map(str, (*unseen[:2], study[2], tmp_path))]) == 65
    (row,) = read_tsv(tmp_path / "excluded.tsv")
    assert (row["participant_id"], row["reason"][:42]) == ("sub-06", "ses-later was not registered to ses-postop")


def write_series(folder, image):
    """Sagittal slices, in shuffled files, so that no axis matches the NIfTI file's by luck."""
    folder.mkdir()
    lps = np.diag([-1, -1, 1, 1]) @ image.affine
    ids = {f"{name}UID": pydicom.uid.generate_uid() for name in ("StudyInstance", "SeriesInstance", "FrameOfReference")}
    for number, index in enumerate(np.random.default_rng(0).permutation(len(image.data))):
        one = pydicom.Dataset()
        one.update(ids | dict.fromkeys(["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"], ""))
        one.update({"PatientID": "simulated", "PatientName": "Simulated^", "StudyDate": "19000101", "StudyTime": ""})
        one.update({"Modality": "MR", "SOPClassUID": pydicom.uid.MRImageStorage, "SliceThickness": 1})
        one.update({"PixelSpacing": [1, 1], "ImagePositionPatient": apply_affine(lps, [index, 0, 0]).tolist()})
        one.update({"ImageOrientationPatient": [*lps[:3, 1], *lps[:3, 2]], "ImageType": ["ORIGINAL", "PRIMARY"]})
        one.set_pixel_data(np.ascontiguousarray(image.data[index].T, np.uint16), "MONOCHROME2", 16)
        one.save_as(folder / f"{number}.dcm", enforce_file_format=True)


def test_dicom_lies_where_the_map_does_and_another_series_is_refused(unseen, tmp_path):
    bids, out, _ = unseen
    t1c = read_image(anat(bids, "sub-06", "ce-gad_T1w.nii.gz"))
    write_series(tmp_path / "same", t1c)
    write_series(tmp_path / "shifted", t1c.with_data(np.roll(t1c.data, 2, 0)))
    for series, code in (("shifted", 65), ("same", 0)):
        folders = map(str, (bids, out, tmp_path / series, tmp_path / "seg"))
        assert (
            main(["recurrence", "export", *folders, "--participant-label", "06", "--session-label", "postop"]) == code
        )
    for end, scale in (("mask", 1), ("probseg", 255)):
        # Read back with pydicom alone, frame by frame, by the standard's own geometry.
        seg = pydicom.dcmread(tmp_path / f"seg/sub-06_ses-postop_desc-recurrence_{end}.dcm")
        across, down = np.reshape(
            seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)
        )
        corners = np.array(
            [one.PlanePositionSequence[0].ImagePositionPatient for one in seg.PerFrameFunctionalGroupsSequence]
        )
        frame, row, column = np.nonzero(seg.pixel_array)
        ras = (corners[frame] + np.outer(row, down) + np.outer(column, across)) * [-1, -1, 1]
        rebuilt = np.zeros(t1c.data.shape)
        rebuilt[tuple(apply_affine(np.linalg.inv(t1c.affine), ras).round().astype(int).T)] = seg.pixel_array[
            frame, row, column
        ]
        saved = read_image(anat(out, "sub-06", f"desc-recurrence_{end}.nii.gz")).data
        assert saved.max() > 0.5
        assert np.abs(rebuilt / scale - saved).max() <= 1 / 255
        assert seg.FrameOfReferenceUID == pydicom.dcmread(tmp_path / "same/0.dcm").FrameOfReferenceUID
