"""The calls into ANTs. They belong in a worker process (see workers.py): ANTs holds the interpreter lock, and
repeats its result only on one thread."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp.errors import InputError
from bidsapp.imaging.image import Image
from bidsapp.imaging.transforms import RAS_TO_LPS, translation

SEED = 1
# Shrink factors, smoothing, iterations, and the share of voxels that the metric samples.
Stage = tuple[str, str, str, float]


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """For the files that ANTs insists on writing. A worker's temporary folder is --work-dir, if that was given."""
    return tempfile.TemporaryDirectory(prefix="gliometry-")


def to_ants(image: Image) -> Any:
    import ants

    affine, spacing_mm = RAS_TO_LPS @ image.affine, image.grid.spacing_mm
    return ants.from_numpy(
        image.data.astype(np.float32), tuple(affine[:3, 3]), tuple(spacing_mm), affine[:3, :3] / spacing_mm
    )


def fit_linear(fixed: Image, mask: Image, moving: Image, stages: list[tuple[str, Stage]]) -> np.ndarray:
    """Mutual-information registration inside `mask`. Returns the matrix that carries moving points to fixed ones."""
    import ants

    # ANTs turns about the world's origin, which a header can put a meter away from the head.
    centered = translation(-fixed.grid.center_mm)
    images = [to_ants(image.moved(centered)) for image in (fixed, moving, mask)]
    fixed_at, moving_at, mask_at = map(ants.internal.get_pointer_string, images)
    with scratch_folder() as folder:
        arguments = ["-d", "3", "--float", "1", "--random-seed", str(SEED), "-u", "0", "-x", f"[{mask_at},NA]"]
        for transform, (shrink, smoothing, iterations, share) in stages:
            arguments += ["-t", transform, "-m", f"Mattes[{fixed_at},{moving_at},1,32,Random,{share},0]"]
            arguments += ["-f", shrink, "-s", smoothing, "-c", f"[{iterations},1e-5,6]"]
        try:
            ants.registration([*arguments, "-o", f"{folder}/"], None)
        except RuntimeError as error:
            raise InputError("registration failed: the two images hardly overlap") from error
        result = ants.read_transform(str(Path(folder, "0GenericAffine.mat")))
    fixed_to_moving = np.eye(4)
    fixed_to_moving[:3, :3] = result.parameters[:9].reshape(3, 3)
    center = result.fixed_parameters
    fixed_to_moving[:3, 3] = result.parameters[9:] + center - fixed_to_moving[:3, :3] @ center
    return np.linalg.inv(RAS_TO_LPS @ fixed_to_moving @ RAS_TO_LPS @ centered) @ centered
