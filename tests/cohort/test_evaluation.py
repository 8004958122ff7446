import json
import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry, read_tsv
from scipy import stats

from bidsapp.cohort.scores import score_masks, summarize
from bidsapp.derivatives.reference import score_run
from bidsapp.errors import InputError
from bidsapp.imaging.image import Grid
from bidsapp.measure.lesionwise import lesion_dice

MM = np.ones(3)


def boxes(*spans):
    """Bars of 5 x 5 voxels, from and to the given x."""
    mask = np.zeros((100, 9, 9), bool)
    for start, stop in spans:
        mask[start:stop, 2:7, 2:7] = True
    return mask


@pytest.mark.parametrize(
    ("found", "reference", "expected"),
    [
        ([(0, 40)], [(0, 40), (60, 64)], 1 / 2),  # a small miss costs as much as a large one
        ([(0, 40), (60, 61)], [(0, 40)], 1 / 2),  # and so does a false lesion
        ([(0, 10), (60, 70)], [(0, 30), (60, 70)], (0.5 + 1) / 2),
        ([(0, 10)], [(0, 10), (12, 22)], 2 / 3),  # pieces 2 mm apart are one lesion
        ([(0, 40)], [(0, 40), (60, 62)], 1),  # 50 mm3 is not scored
        ([], [(0, 40)], 0),
        ([(0, 40)], [], 0),
        ([], [], 1),
        ([], [(0, 1)], None),
    ],
)
def test_lesion_dice(found, reference, expected):
    assert lesion_dice(boxes(*found), boxes(*reference), MM) == pytest.approx(expected)


def test_scores_are_in_physical_units():
    grid = Grid((100, 9, 9), np.diag([2.0, 1, 3, 1]))
    rows = score_masks(3 * boxes((0, 20)), 3 * boxes((0, 30)) + 4 * boxes((50, 52)), grid)
    whole, _, _, cavity = rows
    assert whole["dice"] == 0.8 and 18 <= whole["hd95_mm"] <= 20  # the bars end 10 voxels of 2 mm apart
    assert (whole["volume_ml"], whole["reference_ml"]) == pytest.approx((3, 4.5))
    assert (cavity["region"], cavity["dice"], cavity["hd95_mm"]) == ("cavity", 0, None)


def test_a_patient_counts_once_however_many_exams():
    exams = [("a", 0.5), ("a", 0.6), ("a", 0.7), ("b", 0.7), ("c", 0.65)]
    common = {"region": "whole", "lesion_dice": None, "hd95_mm": None, "volume_ml": 1, "reference_ml": 2}
    dice, volumes = summarize([common | {"participant_id": name, "dice": value} for name, value in exams])
    limits = stats.ttest_1samp([0.6, 0.7, 0.65], 0).confidence_interval()
    assert [dice[key] for key in ("value", "low", "high", "patients", "exams")] == pytest.approx([0.65, *limits, 3, 5])
    assert volumes["value"] is None


def test_the_bundled_model_on_the_validation_cases(data, preop_run, tmp_path):
    reference = data / "bids/preop/derivatives/reference"
    gliometry("evaluate", preop_run, reference, tmp_path)
    means = {
        row["region"]: float(row["value"]) for row in read_tsv(tmp_path / "summary.tsv") if row["measure"] == "dice"
    }
    assert means["whole"] > 0.917 and means["core"] > 0.889 and means["enhancing"] > 0.726

    name = "sub-02/ses-preop/anat/sub-02_ses-preop_desc-tumor_dseg.nii.gz"
    ours, theirs = (np.isin(nib.load(root / name).get_fdata(), (1, 3)) for root in (preop_run, reference))
    row = next(r for r in read_tsv(tmp_path / "scores.tsv") if (r["participant_id"], r["region"]) == ("sub-02", "core"))
    assert float(row["dice"]) == pytest.approx(2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()))
    assert float(row["reference_ml"]) == pytest.approx(theirs.sum() / 1000)


def test_a_failed_exam_is_not_dropped_in_silence(data, preop_run, tmp_path):
    for subject in ("sub-01", "sub-02"):
        shutil.copytree(preop_run / subject, tmp_path / subject)
    next(tmp_path.glob("sub-02/*/anat/*desc-exam_record.json")).write_text(json.dumps({"error": "out of memory"}))
    text = gliometry("evaluate", tmp_path, data / "bids/preop/derivatives/reference", code=1)
    assert "sub-02" in text and "leaves out 1" in text
    assert {row["participant_id"] for row in read_tsv(tmp_path / "group/scores.tsv")} == {"sub-01"}


def test_a_reference_without_masks_is_refused(tmp_path):
    with pytest.raises(InputError, match="no \\*_desc-tumor_dseg"):
        score_run(tmp_path / "run", tmp_path, ["sub-01"])
