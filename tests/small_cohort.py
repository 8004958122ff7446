"""Small simulated data sets with supplied masks, on which a run takes a second or two."""

from functools import cache

import numpy as np

from bidsapp.dataset.raw import write_clinical, write_description, write_exam, write_masks
from bidsapp.demo.phantom import Tumor, random_motion, simulate_exam

LEFT, RIGHT = (-26, 20, 24), (27, -44, 27)


@cache
def phantom(*tumors):
    return simulate_exam(list(tumors), np.random.default_rng(0), spacing_mm=2.5)


def add_exam(root, subject, session, *tumors, sequences=("t1c",), seed=None):
    """The images go to root/bids and the true masks to root/masks. With a seed, the head lies elsewhere."""
    made = phantom(*(tumors or [Tumor(LEFT, 12, 20)]))
    pose = np.eye(4) if seed is None else random_motion(made.brain.grid.center_mm, np.random.default_rng(seed), 25, 10)
    write_description(root / "bids", "simulated")
    write_exam(root / "bids", subject, session, {name: made.images[name].moved(pose) for name in sequences})
    write_masks(root / "masks", subject, session, {"brain": made.brain.moved(pose), "tumor": made.labels.moved(pose)})
    return made


def add_series(root, subject, *visits):
    """Each visit is its day, then its tumors."""
    for number, (_, *tumors) in enumerate(visits, 1):
        add_exam(root, subject, f"ses-{number}", *tumors, seed=number)
    write_clinical(root / "bids", subject, [{"session_id": f"ses-{n}", "day": v[0]} for n, v in enumerate(visits, 1)])


def arguments(root, level="participant", out="out"):
    return [root / "bids", root / out, level, "--derivatives", root / "masks"]
