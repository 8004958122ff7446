"""Registration and quality control on the simulated head, so that they are checked without any real data."""

from contextlib import closing

import numpy as np
import pytest
from helpers import read_tsv, run
from small_cohort import LEFT

from bidsapp.dataset.raw import write_description, write_exam, write_masks
from bidsapp.demo.phantom import Tumor, random_motion, rescanned, simulate_exam
from bidsapp.imaging.align import align_sequences
from bidsapp.imaging.image import points_mm
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.resample import resample
from bidsapp.imaging.transforms import displacement_mm
from bidsapp.imaging.workers import Workers


@pytest.fixture(scope="module")
def head():
    return simulate_exam([Tumor(LEFT, 14, 22)], np.random.default_rng(0))


def test_registration_recovers_motion_in_thick_slices(head):
    rng, grid = np.random.default_rng(0), head.brain.grid
    motions = {name: random_motion(grid.center_mm, rng, 10, 8) for name in ("t1", "t2", "flair")}
    thick = grid.respaced((1.5, 1.5, 5))
    images = {
        name: resample(resample(head.images[name].moved(motion), grid), thick) for name, motion in motions.items()
    }
    with closing(Workers(2)) as workers:
        fits = align_sequences({"t1c": head.images["t1c"]} | images, "t1c", head.brain, workers)
    for name, motion in motions.items():
        assert displacement_mm(fits[name].moving_to_fixed @ motion, points_mm(head.brain)[::50]).mean() < 1, name


def test_planted_failures_rank_above_the_clean_exam(head, tmp_path):
    rng, images = np.random.default_rng(0), head.images
    t1c, away_mm = images["t1c"], distance_mm(head.brain.data, head.brain.grid.spacing_mm)
    hounsfield = np.select(
        [away_mm == 0, away_mm <= 2, away_mm <= 8, away_mm <= 14], [15 + t1c.data / 20, 10, 1200, 40], -1000
    )
    hounsfield = (hounsfield + rng.normal(0, 3, away_mm.shape)).astype(np.float32)
    planted = {
        "clean": ({"t1c": t1c, "t1": images["t1"]}, ""),
        "swapped": ({"t1c": images["t1"], "t1": t1c}, "no more than the T1"),
        "weighting": ({"t1c": images["t2"]}, "does not look T1-weighted"),
        "identical": ({"t1c": t1c, "t1": rescanned(t1c, rng, 0.005)}, "nearly the same"),
        "unaligned": ({"t1c": t1c, "t2": t1c.with_data(rng.random(away_mm.shape, np.float32))}, "out of line"),
        "ct": ({"t1c": t1c.with_data(hounsfield)}, "may be a CT"),
        "ctwindow": ({"t1c": t1c.with_data(hounsfield.clip(0, 80))}, "may be a CT"),
        "cut": ({"t1c": t1c}, "cuts through"),
        "small": ({"t1c": t1c}, "is small"),
    }
    changes = {
        "cut": lambda image: image.crop(np.s_[0 : len(away_mm), 0 : away_mm.shape[1], 0:65]),
        "small": lambda image: image.moved(np.diag([0.8, 0.8, 0.8, 1])),
    }
    write_description(tmp_path / "bids", "simulated")
    for name, (exam, _) in planted.items():
        change = changes.get(name, lambda image: image)
        write_exam(tmp_path / "bids", f"sub-{name}", "n/a", {key: change(image) for key, image in exam.items()})
        masks = {"brain": change(head.brain), "tumor": change(head.labels.with_data(head.labels.data * 0))}
        write_masks(tmp_path / "masks", f"sub-{name}", "n/a", masks)
    assert run(tmp_path / "bids", tmp_path / "out", "participant", "-d", tmp_path / "masks") == 0
    rows = {name: read_tsv(tmp_path / f"out/sub-{name}/sub-{name}_desc-qc_measures.tsv")[0] for name in planted}
    assert float(rows.pop("clean")["doubt"]) < 1
    for name, row in rows.items():
        assert planted[name][1] in row["warnings"] and float(row["doubt"]) >= 1, name
