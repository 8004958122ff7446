from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry

from bidsapp.imaging.image import Image
from bidsapp.inference.cavity import settle_cavity
from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.labels import CAVITY, ENHANCING, NECROSIS

MODEL = load_model(bundled_folder() / "tumor")
OFFSETS = np.indices((30, 30, 30)) - 14.5
RADIUS = np.linalg.norm(OFFSETS, axis=0)
BALL, RING = RADIUS < 8, (RADIUS >= 8) & (RADIUS < 11)
FLUID = {"t1c": 0.3, "t2": 2.2}


def settled(phase, levels=FLUID, *, label=NECROSIS, wall=False, cavity=False, model=MODEL):
    """The labels that a ball ends with, given its intensities as multiples of the brain's."""
    labels = Image((label * BALL + ENHANCING * wall + CAVITY * cavity).astype(np.uint8), np.eye(4))
    # Its outermost millimeter is mixed with brain.
    images = {name: np.where(RADIUS < 7, 80 * level, 80).astype(np.float32) for name, level in levels.items()}
    result = settle_cavity(labels, images, np.ones(BALL.shape, bool), labels.grid, phase, model).data
    assert np.array_equal(result[~BALL], labels.data[~BALL])
    return set(result[BALL].tolist())


@pytest.mark.parametrize("levels", [FLUID, {"t1c": 0.3}, FLUID | {"t2": 0}], ids=["t2", "no t2", "t2 ends short"])
def test_open_fluid_after_surgery_is_a_cavity_up_to_its_edge(levels):
    assert settled("after", levels) == {CAVITY}


def test_a_nodule_on_the_wall_does_not_make_it_necrosis():
    assert settled("after", wall=RING & (OFFSETS[0] > 4)) == {CAVITY}


def test_a_necrotic_recurrence_that_abuts_the_cavity_stays():
    assert settled("after", wall=RING & (OFFSETS[0] < 6), cavity=~BALL & (OFFSETS[0] >= 6)) == {NECROSIS}


def test_ring_enclosed_necrosis_stays():
    assert settled("after", wall=RING) == {NECROSIS}


@pytest.mark.parametrize("levels", [FLUID | {"t1c": 0.9}, FLUID | {"t2": 1.2}])
def test_solid_tissue_stays(levels):
    assert settled("after", levels) == {NECROSIS}


def test_there_is_no_cavity_before_surgery():
    assert settled("before", label=CAVITY) == {NECROSIS}


@pytest.mark.parametrize("label", [NECROSIS, CAVITY])
def test_an_unknown_phase_changes_nothing(label):
    assert settled(None, label=label) == {label}


def test_a_validated_model_is_taken_at_its_word():
    assert settled("after", model=replace(MODEL, validated_after_surgery=True)) == {NECROSIS}


def test_a_real_cavity(data, tmp_path):
    root = tmp_path / "bids"
    (root / "sub-022/anat").mkdir(parents=True)
    for path in [data / "bids/head/dataset_description.json", *data.glob("bids/head/sub-022/anat/*")]:
        (root / path.relative_to(data / "bids/head")).symlink_to(path)
    (root / "participants.tsv").write_text("participant_id\ttimepoint\nsub-022\tfollowup\n")
    gliometry(root, tmp_path / "out", "participant")
    labels = nib.load(tmp_path / "out/sub-022/anat/sub-022_desc-tumor_dseg.nii.gz")
    volumes_ml = np.bincount(np.ravel(labels.dataobj), minlength=5) * np.prod(labels.header.get_zooms()) / 1000
    assert volumes_ml[CAVITY] > 2 and volumes_ml[NECROSIS] < volumes_ml[CAVITY]
