"""The files for correcting a mask in a viewer."""

import numpy as np
from helpers import gliometry

from bidsapp.dataset.raw import write_description, write_exam, write_masks
from bidsapp.demo.phantom import Tumor, random_motion, simulate_exam
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample


def test_a_moved_flair_is_saved_on_the_masks_grid_until_its_image_changes(tmp_path):
    bids, out, rng = tmp_path / "bids", tmp_path / "out", np.random.default_rng(0)
    exam = simulate_exam([Tumor((-30, 5, 20), 14, 22)], rng, spacing_mm=2)
    truth = exam.images["flair"]
    moved = resample(truth, truth.grid.respaced((2, 2, 3))).moved(random_motion(truth.grid.center_mm, rng, 6, 4))
    write_description(bids, "simulated")
    write_exam(bids, "sub-01", "ses-01", {"t1c": exam.images["t1c"], "flair": moved})
    write_masks(tmp_path / "masks", "sub-01", "ses-01", {"brain": exam.brain, "tumor": exam.labels})
    run = [bids, out, "participant", "--derivatives", tmp_path / "masks", "--mask-labels", "gliometry"]
    gliometry(*run, "--save-aligned")

    path = out / "sub-01/ses-01/anat/sub-01_ses-01_space-T1c_desc-aligned_FLAIR.nii.gz"
    aligned, brain = read_image(path), exam.brain.data
    assert aligned.grid.matches(read_image(path.with_name("sub-01_ses-01_desc-tumor_dseg.nii.gz")).grid)
    unaligned = resample(moved, truth.grid)
    assert np.corrcoef(unaligned.data[brain], truth.data[brain])[0, 1] < 0.7
    assert np.corrcoef(aligned.data[brain], truth.data[brain])[0, 1] > 0.9
    assert '3 230 159 0 1 1 1 "enhancing"' in (out / "colors_itksnap.txt").read_text().splitlines()
    assert "3 enhancing 230 159 0 255" in (out / "colors_slicer.ctbl").read_text().splitlines()

    (bids / "sub-01/ses-01/anat/sub-01_ses-01_FLAIR.nii.gz").unlink()
    gliometry(*run)
    assert not list(out.rglob("*desc-aligned*"))
