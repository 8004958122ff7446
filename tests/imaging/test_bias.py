import numpy as np
import pytest

from bidsapp.demo.phantom import Tumor, simulate_exam
from bidsapp.imaging.bias import remove_bias

HEAD = simulate_exam([Tumor((25, -20, 20), 14, 28)], np.random.default_rng(0), spacing_mm=2, skull=False)
BRAIN, SPACING_MM = HEAD.brain.data, np.full(3, 2.0)
X, Y, Z = np.meshgrid(*(np.linspace(-1, 1, side) for side in BRAIN.shape), indexing="ij")


def corrected(name, gain=1, degree=3):
    return remove_bias((HEAD.images[name].data * gain).astype(np.float32), BRAIN, SPACING_MM, degree)


@pytest.mark.parametrize("shape", [X, Y, Z, np.exp(-((X - 0.8) ** 2 + (Y - 0.4) ** 2 + Z**2) / 0.8)])
def test_shading_of_three_to_one_leaves_almost_the_same_image(shape):
    gain = (1 + 2 * (shape - shape[BRAIN].min()) / np.ptp(shape[BRAIN])).clip(min=0.5)
    tissue = BRAIN & (HEAD.images["t1c"].data > 0)
    assert np.log(gain[tissue]).std() > 0.2
    assert np.log(corrected("t1c", gain)[tissue] / corrected("t1c")[tissue]).std() < 0.025


def test_a_large_lesion_keeps_its_contrast():
    def contrast(image):
        return np.median(image[HEAD.labels.data == 2]) / np.median(image[BRAIN])

    assert contrast(corrected("flair", degree=2)) == pytest.approx(contrast(HEAD.images["flair"].data), rel=0.07)


@pytest.mark.parametrize("reach", [0.3, 0.02])
def test_a_slab_stays_finite_and_what_it_misses_stays_empty(reach):
    slab = np.abs(Z) < reach
    image = corrected("t2", slab)
    ratio = image[slab & BRAIN] / HEAD.images["t2"].data[slab & BRAIN].clip(min=1)
    assert not image[~slab].any() and np.percentile(ratio, 99.9) < 1.6 * np.percentile(ratio, 0.1)
