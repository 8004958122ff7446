"""The side and lobe of a lesion, from the Harvard-Oxford cortical atlas."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial import KDTree

from bidsapp.imaging.image import Image, points_mm

# The atlas's 48 regions by number. The cingulate gyrus goes with the lobe that lies over it.
LOBES = {
    "frontal": (1, 3, 4, 5, 6, 7, 25, 26, 27, 28, 29, 33, 41, 42),
    "insula": (2,),
    "temporal": (8, 9, 10, 11, 12, 13, 14, 15, 16, 34, 35, 37, 38, 39, 44, 45, 46),
    "parietal": (17, 18, 19, 20, 21, 30, 31, 43),
    "occipital": (22, 23, 24, 32, 36, 40, 47, 48),
}
NO_LOBE = "deep or infratentorial"
REACH_MM = 15
ONE_SIDED_SHARE = 0.75


@dataclass(frozen=True)
class Atlas:
    tree: KDTree
    lobes: np.ndarray  # of each point in the tree, and last of a point that is near none


def make_atlas(cortex: Image) -> Atlas:
    names = {region: lobe for lobe, regions in LOBES.items() for region in regions}
    coarse = Image(cortex.data[::2, ::2, ::2].round().astype(int), cortex.affine @ np.diag([2, 2, 2, 1]))
    lobes = [names.get(region, NO_LOBE) for region in coarse.data[coarse.data != 0].tolist()]
    return Atlas(KDTree(points_mm(coarse)), np.array([*lobes, NO_LOBE]))


def locate(lesion_mm: np.ndarray, to_template: np.ndarray, atlas: Atlas) -> tuple[str, str]:
    """The side and the lobe where most of the (n, 3) points lie."""
    points = apply_affine(to_template, lesion_mm[:: len(lesion_mm) // 2000 + 1])
    _, nearest = atlas.tree.query(points, distance_upper_bound=REACH_MM)
    lobe = Counter(atlas.lobes[nearest].tolist()).most_common(1)[0][0]
    right = (points[:, 0] > 0).mean()
    if right >= ONE_SIDED_SHARE:
        return "right", lobe
    return ("left" if right <= 1 - ONE_SIDED_SHARE else "midline"), lobe
