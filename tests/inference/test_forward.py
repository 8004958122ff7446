"""Windows, mirroring, ensembles and axes, with plain functions in the networks' place."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from bidsapp.errors import InputError
from bidsapp.imaging.image import Image
from bidsapp.imaging.resample import resample
from bidsapp.inference.forward import forward, windows
from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.inference.tissues import unknown_tissues
from bidsapp.inference.tumor import make_stack, predict_tumor

MODEL = replace(load_model(bundled_folder() / "tumor"), size_multiple=1, margin_voxels=0)
INPUTS = np.random.default_rng(0).normal(size=(5, 9, 12, 7)).astype(np.float32)


class Networks:
    threads = 1

    def __init__(self, function):
        self.function, self.seen = function, []

    def run(self, path, inputs, int8_ranges):
        self.seen.append(inputs)
        return self.function(path.name, inputs)


@pytest.mark.parametrize("blend", ["gaussian", "mean", "maximum"])
@pytest.mark.parametrize("padding", ["zeros", "edge"])
def test_every_voxel_returns_to_its_place(blend, padding):
    settings = {"window": [10, 4, 6], "stride": [5, 3, 6], "axes": "SLP", "mirror_axes": [0, 2], "average": "logits"}
    model = replace(MODEL, blend=blend, padding=padding, **settings)
    assert np.allclose(forward(model, Networks(lambda _, x: x), INPUTS), INPUTS, atol=1e-5)


def test_the_network_gets_its_own_axes():
    networks = Networks(lambda _, x: x)
    forward(replace(MODEL, axes="SLA"), networks, INPUTS)
    assert np.array_equal(networks.seen[0], INPUTS[:, ::-1].transpose(0, 3, 1, 2))


def test_the_bundled_model_makes_one_pass():
    networks = Networks(lambda _, x: x)
    forward(load_model(bundled_folder() / "tumor"), networks, INPUTS)
    assert [inputs.shape for inputs in networks.seen] == [(5, 14, 16, 12)]


@pytest.mark.parametrize(("placement", "starts"), [("even", [0, 3, 7, 10]), ("stride", [0, 4, 8, 10])])
def test_window_placement(placement, starts):
    assert [box[0].start for box in windows((18, 8, 8), [8, 8, 8], [4, 4, 4], placement)] == starts


def test_an_ensemble_averages_probabilities():
    model = replace(MODEL, files={"1": "", "3": ""})
    output = forward(model, Networks(lambda name, x: int(name) * x), INPUTS)
    assert np.allclose(softmax(output, 0), (softmax(INPUTS, 0) + softmax(3 * INPUTS, 0)) / 2, atol=1e-5)


@pytest.mark.parametrize("function", [lambda _, x: x * np.nan, lambda _, x: x[:3]])
def test_a_broken_output_is_refused(function):
    with pytest.raises(InputError, match="not a finite value for each of its labels"):
        forward(MODEL, Networks(function), INPUTS)


def segmented(probabilities, phase=None, sequences=("t1c", "flair"), slice_mm=1, **settings):
    """The labels for these (5, x, y, z) probabilities at 1 mm."""
    brain = Image(np.ones(probabilities.shape[1:], bool), np.eye(4))
    scan = resample(brain, brain.grid.respaced((1, 1, slice_mm)))
    stack = make_stack(dict.fromkeys(sequences, scan), brain, [1, 1, 1])
    networks = Networks(lambda *_: np.log(probabilities + 1e-6, dtype=np.float32))
    return predict_tumor(stack, brain, phase, replace(MODEL, **settings), networks).labels.data


def everywhere(*probabilities):
    return np.array(probabilities)[:, None, None, None] * np.ones((10, 10, 10))


@pytest.mark.parametrize(("phase", "label"), [("before", 2), ("after", 0)])
def test_without_contrast_the_tumors_parts_share_their_vote(phase, label):
    assert (segmented(everywhere(0.35, 0.2, 0.05, 0.2, 0.2), phase, ["flair"], speck_ml=0) == 2).all()
    assert (segmented(everywhere(0.45, 0.1, 0.1, 0.1, 0.25), phase, ["flair"], speck_ml=0) == label).all()


@pytest.mark.parametrize(("slice_mm", "label"), [(1, 3), (2, 3), (5, 2)])
def test_the_enhancing_logit_falls_with_slice_thickness(slice_mm, label):
    assert (segmented(everywhere(0, 0, 0.4, 0.6, 0), slice_mm=slice_mm, thick_slice_logit=-0.2) == label).all()


@pytest.mark.parametrize(("sequences", "open_label"), [(["t1c"], 2), (["t1c", "t1"], 2), (["t1c", "t2"], 1)])
def test_without_t2_or_flair_only_enclosed_necrosis_stays(sequences, open_label):
    radius = np.linalg.norm(np.indices((30, 30, 30)) - 14.5, axis=0)
    drawn = np.select([radius < 5, radius < 8, radius < 12], [1, 3, 1])
    labels = segmented(drawn == np.arange(5)[:, None, None, None], None, sequences, necrosis_enclosure=0.6)
    assert np.array_equal(labels, np.where((drawn == 1) & (radius > 5), open_label, drawn))


@pytest.mark.parametrize(("phase", "label"), [("before", 1), (None, 2)])
def test_before_surgery_necrosis_and_cavity_share_their_vote(phase, label):
    probabilities = np.array([0, 0.3, 0.4, 0, 0.3])[:, None, None, None] * np.ones((12, 12, 12))
    assert (segmented(probabilities, phase) == label).all()


@pytest.mark.parametrize(
    ("label", "side", "chance", "kept"),
    [(2, 6, 0.7, False), (2, 6, 0.9, True), (2, 9, 0.7, True), (3, 2, 0.55, True)],
    ids=["small and doubtful", "sure", "large", "enhancing"],
)
def test_only_small_doubtful_islands_without_enhancement_are_dropped(label, side, chance, kept):
    probabilities = np.zeros((5, 16, 16, 16))
    probabilities[label, 2 : 2 + side, 2 : 2 + side, 2 : 2 + side] = chance
    probabilities[0] = 1 - probabilities[label]
    assert np.count_nonzero(segmented(probabilities) == label) == kept * side**3


@pytest.mark.parametrize(
    ("sequences", "unknown"),
    [("t1c t1", "flair necrosis"), ("t1c t2", "flair"), ("t1c flair", ""), ("flair", "enhancing necrosis")],
)
def test_what_a_set_of_sequences_cannot_show_is_unknown(sequences, unknown):
    assert sorted(unknown_tissues(MODEL.drawn, sequences.split())) == unknown.split()
