"""A model's raw output for a whole, normalized volume."""

import numpy as np

from bidsapp.errors import InputError
from bidsapp.inference.manifest import Model
from bidsapp.inference.runtime import Runtime


def forward(model: Model, runtime: Runtime, inputs: np.ndarray) -> np.ndarray:
    """(sequences, x, y, z) -> (labels, x, y, z), in one pass with the volume centered in zeros."""
    shape = np.array(inputs.shape[1:])
    extra = 2 * model.margin_voxels + -(shape + 2 * model.margin_voxels) % model.size_multiple
    padded = np.pad(inputs, [(0, 0), *((side // 2, side - side // 2) for side in extra)])
    output = runtime.run(model.folder / next(iter(model.files)), padded)
    if output.shape != (len(model.labels), *padded.shape[1:]) or not np.isfinite(output[:, ::4, ::4, ::4]).all():
        raise InputError(f"{model.folder}: its output is not a finite value for each of its labels at each voxel")
    return output[:, *(slice(side // 2, side // 2 + size) for side, size in zip(extra, shape))]
