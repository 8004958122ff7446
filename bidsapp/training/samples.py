"""Random, augmented patches of the cases."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from bidsapp.inference.manifest import Model
from bidsapp.inference.necrosis import ENCLOSURE, open_necrosis
from bidsapp.inference.normalize import ZSCORE_LIMITS
from bidsapp.inference.slices import THICK_FROM, Slices, interior, sharpened
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, LABELS, NECROSIS
from bidsapp.training.augment import cut_short, random_points, reach, rescanned, shifted, thick_slices, values_at
from bidsapp.training.cases import EDGE_MM, TrainingCase
from bidsapp.training.recipe import Recipe
from bidsapp.training.surgery import operate
from bidsapp.training.teacher import Teacher

FOCUS_SHARE, THICK_SHARE, SHIFT_SHARE, ABSENT_SHARE, SHORT_SHARE = 0.8, 0.4, 0.25, 0.1, 0.05
# The sequences that a patch may have, and how often. Each but the first can still be lost, at ABSENT_SHARE.
PROTOCOLS = {
    ("t1c", "t1", "t2", "flair"): 0.54,
    ("t1c",): 0.12,
    ("flair", "t1", "t2"): 0.1,
    ("flair",): 0.2,
    ("t2", "t1"): 0.04,
}
THICK_MM = (2.5, 6.5)
STRIPPED_SHARE = 0.5
CROSS_PSEUDO_STREAM, EXAMPLE_STREAM = 2, 3
EXAMPLES = 16

Batch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Batches:
    """The batches of a step depend only on the seed and the step's number, so a resumed run gets the same ones."""

    cases: Sequence[TrainingCase]
    model: Model
    recipe: Recipe
    fold: int
    teacher: Teacher | None = None

    def labelled(self, step: int, stream: int) -> Batch:
        return self._draw([case for case in self.cases if case.labelled], step, stream)

    def unlabelled(self, step: int) -> Batch:
        return self._draw([case for case in self.cases if not case.labelled], step, CROSS_PSEUDO_STREAM)

    def examples(self) -> Iterator[np.ndarray]:
        """Inputs that span what the network has seen."""
        for step in range(math.ceil(EXAMPLES / self.recipe.batch_size)):
            yield from self.labelled(step, EXAMPLE_STREAM)[0]

    def _draw(self, cases: list[TrainingCase], step: int, stream: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, self.fold, step, stream])
        make = partial(tumor_sample, teacher=self.teacher) if self.model.task == "tumor" else brain_sample
        drawn = rng.integers(len(cases), size=self.recipe.batch_size)
        inputs, targets = zip(*(make(rng, cases[index], self.model, self.recipe) for index in drawn))
        return np.stack(inputs, dtype=np.float32), np.stack(targets, dtype=np.float32)


def tumor_sample(
    rng: Generator, case: TrainingCase, model: Model, recipe: Recipe, teacher: Teacher | None = None
) -> Batch:
    """Inputs, and a share for each of the model's labels. The z-scores keep the whole brain's scale."""
    spacing_mm = recipe.spacing_mm
    points = random_points(rng, _center(rng, case, recipe), recipe.patch_voxels, spacing_mm)
    box = reach(points, case.target.shape)
    source = case.volume[:, *box].astype(np.float32)
    patch = values_at(np.concatenate([source[:-1], [source[-1] == value for value in LABELS.values()]]), points, box)
    count = len(case.spread)
    brain, shares = patch[count] > 0.5, patch[count + 1 :]
    labels = np.concatenate([1 - shares.sum(axis=0, keepdims=True), shares]).argmax(axis=0).astype(np.uint8)

    kept = _protocol(rng, case, model)
    seen = {name for name in case.spread if case.spread[name]} if teacher else kept
    images = {name: 1 + scores * case.spread[name] for name, scores in zip(case.spread, patch) if name in seen}
    if not case.operated and rng.random() < recipe.surgery_share:
        images, labels = operate(rng, images, labels, brain, spacing_mm)
    if teacher:
        target = teacher.shares({name: (image - 1) / case.spread[name] for name, image in images.items()}, brain)
    else:
        target = labels * brain == np.arange(CAVITY + 1)[:, None, None, None]
    target = _learnable(target.astype(np.float32), kept, model)
    images = {name: image for name, image in images.items() if name in kept}

    thick = _thick_sequences(rng, list(images), spacing_mm)
    # In a scan that comes stripped, slabs at the edge mix brain with nothing, and its outline takes them in.
    stripped, outline = rng.random() < STRIPPED_SHARE, brain
    if stripped and (first := thick.get("t1c") or thick.get("flair")):
        outline = thick_slices(brain.astype(np.float32), first.axis, first.voxels) > 0.25
    inputs = np.zeros((len(model.sequences), *labels.shape), np.float32)
    for channel, name in enumerate(model.sequences):
        if name not in images:
            continue
        image = rescanned(rng, images[name], spacing_mm)
        if name in thick:
            image = _thickened(rng, image * brain if stripped else image, brain, thick[name], model)
        scores = (image - 1) / case.spread[name]
        # The labels lie on the post-contrast T1, so only the others can be out of place.
        if name != "t1c" and rng.random() < SHIFT_SHARE:
            scores = shifted(scores, rng.normal(0, 1, 3) / spacing_mm)
        scores = (scores * rng.uniform(0.85, 1.15) + rng.uniform(-0.1, 0.1)).clip(*ZSCORE_LIMITS) * outline
        inputs[channel] = cut_short(rng, scores) if name != "t1c" and rng.random() < SHORT_SHARE else scores
    return inputs, target


def _learnable(shares: np.ndarray, sequences: set[str], model: Model) -> np.ndarray:
    """From a share for each label value, to one for each of the model's labels, as far as the sequences show them."""
    if "t1c" not in sequences:
        shares[FLAIR] += shares[NECROSIS] + shares[ENHANCING]
        shares[[NECROSIS, ENHANCING]] = 0
    elif not {"t2", "flair"} & sequences:
        unproven = open_necrosis(shares.argmax(axis=0), ENCLOSURE)
        shares[FLAIR, unproven] += shares[NECROSIS, unproven]
        shares[NECROSIS, unproven] = 0
    # A label that the model lacks counts as background.
    shares[0] += np.delete(shares, model.label_values, axis=0).sum(axis=0)
    return shares[list(model.label_values)]


def _protocol(rng: Generator, case: TrainingCase, model: Model) -> set[str]:
    """The sequences that one patch keeps. A protocol that the case or the model cannot follow keeps them all."""
    present = {name for name in model.sequences if case.spread[name]}
    first, *others = list(PROTOCOLS)[rng.choice(len(PROTOCOLS), p=list(PROTOCOLS.values()))]
    if first not in present:
        return present
    return present & {first, *model.required, *(name for name in others if rng.random() > ABSENT_SHARE)}


def _thick_sequences(rng: Generator, names: list[str], spacing_mm: float) -> dict[str, Slices]:
    if rng.random() > THICK_SHARE:
        return {}
    axis = int(rng.choice(3, p=[0.15, 0.15, 0.7]))
    voxels = {name: rng.uniform(*THICK_MM) / spacing_mm for name in names if rng.random() < 0.85}
    return {name: Slices(axis, count) for name, count in voxels.items() if count > THICK_FROM}


def _thickened(rng: Generator, image: np.ndarray, brain: np.ndarray, slices: Slices, model: Model) -> np.ndarray:
    """Thick slices as inference prepares them. Averaging lowers the SD, so their z-scores come out higher."""
    thick = sharpened(thick_slices(image, slices.axis, slices.voxels), slices, model.thick_slice_sharpening)
    inside = interior(brain, slices)
    if not inside.any() or not (spread := thick[inside].std()):
        return thick
    return 1 + (thick - 1) * (image[brain].std() / spread * rng.uniform(1, 1.1))


def brain_sample(rng: Generator, case: TrainingCase, model: Model, recipe: Recipe) -> Batch:
    """The input, and the signed distance to the brain's edge in mm."""
    points = random_points(rng, _center(rng, case, recipe), recipe.patch_voxels, recipe.spacing_mm)
    box = reach(points, case.target.shape)
    head, _, depth = values_at(case.volume[:, *box], points, box)
    head = rescanned(rng, 2 * head, recipe.spacing_mm).clip(min=0) * (head > 0) / 2
    if rng.random() < THICK_SHARE:
        head = thick_slices(head, rng.choice(3), rng.uniform(*THICK_MM) / recipe.spacing_mm)
    # Unless it sees some, the network fails on scans that come already stripped.
    if case.labelled and rng.random() < 0.1:
        head = head * (depth > EDGE_MM)
    return (head * rng.uniform(0.85, 1.15)).clip(max=2)[None], (depth - EDGE_MM)[None]


def _center(rng: Generator, case: TrainingCase, recipe: Recipe) -> np.ndarray:
    if rng.random() < FOCUS_SHARE:
        return rng.choice(case.foci) + rng.uniform(-0.25, 0.25, 3) * recipe.patch_voxels
    return rng.uniform(0.15, 0.85, 3) * case.target.shape
