"""Training cases: exams as the network sees them at inference, with their targets."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bidsapp.files import read_json, write_file, write_json
from bidsapp.imaging.image import Image
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.resample import resample
from bidsapp.inference.brain import brain_input
from bidsapp.inference.inputs import bias_corrected, tumor_input
from bidsapp.inference.manifest import Model
from bidsapp.inference.tumor import Stack
from bidsapp.labels import CAVITY

FORMAT_VERSION = 1
EDGE_MM = 6.0  # distances to the brain's edge are learnt up to this far


@dataclass(frozen=True)
class TrainingCase:
    key: str  # a hash of all that it was made from
    patient: str
    session_id: str
    labelled: bool
    operated: bool
    spread: dict[str, float]  # for each channel, in order: its SD over its mean in the brain, or 0 if it is absent
    volume: np.ndarray  # float16: the channels, then the brain mask, then the target

    def inputs(self, sequences: list[str]) -> np.ndarray:
        return self.volume[[list(self.spread).index(name) for name in sequences]].astype(np.float32)

    @property
    def brain(self) -> np.ndarray:
        return self.volume[-2] > 0

    @property
    def target(self) -> np.ndarray:
        """Tumor labels; or the depth in mm below a surface that lies EDGE_MM outside the brain."""
        return self.volume[-1]

    @cached_property
    def foci(self) -> np.ndarray:
        """(n, 3) voxels worth centering a patch on: the target's, or without one the brightest."""
        coarse = self.volume[:, ::3, ::3, ::3].astype(np.float32)
        brightness = coarse[:-2].max(axis=0)
        wanted = coarse[-1] > 0 if coarse[-1].any() else brightness >= np.percentile(brightness, 99)
        return (3 * np.argwhere(wanted)).astype(np.int16)


def tumor_case(
    key: str, patient: str, session_id: str, stack: Stack, labels: Image | None, model: Model, *, operated: bool = False
) -> TrainingCase:
    images, spread = bias_corrected(model, stack.images, stack.brain), {}
    for name in model.sequences:
        values = images[name][stack.brain] if name in images else np.zeros(0)
        values = values[values != 0]
        spread[name] = float(values.std() / abs(values.mean())) if values.size else 0.0
    target = np.zeros(stack.grid.shape, np.uint8)
    if labels is not None:
        shares = [resample(labels.with_data(labels.data == value), stack.grid).data for value in range(CAVITY + 1)]
        target = np.argmax(shares, axis=0) * stack.brain
    inputs = tumor_input(model, images, stack.brain, stack.grid, stack.aligned)
    volume = np.concatenate([inputs, [stack.brain, target]], dtype=np.float16)
    return TrainingCase(
        key, patient, session_id, labels is not None, operated or bool((target == CAVITY).any()), spread, volume
    )


def brain_case(key: str, patient: str, session_id: str, head: Image, brain: Image | None, model: Model) -> TrainingCase:
    inputs, grid = brain_input(head, model)
    inside, depth = np.zeros(grid.shape, bool), np.zeros(grid.shape, np.float32)
    if brain is not None:
        spacing = brain.grid.spacing_mm
        half = spacing.min() / 2  # the edge lies between two voxel centers
        signed = np.where(brain.data, distance_mm(~brain.data, spacing) - half, half - distance_mm(brain.data, spacing))
        depth = resample(brain.with_data(signed.clip(-EDGE_MM, EDGE_MM) + EDGE_MM), grid).data
        inside = depth > EDGE_MM
    volume = np.concatenate([inputs, [inside, depth]], dtype=np.float16)
    return TrainingCase(key, patient, session_id, brain is not None, False, {"any": 1.0}, volume)


def store_case(folder: Path, case: TrainingCase) -> None:
    stream = io.BytesIO()
    np.save(stream, case.volume)
    write_file(folder / f"{case.key}.npy", stream.getvalue())
    facts = {name: getattr(case, name) for name in ("patient", "session_id", "labelled", "operated", "spread")}
    write_json(folder / f"{case.key}.json", facts | {"format_version": FORMAT_VERSION})


def stored_case(folder: Path, key: str) -> TrainingCase | None:
    """Mapped, not read, so that a cohort need not fit in memory."""
    if not (folder / f"{key}.json").exists():
        return None
    facts = read_json(folder / f"{key}.json")
    if facts.pop("format_version") != FORMAT_VERSION:
        return None
    return TrainingCase(key=key, volume=np.load(folder / f"{key}.npy", mmap_mode="r"), **facts)
