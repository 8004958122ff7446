import gzip

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bidsapp.errors import InputError
from bidsapp.imaging.image import Grid, Image, canonical, points_mm, volume_ml
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.morphology import fill_holes
from bidsapp.imaging.nifti import encode_image, read_image, read_scan
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.transforms import itk_text

DATA = np.arange(120, dtype=np.float32).reshape(4, 5, 6)
AFFINE = np.diag([-1.0, 2, 3, 1])


def tilted(rng, spacing):
    return nib.affines.from_matvec(Rotation.random(rng=rng).as_matrix() * spacing, rng.uniform(-50, 50, 3))


def saved(tmp_path, nifti, name="scan.nii.gz"):
    nifti.to_filename(tmp_path / name)
    return tmp_path / name


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_singleton_axis_and_nan(tmp_path, name, kind):
    data = DATA.copy()
    data[0, 0, 1] = np.nan
    nifti = kind(data[..., None], AFFINE)
    nifti.header["pixdim"][4] = 0
    image = read_image(saved(tmp_path, nifti, name))
    assert np.array_equal(image.data, np.nan_to_num(data))
    assert image.grid.voxel_ml == pytest.approx(0.006)


def test_scaled_integers_and_meters(tmp_path):
    nifti = nib.Nifti1Image(DATA.astype(np.int16), np.diag([0.001, 0.002, 0.003, 1]))
    nifti.header.set_slope_inter(0.5, 10)
    nifti.header.set_xyzt_units("meter")
    image = read_image(saved(tmp_path, nifti))
    assert np.array_equal(image.data, DATA / 2 + 10)
    assert image.grid.spacing_mm == pytest.approx([1, 2, 3])


def test_the_sform_wins_and_a_disagreement_is_noted(tmp_path):
    nifti = nib.Nifti1Image(DATA, AFFINE)
    nifti.set_qform(np.abs(AFFINE), 1, update_affine=False)
    scan = read_scan(saved(tmp_path, nifti))
    assert np.array_equal(scan.image.affine, AFFINE)
    assert "disagree on left and right" in scan.warnings[0]
    nifti.set_sform(None, 0)
    assert np.array_equal(read_image(saved(tmp_path, nifti)).affine, np.abs(AFFINE))


def test_shear_is_noted_but_rounding_is_not(tmp_path):
    for amount, count in ((1e-4, 0), (0.5, 1)):
        affine = AFFINE.copy()
        affine[1, 2] = amount
        scan = read_scan(saved(tmp_path, nib.Nifti1Image(DATA, affine)))
        assert len(scan.notes) == count
        axes = scan.image.grid.respaced(1).affine[:3, :3]
        assert axes.T @ axes == pytest.approx(np.eye(3), abs=1e-9)


def absurd():
    header = nib.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape((30000, 30000, 30000))
    header["vox_offset"] = 352
    return header.binaryblock + bytes(1000)


def with_bad_sum():
    packed = bytearray(gzip.compress(nib.Nifti1Image(DATA, AFFINE).to_bytes()))
    packed[-6] ^= 1
    return bytes(packed)


NOISE = nib.Nifti1Image(np.random.default_rng(0).random((30, 30, 30)), AFFINE).to_bytes()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.nii", b"<!doctype html><html>" + b"Not found. " * 100, "not a NIfTI"),
        ("a.nii", b"", "not a NIfTI"),
        ("a.nii.gz", NOISE, "gzip"),
        ("a.nii.gz", gzip.compress(NOISE)[:50_000], "ended before"),
        ("a.nii.gz", with_bad_sum(), "CRC"),
        ("a.nii", NOISE[:50_000], "Expected"),
        ("a.nii", absurd(), "over the limit"),
        ("a.nii", nib.Nifti1Image(DATA, np.diag([500, 500, 500, 1])).to_bytes(), "field of view of 3000 mm"),
        ("a.nii", nib.Nifti1Image(DATA, None).to_bytes(), "left and right are unknown"),
        ("a.nii", nib.Nifti1Image(np.stack([DATA] * 4, -1), AFFINE).to_bytes(), "4 x 5 x 6 x 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_image(tmp_path / name)


def test_a_datalad_link_without_content(tmp_path):
    (tmp_path / "a.nii.gz").symlink_to("../.git/annex/objects/absent")
    with pytest.raises(InputError, match="datalad get"):
        read_image(tmp_path / "a.nii.gz")


def test_written_images_have_both_forms(tmp_path):
    affine = tilted(np.random.default_rng(0), [1, 1, 5])
    (tmp_path / "a.nii.gz").write_bytes(encode_image(Image(DATA > 50, affine)))
    header = nib.load(tmp_path / "a.nii.gz").header
    for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)):
        assert code == 1
        assert form == pytest.approx(affine, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_resampling_keeps_a_linear_ramp_in_world_space(seed):
    rng = np.random.default_rng(seed)
    source = Grid((40, 36, 30), tilted(rng, rng.uniform(0.8, 2, 3)))
    slope = rng.normal(size=3)

    def ramp(grid):
        return (points_mm(Image(np.ones(grid.shape), grid.affine)) @ slope).reshape(grid.shape)

    image = Image(ramp(source), source.affine)
    parallel = canonical(image.crop((slice(8, 28), slice(8, 26), slice(8, 22)))).grid.respaced(rng.uniform(0.5, 3))
    turned = Grid((8, 8, 8), tilted(rng, 1))
    turned.affine[:3, 3] += source.center_mm - turned.center_mm
    for grid in (parallel, turned):
        assert resample(image, grid).data == pytest.approx(ramp(grid), abs=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_labels_stay_in_place_in_any_orientation(seed):
    rng = np.random.default_rng(seed)
    labels = Image(rng.integers(0, 5, (7, 8, 9)).astype(np.uint8), tilted(rng, [1, 2, 3]))
    turned = canonical(labels)
    assert np.array_equal(resample_labels(turned, labels.grid).data, labels.data)
    assert volume_ml(turned) == pytest.approx(volume_ml(labels))
    wider = resample_labels(turned, labels.grid.crop((slice(-2, 9), slice(0, 8), slice(0, 9)))).data
    assert np.array_equal(wider, np.pad(labels.data, [(2, 2), (0, 0), (0, 0)]))


def test_grids_match_but_for_rounding():
    grid = Grid((240, 240, 155), AFFINE)
    shifted = [Grid(grid.shape, nib.affines.from_matvec(AFFINE[:3, :3], [shift, 0, 0])) for shift in (1e-5, 0.1)]
    assert [grid.matches(other) for other in shifted] == [True, False]


def test_fill_holes_agrees_with_scipy():
    mask = np.random.default_rng(0).random((20, 20, 20)) < 0.7
    assert np.array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))


def test_z_scored_images_get_a_zero_background():
    rng = np.random.default_rng(0)
    brain = np.pad(np.ones((24, 24, 24), bool), 12)
    for data in (rng.normal(size=brain.shape) * brain, (rng.normal(size=brain.shape) + 9) * brain - 2):
        result = with_zero_background(Image(data.astype(np.float32), np.eye(4))).data
        assert np.array_equal(result != 0, brain)
        assert np.corrcoef(result[brain], data[brain])[0, 1] > 0.9999
        assert np.percentile(result[brain], 1) > 0


def test_ants_applies_a_saved_transform_as_we_do(tmp_path):
    import ants

    rng = np.random.default_rng(0)
    moving = Image(ndimage.gaussian_filter(rng.random((30, 30, 30), np.float32), 2), np.diag([2.0, 2, 2, 1]))
    to_fixed = nib.affines.from_matvec(Rotation.from_rotvec([0.1, 0.2, -0.1]).as_matrix(), [3, -4, 2])
    (tmp_path / "a.nii.gz").write_bytes(encode_image(moving))
    (tmp_path / "xfm.txt").write_text(itk_text(to_fixed))
    image = ants.image_read(str(tmp_path / "a.nii.gz"))
    theirs = ants.apply_transforms(image, image, [str(tmp_path / "xfm.txt")]).numpy()
    middle = (slice(10, 20),) * 3
    assert resample(moving.moved(to_fixed), moving.grid).data[middle] == pytest.approx(theirs[middle], abs=1e-4)
