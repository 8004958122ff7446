"""The tables of the tumor model's card.

    python benchmarks/model_card.py DATA_DIR [--model DIR] [--only CONDITION ...]

The six cases of DATA_DIR/bids/preop come stripped and aligned, so only the tumor step runs.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from packed_cases import Exam, operated

from bidsapp.cohort.scores import score_masks
from bidsapp.dataset.exams import find_exam
from bidsapp.dataset.names import find_subjects
from bidsapp.imaging.image import Image, bounding_box, canonical, volume_ml
from bidsapp.imaging.morphology import fill_holes
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample
from bidsapp.inference.manifest import Model, bundled_folder, load_model
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.tumor import make_stack, predict_tumor
from bidsapp.labels import CAVITY, ENHANCING, REGIONS

RUNTIME = Runtime("cpu", 1)


def validation_exams(root: Path) -> Iterator[Exam]:
    for subject in find_subjects(root):
        paths = find_exam(root, subject, "ses-preop", {}).images
        images = {name: canonical(read_image(path)) for name, path in paths.items()}
        labels = canonical(read_image(next(root.glob(f"derivatives/reference/{subject}/*/anat/*_dseg.nii.gz"))))
        box = bounding_box((images["t1c"].data != 0) | (labels.data != 0), 6)
        images, labels = {name: image.crop(box) for name, image in images.items()}, labels.crop(box)
        brain = labels.with_data(fill_holes(images["t1c"].data != 0))
        yield images, brain, labels.with_data(labels.data.astype(np.uint8))


def without(*names: str) -> Callable[[Exam, int], Exam]:
    return lambda exam, _: ({name: image for name, image in exam[0].items() if name not in names}, *exam[1:])


def thick(exam: Exam, _: int) -> Exam:
    """The mask is still drawn and scored at 1 mm."""
    return {name: resample(image, image.grid.respaced((1, 1, 6))) for name, image in exam[0].items()}, *exam[1:]


def healthy_half(exam: Exam, _: int) -> Exam:
    """The half with less tumor, and its mirror image."""
    images, brain, labels = exam
    middle = len(brain.data) // 2
    step = 1 if np.count_nonzero(labels.data[:middle]) < np.count_nonzero(labels.data[middle:]) else -1

    def doubled(image: Image) -> Image:
        half = image.data[::step][:middle]
        return image.with_data(np.concatenate([half, half[::-1]]))

    return {name: doubled(image) for name, image in images.items()}, doubled(brain), doubled(labels)


CONDITIONS = {
    "full": (without(), "before"),
    "mirrored": (without(), "before"),
    "specks-kept": (without(), "before"),
    "phase-unknown": (without(), None),
    "no-t1": (without("t1"), "before"),
    "no-t2": (without("t2"), "before"),
    "no-flair": (without("flair"), "before"),
    "t1c-alone": (without("t1", "t2", "flair"), "before"),
    "6-mm": (thick, "before"),
    "simulated-surgery": (lambda exam, seed: operated(exam, seed, complete=False), "after"),
    "simulated-complete-resection": (lambda exam, seed: operated(exam, seed, complete=True), "after"),
    "healthy-half": (healthy_half, None),
}
SETTINGS = {"mirrored": {"mirror_axes": [0]}, "specks-kept": {"speck_ml": 0}}


def report(name: str, exams: list[Exam], model: Model) -> None:
    change, phase = CONDITIONS[name]
    model = replace(model, **SETTINGS.get(name, {}))
    scores, volumes = [], []
    for seed, exam in enumerate(exams):
        images, brain, truth = change(exam, seed)
        found = predict_tumor(make_stack(images, brain, model.spacing_mm), brain, phase, model, RUNTIME).labels
        scores += score_masks(found.data, truth.data, truth.grid)
        kinds = ((ENHANCING,), (CAVITY,), REGIONS["whole"])
        volumes.append([volume_ml(one.with_data(np.isin(one.data, kind))) for kind in kinds for one in (found, truth)])
    print(name)
    for measure in ("dice", "lesion_dice"):
        for region in dict.fromkeys(row["region"] for row in scores):
            values = [row[measure] for row in scores if row["region"] == region and row[measure] is not None]
            print(f"  {measure} {region} {np.mean(values):.3f}", end=";")
        print()
    columns = np.array(volumes).T
    for kind, ours, theirs in zip(("enhancing", "cavity", "whole"), columns[::2], columns[1::2]):
        print(f"  {kind} mL {ours.round(2).tolist()}, reference {theirs.round(2).tolist()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=bundled_folder() / "tumor")
    parser.add_argument("--only", nargs="+", choices=list(CONDITIONS), default=list(CONDITIONS))
    arguments = parser.parse_args()
    exams, model = list(validation_exams(arguments.data / "bids/preop")), load_model(arguments.model)
    for name in arguments.only:
        report(name, exams, model)


if __name__ == "__main__":
    main()
