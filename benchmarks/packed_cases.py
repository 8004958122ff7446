"""Read the BraTS cases in the test data's train/ folder.

Each .npz holds `labels` (the tumor label, plus 8 inside the brain) and, for each sequence, a lossy WebP mosaic of
axial slices, 12 to a row. The grid is RAS at 1 mm.
"""

import io
from pathlib import Path

import numpy as np
from PIL import Image as Picture

from bidsapp.imaging.image import Image
from bidsapp.inference.tumor import make_stack
from bidsapp.labels import SEQUENCES
from bidsapp.training.cases import TrainingCase, tumor_case
from bidsapp.training.recipe import Recipe
from bidsapp.training.surgery import operate
from bidsapp.training.train import untrained_model

Exam = tuple[dict[str, Image], Image, Image]  # sequences, brain, labels


def read_packed(path: Path) -> Exam:
    with np.load(path) as packed:
        codes = packed["labels"]
        width, height, depth = codes.shape
        images = {}
        for name in SEQUENCES:
            sheet = np.asarray(Picture.open(io.BytesIO(packed[name].tobytes())).convert("L"))
            corners = [(index // 12 * width, index % 12 * height) for index in range(depth)]
            slices = [sheet[top : top + width, left : left + height] for top, left in corners]
            # In the brain, 0 would mean that the sequence does not reach there.
            images[name] = Image(np.stack(slices, axis=-1).clip(min=1) * (codes >= 8).astype(np.float32), np.eye(4))
    return images, Image(codes >= 8, np.eye(4)), Image((codes % 8).astype(np.uint8), np.eye(4))


def held_out(data: Path) -> list[Path]:
    """Eight cases that fine-tuning leaves out, to compare runs on. The network's first training saw them all."""
    return sorted((data / "train").glob("*.npz"))[4::8]


def training_cases(data: Path, recipe: Recipe) -> list[TrainingCase]:
    model, cases = untrained_model(recipe), []
    for path in sorted((data / "train").glob("*.npz")):
        images, brain, labels = read_packed(path)
        cases.append(
            tumor_case(path.stem, path.stem, "n/a", make_stack(images, brain, model.spacing_mm), labels, model)
        )
    return cases


def operated(exam: Exam, seed: int, *, complete: bool) -> Exam:
    """A 1 mm RAS exam after simulated surgery."""
    images, brain, labels = exam
    scaled = {name: image.data / image.data[brain.data].mean() for name, image in images.items()}
    after, truth = operate(np.random.default_rng(seed), scaled, labels.data, brain.data, 1, complete=complete)
    images = {name: brain.with_data(data.clip(min=0.01) * brain.data) for name, data in after.items()}
    return images, brain, brain.with_data(truth)
