"""A model whose answer on a clean patch is the target for the same patch with sequences lost or slices thickened.

Its probabilities are a far steadier target than a mask, so a short run can teach a network a new protocol without
making it forget the old one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsapp.errors import InputError
from bidsapp.inference.forward import forward, to_probabilities
from bidsapp.inference.manifest import Model, load_model
from bidsapp.inference.normalize import ZSCORE_LIMITS
from bidsapp.inference.runtime import Runtime
from bidsapp.labels import CAVITY
from bidsapp.training.networks import ARCHITECTURES


@dataclass(frozen=True)
class Teacher:
    model: Model
    runtime: Runtime

    def shares(self, z_scores: Mapping[str, np.ndarray], brain: np.ndarray) -> np.ndarray:
        """The probability of each label value, from 0 to the cavity's."""
        absent = np.zeros(brain.shape, np.float32)
        inputs = np.stack([z_scores.get(name, absent) for name in self.model.sequences], dtype=np.float32)
        logits = forward(self.model, self.runtime, inputs.clip(*ZSCORE_LIMITS) * brain)
        shares = np.zeros((CAVITY + 1, *brain.shape), np.float32)
        shares[list(self.model.label_values)] = to_probabilities(self.model, logits) * brain
        shares[0, ~brain] = 1
        return shares


def open_teacher(folder: Path, student: Model, threads: int) -> Teacher:
    model = load_model(folder)
    if {model.task, student.task} != {"tumor"} or model.architecture.get("name") not in ARCHITECTURES:
        raise InputError(f"{folder}: --teacher takes a bundled or trained tumor model, to teach a tumor model")
    if model.spacing_mm != student.spacing_mm:
        raise InputError(f"{folder}: it works at {model.spacing_mm[0]:g} mm, and so must the model that it teaches")
    return Teacher(model, Runtime("cpu", threads))
