import numpy as np
import pytest
from nibabel.affines import from_matvec

from bidsapp.imaging.image import Grid, Image
from bidsapp.imaging.resample import resample
from bidsapp.inference.necrosis import DIRECTIONS, enclosure
from bidsapp.inference.slices import SHARPENING, Slices, interior, sharpened, thick_slices_of

GRID = Grid((4, 4, 45), np.eye(4))


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        (np.diag([0.5, 0.5, 5]), Slices(2, 5)),
        ([[0, 0, -4], [1, 0, 0], [0, 1, 0]], Slices(0, 4)),
        (np.diag([0.4, 0.4, 1.2]), None),
        (np.diag([2, 2, 2]), None),
    ],
    ids=["axial", "sagittal", "thin", "isotropic"],
)
def test_the_slice_axis_is_found_on_the_networks_grid(axes, expected):
    assert thick_slices_of(Grid((9, 9, 9), from_matvec(np.array(axes, float))), GRID) == expected


def test_sharpening_narrows_a_rim_and_keeps_its_sum():
    thin = np.full(GRID.shape, 10, np.float32)
    thin[..., 21:24] = 20
    blurred = resample(resample(Image(thin, GRID.affine), GRID.respaced((1, 1, 5))), GRID).data
    before, after = (one[0, 0] - 10 for one in (blurred, sharpened(blurred, Slices(2, 5), SHARPENING)))
    assert after.sum() == pytest.approx(30, rel=1e-4) and after.max() > 1.5 * before.max()
    assert (after > 1).sum() < (before > 1).sum()


def test_the_end_of_a_slab_is_no_edge():
    slab = np.zeros(GRID.shape, np.float32)
    slab[..., 10:30] = 7
    assert np.allclose(sharpened(slab, Slices(2, 5), SHARPENING), slab)
    assert np.flatnonzero(interior(slab > 0, Slices(2, 5))[0, 0]).tolist() == list(range(15, 25))


def test_enclosure_against_walking_each_ray():
    wall = np.random.default_rng(0).random((7, 4, 11)) < 0.08

    def meets(voxel, direction):
        ray = voxel + np.arange(11)[:, None] * direction
        return wall[*ray[((ray >= 0) & (ray < wall.shape)).all(axis=1)].T].any()

    walked = [np.mean([meets(voxel, direction) for direction in DIRECTIONS]) for voxel in np.ndindex(wall.shape)]
    assert enclosure(wall).ravel() == pytest.approx(walked)
