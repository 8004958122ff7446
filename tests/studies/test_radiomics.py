"""The voxel features against IBSI's reference values and against PyRadiomics."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import RUN
from scipy import ndimage

pytest.importorskip("numba")

from benchmarks.radiomics_speed import disagreeing, peer_features, peer_images, real_crop
from bidsapp.demo.phantom import Tumor, simulate_exam
from bidsapp.imaging.nifti import read_image
from bidsapp.studies.recurrence import features, filters
from bidsapp.studies.recurrence.features import (
    FAMILIES,
    SAGITTAL,
    family_features,
    feature_names,
    make_windows,
    voxel_features,
)

# IBSI's tag for each of a family's features, in our order. It has no total energy.
TAGS = {
    "firstorder": "stat_mean stat_var stat_skew stat_kurt stat_min stat_p10 stat_median stat_p90 stat_max stat_iqr "
    "stat_range stat_mad stat_rmad stat_energy stat_energy stat_rms ih_entropy ih_uniformity",
    "glcm": "joint_avg joint_var auto_corr corr clust_tend clust_shade clust_prom contrast diff_avg diff_var inv_diff "
    "inv_diff_norm inv_diff_mom inv_diff_mom_norm inv_var joint_max energy joint_entr sum_entr diff_entr "
    "info_corr1 info_corr2",
    "glrlm": "sre lre lgre hgre srlge srhge lrlge lrhge glnu rlnu rlnu_norm gl_var rl_var rl_entr glnu_norm r_perc",
    "glszm": "sze lze lgze hgze szlge szhge lzlge lzhge glnu zsnu zsnu_norm gl_var zs_var zs_entr glnu_norm z_perc",
    "gldm": "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu dcnu dcnu_norm gl_var dc_var dc_entr",
}
PATTERNS = {
    "firstorder": "{}",
    "glcm": "cm_{}_{}_avg",
    "glrlm": "rlm_{}_{}_avg",
    "glszm": "szm_{}_{}",
    "gldm": "ngl_{}_{}",
}


@pytest.mark.parametrize(
    ("family", "extent"), [(family, "3D") for family in FAMILIES] + [(family, "2D") for family in list(FAMILIES)[1:]]
)
def test_ibsi_phantom_to_the_three_published_digits(data, family, extent):
    phantom, mask = (read_image(data / f"advanced/ibsi/{name}.nii.gz").data for name in ("phantom", "mask"))
    with (data / "advanced/ibsi/reference_values_mirp.csv").open(encoding="utf-8-sig") as stream:
        reference = {row["tag"]: row["reference value"] for row in csv.DictReader(stream, delimiter=";")}
    # Windows that hold the whole phantom, or a whole slice; the first voxel of each slice stands for it.
    one_a_slice = np.unique(np.argwhere(mask)[:, 2], return_index=True)[1]
    windows = make_windows(mask > 0, (4, 4, 4 if extent == "3D" else 0), one_a_slice)
    found = family_features(family, phantom[mask > 0], windows, bin_width=1, shift=0).mean(axis=0)
    found -= 3 * (np.array(FAMILIES[family]) == "Kurtosis")
    expected = [float(reference[PATTERNS[family].format(tag, extent)]) for tag in TAGS[family].split()]
    assert [float(f"{value:.3g}") for value in found] == expected


def phantom_crop():
    """The FLAIR of a simulated head, across the edge of its tumor."""
    flair = simulate_exam([Tumor((27, -44, 27), 12, 22)], np.random.default_rng(0)).images["flair"]
    center = np.linalg.solve(flair.affine, [27, -44 + 14, 27, 1])[:3].round().astype(int)
    box = tuple(slice(middle - 20, middle + 20) for middle in center)
    return flair.data[box].astype(np.float32), np.pad(np.ones((8, 8, 8), bool), 16)


@pytest.fixture(scope="module", params=["phantom", "real"])
def peer(request):
    pytest.importorskip("radiomics")
    scan, mask = real_crop(request.getfixturevalue("data"), 10) if request.param == "real" else phantom_crop()
    # Holes and ragged edges, where windows are partly outside the mask.
    mask &= np.random.default_rng(0).random(mask.shape) < 0.8
    images = peer_images(scan, mask)
    return scan, mask, images, peer_features(images, mask)


def test_filtered_images_match_pyradiomics(peer):
    scan, mask, images, _ = peer
    ours = filters.filtered(scan, mask)
    assert ours.keys() == images.keys()
    for name, values in ours.items():
        assert np.abs(values - images[name][mask]).max() <= 1e-5 * np.abs(values).max(), name


def test_features_of_the_same_filtered_images_match_pyradiomics(peer):
    _, mask, images, theirs = peer
    windows, compared = make_windows(mask, SAGITTAL), 0
    for name, image in images.items():
        for family, names in FAMILIES.items():
            ours = family_features(family, image[mask], windows, bin_width=1 if "lbp" in name else 25, shift=300)
            for feature, column in zip(names, ours.T):
                expected = theirs[f"flair_{name}_{family}_{feature}"]
                known = np.isfinite(expected)
                np.testing.assert_allclose(column[known], expected[known], 1e-4, 1e-7, err_msg=f"{name} {feature}")
                compared += known.sum()
    assert compared > 0.99 * 946 * mask.sum() > 100_000


def test_voxel_maps_match_pyradiomics_from_the_scan_on(peer):
    scan, mask, _, theirs = peer
    names = feature_names(["flair"])
    ours = voxel_features({"flair": scan}, mask, names)
    # What is left is the rounding of filtered images to float32, in first-order values near 0.
    off = {name: disagreeing(column, theirs[name]).sum() for name, column in zip(names, ours.T)}
    assert all("firstorder" in name and "original" not in name for name, count in off.items() if count)
    assert sum(off.values()) < 5e-4 * ours.size


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    scan = (300 * ndimage.gaussian_filter(rng.normal(size=(30, 31, 32)), 1)).astype(np.float32)
    return scan, np.pad(rng.random((8, 9, 10)) < 0.7, 11)


def test_laplacian_is_close_to_the_exact_one(noise):
    scan, mask = noise
    exact = 9 * ndimage.gaussian_laplace(scan.astype(float), 3, mode="nearest", truncate=8)[mask]
    assert np.abs(filters.filtered(scan, mask, ["log-3mm"])["log-3mm"] - exact).max() < 0.05 * np.abs(exact).max()


def test_there_are_as_many_features_as_in_the_paper():
    assert len(set(feature_names(["t1", "t1c", "t2", "flair", "adc"]))) == 4730


def test_a_subset_has_the_same_values_and_runs_no_other_filter(noise, monkeypatch):
    scan, mask = noise
    names = feature_names(["t2"])
    whole = voxel_features({"t2": scan}, mask, names)
    wanted, rows = ["t2_log-3mm_glszm_ZoneEntropy", "t2_original_firstorder_Median"], np.array([40, 3, 3, 200])
    kept = {key: one if key[0] in ("original", "log-3mm") else None for key, one in filters.FILTERS.items()}
    monkeypatch.setattr(filters, "FILTERS", kept)
    monkeypatch.setattr(features, "TEXTURES", {"glszm": features.TEXTURES["glszm"]})
    part = voxel_features({"t2": scan}, mask, wanted, rows)
    np.testing.assert_array_equal(part, whole[rows][:, [names.index(name) for name in wanted]])


def test_a_lone_voxel_has_no_texture_rather_than_zero():
    mask = np.pad([[[True]]], 2)
    names = [f"t2_original_{name}" for name in ("firstorder_Mean", "glcm_Contrast", "glrlm_RunEntropy")]
    np.testing.assert_array_equal(voxel_features({"t2": 7.0 * mask}, mask, names), [[7, np.nan, np.nan]])


def test_kernels_run_where_numba_has_no_folder_to_cache_in():
    # With this one locator and no NUMBA_CACHE_DIR, numba is as it would be in a read-only container without a home.
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator"
    code = "from bidsapp.studies.recurrence.kernels import _log2_table as f; print(f(8)[8], f.stats.cache_path)"
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=RUN.parent, capture_output=True, text=True
    )
    assert result.stdout.split() == ["3.0", "None"], result.stderr
