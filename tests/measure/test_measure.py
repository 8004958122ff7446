from itertools import combinations

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from bidsapp.imaging.image import Image
from bidsapp.measure.diameters import slice_diameters
from bidsapp.measure.lesions import find_lesions
from bidsapp.measure.overlap import dice, hd95_mm
from bidsapp.measure.quality import cut_area_cm2
from bidsapp.measure.tracking import track_lesions
from bidsapp.measure.volumes import tumor_volumes


def brute_force(region, enhancing, spacing):
    """Every pair of outline points, each checked between all its crossings of pixel edges."""
    region = np.pad(region, 1)
    points = [
        np.array([i + di / 2, j + dj / 2])
        for i, j in np.argwhere(np.pad(enhancing, 1))
        for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1))
        if not region[i + di, j + dj]
    ]

    def inside(a, b):
        edges = np.arange(max(region.shape)) + 0.5
        crossings = np.concatenate([[0, 1], *((edges - a[k]) / (b[k] - a[k]) for k in (0, 1) if a[k] != b[k])])
        cuts = np.unique(crossings[(crossings >= 0) & (crossings <= 1)].round(9))
        middles = a + ((cuts[1:] + cuts[:-1]) / 2)[np.diff(cuts) > 1e-7, None] * (b - a)
        return all(region[tuple(np.rint(p).astype(int))] and (np.abs(p % 1 - 0.5) > 1e-9).all() for p in middles)

    lines = [(a * spacing, b * spacing) for a, b in combinations(points, 2) if inside(a, b)]
    longest = max(np.linalg.norm(b - a) for a, b in lines)
    shortest = 0
    for a, b in (line for line in lines if np.linalg.norm(line[1] - line[0]) > longest - 1e-6):
        for c, d in lines:
            length = np.linalg.norm(d - c)
            if (
                length > shortest
                and 85 <= np.degrees(np.arccos(np.clip((b - a) @ (d - c) / longest / length, -1, 1))) <= 95
            ):
                where = np.linalg.solve(np.column_stack([b - a, c - d]), c - a)
                shortest = length if (np.abs(where - 0.5) <= 0.5 + 1e-9).all() else shortest
    return longest, shortest


@pytest.mark.parametrize("seed", range(20))
def test_diameters_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(13, 13)), rng.uniform(0.8, 2.5))
    region = field > np.percentile(field, rng.uniform(30, 70))
    enhancing = region & (rng.random(region.shape) < 0.85)
    spacing = rng.uniform(0.5, 2, 2) if seed % 2 else np.ones(2)
    found = slice_diameters(region, enhancing, np.diag(spacing))
    assert (found.long_mm, found.short_mm) == pytest.approx(brute_force(region, enhancing, spacing))
    assert np.linalg.norm((found.ends[:, 1] - found.ends[:, 0]) * spacing, axis=1) == pytest.approx(
        [found.long_mm, found.short_mm]
    )


def drawn(shape_of, spacing=(1, 1, 1), rotation=(0, 0, 0)):
    """Labels from a function of world x, y and z."""
    size = np.ceil(70 / np.array(spacing)).astype(int)
    axes = Rotation.from_euler("xyz", rotation, degrees=True).as_matrix() * spacing
    affine = nib.affines.from_matvec(axes, -axes @ (size / 2 - 0.3))
    world = nib.affines.apply_affine(affine, np.moveaxis(np.indices(size), 0, -1))
    return Image(np.asarray(shape_of(*np.moveaxis(world, -1, 0)), np.uint8), affine)


@pytest.mark.parametrize(
    ("spacing", "rotation"),
    [
        ((1, 1, 1), (0, 0, 0)),
        ((0.5, 0.8, 5), (0, 0, 0)),
        ((1, 1, 1), (0, 0, 30)),
        ((1, 1, 3), (90, 0, 0)),
        ((1, 1, 3), (0, 90, 0)),
    ],
    ids=["plain", "thick", "oblique", "coronal", "sagittal"],
)
def test_an_ellipsoid_is_measured_in_the_axial_plane(spacing, rotation):
    labels = drawn(lambda x, y, z: 3 * ((x / 20) ** 2 + (y / 12) ** 2 + (z / 30) ** 2 <= 1), spacing, rotation)
    (lesion,) = find_lesions(labels)
    voxel_mm = np.abs(labels.affine[:2, :3]).max()
    assert (lesion.long_mm, lesion.short_mm) == pytest.approx((40, 24), abs=max(voxel_mm, 1))
    assert lesion.volume_ml == pytest.approx(4 / 3 * np.pi * 20 * 12 * 30 / 1000, rel=0.02)
    assert np.ptp(lesion.ends_mm[..., 2]) < 1e-6


def ring(core, gap=0):
    def shape_of(x, y, z):
        radius = np.hypot(x, y)
        return (np.abs(z) < 8) * np.where(radius <= 16, core, 3 * ((radius <= 20) & ~((x > 0) & (np.abs(y) < gap))))

    return drawn(shape_of, (0.5, 0.5, 2))


@pytest.mark.parametrize("gap", [0, 3])
def test_a_diameter_crosses_enclosed_necrosis(gap):
    (lesion,) = find_lesions(ring(1, gap))
    assert (lesion.long_mm, lesion.short_mm) == pytest.approx((40, 40), abs=0.5)


@pytest.mark.parametrize("core", [0, 4], ids=["brain", "cavity"])
def test_a_diameter_never_crosses_cavity_or_brain(core):
    (lesion,) = find_lesions(ring(core))
    # The chord of the outer circle that touches the inner one; a quarter voxel on either radius moves it by 1 mm.
    assert lesion.long_mm == pytest.approx(2 * np.sqrt(20**2 - 16**2), abs=1.5)
    assert lesion.short_mm < 7
    assert not lesion.measurable


def test_a_crescent():
    crescent = drawn(
        lambda x, y, z: 3 * ((np.hypot(x / 12, y / 25) <= 1) & (np.hypot((x - 16) / 12, y / 50) > 1) & (np.abs(z) < 8))
    )
    (lesion,) = find_lesions(crescent)
    assert (lesion.long_mm, lesion.short_mm) == pytest.approx((50, 16), abs=1)


def test_necrosis_beside_enhancement_is_not_crossed():
    labels = drawn(lambda x, y, z: (np.hypot(x, y) <= 10) * (np.abs(z) < 8) * np.where(np.abs(x) > 6, 3, 1))
    assert [lesion.measurable for lesion in find_lesions(labels)] == [False, False]


@pytest.mark.parametrize(
    ("diameter", "slice_mm", "height", "expected"),
    [
        (8.5, 1, 9, False),
        (10.5, 1, 9, True),
        (10.5, 5, 9, True),
        (11, 6, 9, False),
        (12.5, 6, 9, True),
        (20, 5, 2.4, False),
    ],
)
def test_measurable(diameter, slice_mm, height, expected):
    labels = drawn(lambda x, y, z: 3 * ((np.hypot(x, y) <= diameter / 2) & (np.abs(z) < height)), (0.5, 0.5, slice_mm))
    assert find_lesions(labels)[0].measurable is expected


def test_volumes():
    labels = Image(
        np.repeat(np.arange(5, dtype=np.uint8), [100, 10, 20, 30, 40]).reshape(2, 10, 10), np.diag([-2, 5, 10, 1])
    )
    expected = {"necrosis_ml": 1, "flair_ml": 2, "enhancing_ml": 3, "cavity_ml": 4, "nonenhancing_ml": 3, "whole_ml": 6}
    assert vars(tumor_volumes(labels)) == expected


def test_a_cut_is_found_at_the_edge_of_the_image_or_inside_it():
    inside = np.linalg.norm(np.indices((80, 80, 80)) - 39.5, axis=0) < 35
    whole = Image(inside, np.diag([2.0, 2, 2, 1]))
    assert cut_area_cm2(whole) == 0
    for cut in (whole.with_data(inside[..., :40]), whole.with_data(inside & (np.arange(80) < 40))):
        assert cut_area_cm2(cut) == pytest.approx(np.pi * 7**2, rel=0.02)


def bar(start, stop, y=0):
    return np.argwhere(np.ones((stop - start, 8, 8))) + np.array([start, y, 0])


def test_ids_last_through_growth_merging_splitting_and_absence():
    tracks = track_lesions(
        {
            "a": [bar(0, 20), bar(40, 50), bar(0, 8, y=60)],
            "b": [bar(32, 60), bar(0, 22)],
            "c": [bar(0, 60), bar(0, 8, y=100)],
            "d": [bar(20, 60), bar(0, 6), bar(0, 8, y=60)],
        }
    )
    assert {name: [(track.lesion_id, track.change) for track in found] for name, found in tracks.items()} == {
        "a": [(1, "first"), (2, "first"), (3, "first")],
        "b": [(2, "same"), (1, "same")],
        "c": [(2, "merged"), (4, "new")],
        "d": [(2, "same"), (5, "split"), (3, "same")],
    }
    assert tracks["d"][1].overlaps == {"a": (1,), "b": (1,), "c": (2,)}


def test_overlap_scores_against_brute_force():
    rng, spacing = np.random.default_rng(0), np.array([1, 2, 3.0])
    a, b = (ndimage.gaussian_filter(rng.normal(size=(14, 14, 14)), 2) > 0.02 for _ in range(2))
    distances = cdist(*(np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in (a, b)))
    assert hd95_mm(a, b, spacing) == pytest.approx(max(np.percentile(distances.min(axis), 95) for axis in (0, 1)))
    empty = np.zeros_like(a)
    assert (dice(a, a), dice(a, empty), dice(empty, empty), hd95_mm(a, empty, spacing)) == (1, 0, 1, None)
