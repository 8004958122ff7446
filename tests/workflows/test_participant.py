"""The participant and group levels from the command line, on small simulated data sets."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry, read_tsv, run, snapshot, write_text_table
from small_cohort import LEFT, RIGHT, add_exam, add_series, arguments, phantom

from bidsapp.demo.phantom import Tumor
from bidsapp.files import write_file
from bidsapp.imaging.nifti import encode_image, read_image

MASK = "sub-01/ses-2/anat/sub-01_ses-2_desc-tumor_dseg.nii.gz"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One patient: a lesion shrinks and grows back, and a second one appears. The head moves between scans."""
    root = tmp_path_factory.mktemp("série with spaces")
    lesion = [Tumor(LEFT, radius, radius + 8) for radius in (15, 9, 15)]
    add_series(root, "sub-01", (0, lesion[0]), (90, lesion[1]), (180, lesion[2]), (270, lesion[2], Tumor(RIGHT, 18)))
    gliometry(*arguments(root))
    return root


@pytest.fixture
def root(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "copy"))


def table(root, name):
    return read_tsv(root / f"out/sub-01/sub-01_desc-{name}_measures.tsv")


def values(rows, name):
    return [row[name] for row in rows]


def erase_enhancement(path):
    mask = nib.load(path)
    data = np.asarray(mask.dataobj)
    nib.Nifti1Image(np.where(data == 3, 2, data).astype(np.int16), mask.affine, mask.header).to_filename(path)


def test_lesions_and_calls_over_time(finished):
    assert values(table(finished, "response"), "rano_2d") == ["baseline", "PR", "PD", "PD"]
    assert values(table(finished, "response"), "btrads") == ["n/a", "1", "4", "4"]
    last = [(row["lesion_id"], row["change"]) for row in table(finished, "lesions") if row["session_id"] == "ses-4"]
    assert last == [("2", "new"), ("1", "same")]
    targets = values(table(finished, "response"), "target_spd_mm2")
    assert targets[0] == targets[3]


def test_volumes_can_be_recomputed_from_the_saved_mask(finished):
    mask, scan = nib.load(finished / "out" / MASK), nib.load(next(finished.glob("bids/sub-01/ses-2/anat/*T1w*")))
    assert mask.shape == scan.shape
    assert np.array_equal(mask.affine, scan.affine)
    assert np.array_equal(mask.get_fdata(), nib.load(finished / "masks" / MASK).get_fdata())
    expected = (mask.get_fdata() == 3).sum() * np.prod(mask.header.get_zooms()) / 1000
    assert float(table(finished, "burden")[1]["enhancing_ml"]) == pytest.approx(expected, abs=1e-3)


def test_the_outputs_are_valid_bids_derivatives(root):
    assert run(*arguments(root, "group")) == 0
    validator = Path(sys.executable).with_name("bids-validator-deno")
    environment = os.environ | {"PATH": f"{validator.parent}:{os.environ['PATH']}", "DENO_NO_UPDATE_CHECK": "1"}
    report = json.loads(
        subprocess.run([validator, root / "out", "--json"], capture_output=True, env=environment).stdout
    )
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert {"T1w", "mask", "dseg"} <= {path.name.split("_")[-1][:-7] for path in root.glob("out/sub-*/*/anat/*.gz")}
    assert report["summary"]["totalFiles"] >= 24
    for path in [*root.glob("out/sub-*/*.tsv"), *root.glob("out/group/*.tsv")]:
        assert (
            set(path.read_text().split("\n")[0].split("\t")) <= json.loads(path.with_suffix(".json").read_text()).keys()
        )


def test_a_rerun_skips_what_is_finished(root, capsys):
    before = snapshot(root / "out")
    assert run(*arguments(root)) == 0
    assert capsys.readouterr().err.count("up to date") == 4
    assert snapshot(root / "out") == before


def test_a_changed_input_is_done_again_and_other_sessions_keep_their_rows(root, capsys):
    add_exam(root, "sub-01", "ses-2", Tumor(LEFT, 15, 23))
    assert run(*arguments(root), "--session_label", "2", "3") == 0
    log = capsys.readouterr().err
    assert "ses-2: done" in log
    assert "ses-3: up to date" in log
    assert values(table(root, "response"), "rano_volume") == ["baseline", "SD", "SD", "PD"]


def test_an_edited_mask_is_measured_and_never_overwritten(root, capsys):
    erase_enhancement(root / "out" / MASK)
    edited = (root / "out" / MASK).read_bytes()
    assert run(*arguments(root, "group")) == 0
    assert values(read_tsv(root / "out/group/response.tsv"), "rano_volume")[1] == "CR"

    assert run(*arguments(root)) == 0  # it corrects the mask that is still supplied
    supplied = read_image(root / "masks" / MASK)
    write_file(root / "masks" / MASK, encode_image(supplied.with_data(np.roll(supplied.data, 1, 0))))
    assert run(*arguments(root), "--session-label", "2") == 1
    assert "was edited, and differs from the newly supplied" in capsys.readouterr().err
    (root / "masks" / MASK).unlink()
    assert run(*arguments(root)) == 0
    assert (root / "out" / MASK).read_bytes() == edited
    assert [table(root, "burden")[1][name] for name in ("enhancing_ml", "mask_origin")] == ["0", "edited"]

    scan = next(root.glob("bids/sub-01/ses-2/anat/*T1w*"))
    image = nib.load(scan)
    nib.Nifti1Image(image.get_fdata() * 2, image.affine).to_filename(scan)
    assert run(*arguments(root)) == 0
    assert (root / "out" / MASK).read_bytes() == edited
    assert "has changed since" in table(root, "qc")[1]["warnings"]


def test_an_edit_that_the_group_level_saw_can_be_undone(root):
    before, original = table(root, "burden"), (root / "out" / MASK).read_bytes()
    erase_enhancement(root / "out" / MASK)
    assert run(*arguments(root, "group")) == 0
    (root / "out" / MASK).write_bytes(original)
    assert run(*arguments(root)) == 0
    assert table(root, "burden") == before


def test_a_blank_sequence_is_left_out_and_a_session_without_anatomy_is_no_failure(tmp_path):
    flair = add_exam(tmp_path, "sub-01", "ses-1", sequences=["t1c", "flair"]).images["flair"]
    write_file(next(tmp_path.glob("bids/sub-01/*/anat/*FLAIR*")), encode_image(flair.with_data(flair.data * 0)))
    (tmp_path / "bids/sub-01/ses-2/dwi").mkdir(parents=True)
    assert run(*arguments(tmp_path)) == 0
    assert values(table(tmp_path, "burden"), "sequences") == ["t1c"]
    assert "could not be aligned" in table(tmp_path, "qc")[0]["notes"]


def test_what_a_model_cannot_know_without_flair_and_t1(tmp_path):
    add_exam(tmp_path, "sub-01", "ses-postop")
    assert run(tmp_path / "bids", tmp_path / "out", "participant") == 0
    (burden,), (response,) = table(tmp_path, "burden"), table(tmp_path, "response")
    assert float(burden["enhancing_ml"]) > 3
    assert [burden["flair_ml"], burden["nonenhancing_ml"], burden["whole_ml"], response["residual_ml"]] == ["n/a"] * 4
    assert "pre-contrast T1" in response["resection_reason"]
    for text in (response["resection_reason"], (tmp_path / "out/sub-01.html").read_text()):
        assert "not validated on real post-operative scans" in text


def test_a_rejected_session_is_never_the_nadir(root):
    write_text_table(root / "out/review.tsv", "participant_id session_id review note", "01 2 Rejected motion")
    assert run(*arguments(root, "group")) == 0
    assert values(read_tsv(root / "out/group/response.tsv"), "rano_2d") == ["baseline", "n/a", "SD", "PD"]
    assert read_tsv(root / "out/group/burden.tsv")[1]["enhancing_ml"] == "n/a"
    assert read_tsv(root / "out/group/excluded.tsv")[0]["reason"] == "rejected in review: motion"
    assert read_tsv(root / "out/group/survival.tsv")[0]["pfs_days"] == "270"


def test_the_group_level_takes_new_dates_and_accounts_for_everyone(root):
    add_exam(root, "sub-02", "ses-1")
    write_text_table(
        root / "bids/participants.tsv", "participant_id rt_end_day os_days os_event", "01 100 400 1", "03 0 1 1"
    )
    write_text_table(
        root / "bids/sub-01/sub-01_sessions.tsv",
        "session_id day reader_rano",
        "1 0 n/a",
        "2 90 PR",
        "3 180 PD",
        "4 270 PD",
    )
    for image in root.glob("bids/sub-01/*/anat/*"):
        image.unlink()
    assert run(*arguments(root, "group"), "--reference", root / "masks") == 0
    assert values(read_tsv(root / "out/group/response.tsv"), "rano_2d") == ["n/a", "n/a", "baseline", "PD"]
    left_out = {
        row["participant_id"]: row["reason"]
        for row in read_tsv(root / "out/group/excluded.tsv")
        if row["analysis"] == "all"
    }
    assert left_out == {"sub-02": "not processed", "03": "in participants.tsv, but has no folder"}
    agreement = {
        (row["comparison"], row["statistic"]): row["value"] for row in read_tsv(root / "out/group/agreement.tsv")
    }
    assert agreement["RANO 2D against the reader", "micro_f1"] == "1"
    assert agreement["reference masks, enhancing", "dice"] == agreement["reference masks, enhancing_ml", "icc"] == "1"


def test_one_bad_session_is_recorded_while_the_rest_go_on(root, capsys):
    scan = next(root.glob("bids/sub-01/ses-2/anat/*T1w*"))
    whole = scan.read_bytes()
    scan.write_bytes(whole[:20_000])
    add_exam(root, "sub-02", "ses-1")
    write_text_table(root / "bids/sub-02/sub-02_sessions.tsv", "session_id day", "ses-1 soon")
    add_exam(root, "sub-03", "ses-1", sequences=["t2"])
    assert run(*arguments(root)) == 1
    assert values(table(root, "burden"), "status") == ["ok", "failed", "ok", "ok"]
    assert scan.name in table(root, "burden")[1]["reason"]
    assert "Traceback" not in capsys.readouterr().err
    assert run(*arguments(root, "group")) == 1
    reasons = [row["reason"] for row in read_tsv(root / "out/group/excluded.tsv") if row["analysis"] == "all"]
    assert len(reasons) == 2 and scan.name in reasons[0] and "day is 'soon'" in reasons[1]
    last = read_tsv(root / "out/group/burden.tsv")[-1]
    assert (last["participant_id"], last["enhancing_ml"], last["reason"]) == ("sub-03", "n/a", "no post-contrast T1")

    scan.write_bytes(whole)
    assert run(*arguments(root), "--participant-label", "01") == 0
    assert values(table(root, "burden"), "status") == ["ok"] * 4


def test_an_image_without_a_brain_is_a_named_error(tmp_path, capsys):
    head = add_exam(tmp_path, "sub-01", "n/a").images["t1c"]
    write_file(next(tmp_path.glob("bids/sub-01/anat/*")), encode_image(head.with_data(np.zeros_like(head.data))))
    assert run(tmp_path / "bids", tmp_path / "out", "participant") == 1
    assert "T1w.nii.gz: implausible brain mask" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--participant-label", "99"], "no folder for sub-99"),
        (["--session-label", "9"], "has a session 9"),
        (["--derivatives", "absent"], "no *_desc-tumor_dseg"),
        (["--models", "absent"], "no manifest.json"),
        (["--bids-filter-file", "absent.json"], "absent.json"),
    ],
)
def test_mistyped_options_are_refused(root, capsys, options, cause):
    assert run(*arguments(root), *options) == 65
    assert cause in capsys.readouterr().err


def test_the_input_is_never_the_output(root):
    before = snapshot(root / "bids")
    for out in ("bids", "bids/sub-01"):
        assert run(*arguments(root, out=out)) == 65
    assert snapshot(root / "bids") == before


def test_cuda_fails_rather_than_falling_back(root):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert "CUDA does not run here" in gliometry(*arguments(root), "--device", "cuda", code=65, env=hidden)
    assert "device cpu, 1 CPUs" in gliometry(*arguments(root), env=hidden | {"SLURM_CPUS_PER_TASK": "1"})


def test_template_space(tmp_path):
    """The template is a simulated head that is larger and lies elsewhere, in a local TemplateFlow home."""
    add_exam(tmp_path, "sub-01", "ses-1", Tumor(LEFT, 12), Tumor(RIGHT, 9), seed=3)
    healthy, grown = phantom(), np.diag([1.1, 1.05, 1.1, 1])
    frontal_or_parietal = np.where(np.indices(healthy.brain.data.shape)[1] > 42, 3, 18) * healthy.brain.data
    files = {
        "T1w": healthy.images["t1"],
        "desc-brain_mask": healthy.brain,
        "atlas-HOCPA_desc-th25_dseg": healthy.brain.with_data(frontal_or_parietal.astype(np.uint8)),
    }
    name = "tpl-MNI152NLin2009cAsym"
    for ending, image in files.items():
        write_file(tmp_path / "home" / name / f"{name}_res-01_{ending}.nii.gz", encode_image(image.moved(grown)))
    environment = os.environ | {"TEMPLATEFLOW_HOME": str(tmp_path / "home"), "TEMPLATEFLOW_AUTOUPDATE": "0"}
    gliometry(*arguments(tmp_path), "--output-spaces", name[4:], env=environment)
    assert [(row["side"], row["lobe"]) for row in table(tmp_path, "lesions")] == [
        ("left", "frontal"),
        ("right", "parietal"),
    ]
    found = nib.load(next(tmp_path.glob("out/sub-01/ses-1/anat/*space-MNI*dseg.nii.gz"))).get_fdata()
    expected = phantom(Tumor(LEFT, 12), Tumor(RIGHT, 9)).labels.data
    assert (found == expected)[(found > 0) | (expected > 0)].mean() > 0.85

    (tmp_path / "home" / name / f"{name}_res-01_T1w.nii.gz").write_text("damaged")
    assert "T1w.nii.gz" in gliometry(*arguments(tmp_path), "--output-spaces", name[4:], env=environment, code=65)
