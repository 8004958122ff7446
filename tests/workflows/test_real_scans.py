"""The bundled models and registration on real scans."""

import json

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry, read_tsv

from bidsapp.dataset.raw import ENDINGS, write_description, write_exam
from bidsapp.demo.phantom import random_motion, rescanned
from bidsapp.imaging.image import Image, canonical, points_mm
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.transforms import displacement_mm
from bidsapp.labels import REGIONS
from bidsapp.measure.overlap import dice


def burden(out, subject):
    return read_tsv(out / subject / f"{subject}_desc-burden_measures.tsv")


def record(out, subject):
    return json.loads(next((out / subject).rglob("*exam_record.json")).read_text())


def test_tumor_dice(data, preop_run):
    scores = []
    for path in sorted((data / "bids/preop/derivatives/reference").glob("sub-*/*/anat/*.nii.gz")):
        truth, found = (nib.load(each).get_fdata() for each in (path, next(preop_run.rglob(path.name))))
        scores.append([dice(np.isin(truth, labels), np.isin(found, labels)) for labels in REGIONS.values()])
        assert 4 not in found
    assert len(scores) == 6
    assert (np.mean(scores, axis=0) >= np.array([0.927, 0.899, 0.736]) - 0.01).all()


def test_aligned_input_stays_aligned(preop_run):
    motions = [record(preop_run, f"sub-0{number}")["quality"]["motion_mm"] for number in range(1, 7)]
    assert max(motions) < 1
    assert motions.count(0) >= 5


def test_the_brain_in_thick_slices_without_contrast(data, tmp_path):
    gliometry(data / "bids/control", tmp_path, "participant")
    references = list((data / "bids/control/derivatives").rglob("*.nii.gz"))
    assert len(references) == 2
    for path in references:
        found = read_image(next(tmp_path.rglob(path.name)))
        assert dice(resample_labels(read_image(path), found.grid).data > 0, found.data > 0) >= 0.95
    assert {(row["enhancing_ml"], row["reason"]) for row in burden(tmp_path, "sub-01")} == {
        ("n/a", "no post-contrast T1")
    }


def test_the_brain_mask_keeps_the_tumor(data, tmp_path):
    gliometry(data / "bids/head", tmp_path, "participant")
    gliometry(data / "bids/head", tmp_path, "group")
    tumor = read_image(next((data / "bids/head/derivatives").rglob("*.nii.gz")))
    brain = resample_labels(read_image(tmp_path / "sub-022/anat/sub-022_desc-brain_mask.nii.gz"), tumor.grid)
    assert brain.data[tumor.data > 0].mean() >= 0.98
    (row,) = read_tsv(tmp_path / "group/burden.tsv")
    assert (row["status"], row["flair_ml"], row["whole_ml"]) == ("ok", "n/a", "n/a")


@pytest.fixture(scope="module")
def variants(data, tmp_path_factory):
    """One real exam, stored and spoiled in several ways."""
    root, rng = tmp_path_factory.mktemp("variants"), np.random.default_rng(0)
    folder = data / "bids/preop/sub-05/ses-preop/anat"
    images = {name: read_image(folder / f"sub-05_ses-preop_{ending}.nii.gz") for name, ending in ENDINGS.items()}
    t1c = images["t1c"]
    tilt = random_motion(t1c.grid.center_mm, rng, 30, 20)
    motions = {name: random_motion(t1c.grid.center_mm, rng, 10, 8) for name in ("t1", "t2", "flair")}
    thick = t1c.grid.respaced((1, 1, 5))

    def restored(image):
        turned = canonical(image)
        return Image(turned.data.transpose(2, 0, 1) / 7, tilt @ turned.affine[:, [2, 0, 1, 3]])

    exams = {
        "restored": {name: restored(image) for name, image in images.items()},
        "moved": images
        | {name: resample(resample(images[name].moved(motions[name]), t1c.grid), thick) for name in motions},
        "swapped": images | {"t1": t1c, "t1c": images["t1"]},
        "plain": {"t1c": images["t1"]},
        "identical": {
            "t1c": t1c,
            "t2": images["t2"],
            "flair": images["t2"].with_data(rescanned(images["t2"], rng, 0.01).data * (t1c.data > 0)),
        },
        "cut": {"t1c": t1c.crop((slice(0, 240), slice(0, 240), slice(0, 95)))},
        "small": {"t1c": t1c.moved(np.diag([0.85, 0.85, 0.85, 1]))},
        "unaligned": {
            "t1c": t1c,
            "t2": t1c.with_data(
                np.ascontiguousarray(images["t2"].data[:, :, ::-1].transpose(1, 0, 2))
                * rng.random(t1c.data.shape, np.float32) ** 8
            ),
        },
    }
    write_description(root / "bids", "variants")
    for name, exam in exams.items():
        write_exam(root / "bids", f"sub-{name}", "ses-preop", exam)
    gliometry(root / "bids", root / "out", "participant")
    return root / "out", tilt, motions, points_mm(t1c)[::100]


def test_orientation_tilt_and_scale_change_nothing(variants, preop_run):
    out, tilt, *_ = variants
    for name in ("brain_ml", "enhancing_ml", "whole_ml", "spd_mm2"):
        assert float(burden(out, "sub-restored")[0][name]) == pytest.approx(
            float(burden(preop_run, "sub-05")[0][name]), rel=0.02
        )
    first, second = (
        read_image(next(folder.rglob("*tumor_dseg.nii.gz"))) for folder in (preop_run / "sub-05", out / "sub-restored")
    )
    assert points_mm(second).mean(axis=0) == pytest.approx(points_mm(first.moved(tilt)).mean(axis=0), abs=0.5)


def test_registration_recovers_motion_in_thick_slices(variants):
    out, _, motions, brain_mm = variants
    for name, motion in motions.items():
        assert displacement_mm(np.array(record(out, "sub-moved")["to_reference"][name]) @ motion, brain_mm).mean() < 1


def test_planted_failures_rank_above_clean_sessions(variants, preop_run):
    clean = [float(read_tsv(path)[0]["doubt"]) for path in preop_run.glob("sub-*/*qc*.tsv")]
    expected = {
        "swapped": "no more than the T1",
        "plain": "no enhancing vessels",
        "identical": "nearly the same",
        "cut": "cuts through",
        "small": "is small",
        "unaligned": "out of line",
    }
    for name, words in expected.items():
        (row,) = read_tsv(variants[0] / f"sub-{name}/sub-{name}_desc-qc_measures.tsv")
        assert words in row["warnings"]
        assert float(row["doubt"]) > max(clean)
