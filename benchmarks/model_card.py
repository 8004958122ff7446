"""The tables of the tumor model's card.

    python benchmarks/model_card.py DATA_DIR [--model DIR] [--only CONDITION ...]

The six cases of DATA_DIR/bids/preop, and the later scans of bids/followup, come stripped and aligned, so only the
tumor step runs. They are for scoring alone: compare runs with --held-out.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from packed_cases import Exam, held_out, operated, read_packed

from bidsapp.cohort.scores import score_masks
from bidsapp.dataset.exams import find_exam
from bidsapp.dataset.names import find_subjects
from bidsapp.imaging.image import Image, bounding_box, canonical, volume_ml
from bidsapp.imaging.morphology import distance_mm, fill_holes
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.inference.manifest import Model, bundled_folder, load_model
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.tumor import make_stack, predict_tumor
from bidsapp.labels import CAVITY, ENHANCING, NECROSIS, REGIONS

RUNTIME = Runtime("cpu", 2)
COIL, COIL_WIDTH = (0.8, 0.5, 0.3), 0.6  # the image runs from -1 to 1
CLEAR_ML = 1  # of true enhancement, from which a change in percent means something
KINDS = ((ENHANCING,), REGIONS["whole"], (CAVITY,))

Change = Callable[[Exam, int], Exam]


def bids_exams(root: Path, session: str) -> Iterator[Exam]:
    for subject in find_subjects(root):
        paths = find_exam(root, subject, session, {}).images
        images = {name: canonical(read_image(path)) for name, path in paths.items()}
        labels = canonical(read_image(next(root.glob(f"derivatives/*/{subject}/{session}/anat/*_dseg.nii.gz"))))
        box = bounding_box((images["t1c"].data != 0) | (labels.data != 0), 6)
        images, labels = {name: image.crop(box) for name, image in images.items()}, labels.crop(box)
        brain = labels.with_data(fill_holes(images["t1c"].data != 0))
        yield images, brain, labels.with_data(labels.data.astype(np.uint8))


def tuning_exams(data: Path) -> list[Exam]:
    """The training cases that fine-tuning leaves out, and three that no training saw, whose labels a model made."""
    return [*map(read_packed, held_out(data)), *bids_exams(data / "bids/followup", "ses-preop")]


def without(*names: str) -> Change:
    return lambda exam, _: ({name: image for name, image in exam[0].items() if name not in names}, *exam[1:])


def thick(slice_mm: float) -> Change:
    """Axial slices made by averaging. As in a run, the mask is drawn on the thick grid."""

    def change(exam: Exam, _: int) -> Exam:
        images, brain, labels = exam
        grid = brain.grid.respaced((1, 1, slice_mm))
        images = {name: resample(image, grid) for name, image in images.items()}
        return images, Image(fill_holes(images["t1c"].data != 0), grid.affine), labels

    return change


def shaded(axis: int | None) -> Change:
    """Signal that varies 3:1 over the brain: along an axis, or falling with the distance from a coil."""

    def change(exam: Exam, _: int) -> Exam:
        images, brain, labels = exam
        places = np.meshgrid(*(np.linspace(-1, 1, side) for side in brain.data.shape), indexing="ij")
        if axis is None:
            gain = np.exp(-sum((place - coil) ** 2 for place, coil in zip(places, COIL)) / (2 * COIL_WIDTH**2))
        else:
            gain = places[axis]
        gain = (1 + 2 * (gain - gain[brain.data].min()) / np.ptp(gain[brain.data])).astype(np.float32)
        return {name: image.with_data(image.data * gain) for name, image in images.items()}, brain, labels

    return change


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
    "float": (without(), "before"),
    "specks-kept": (without(), "before"),
    "phase-unknown": (without(), None),
    "no-t1": (without("t1"), "before"),
    "no-t2": (without("t2"), "before"),
    "no-flair": (without("flair"), "before"),
    "t1c-alone": (without("t1", "t2", "flair"), "before"),
    "no-contrast": (without("t1c"), "before"),
    "flair-alone": (without("t1", "t1c", "t2"), "before"),
    "t2-alone": (without("t1", "t1c", "flair"), "before"),
    "3-mm": (thick(3), "before"),
    "5-mm": (thick(5), "before"),
    "shading-x": (shaded(0), "before"),
    "shading-y": (shaded(1), "before"),
    "shading-z": (shaded(2), "before"),
    "shading-curved": (shaded(None), "before"),
    "simulated-surgery": (lambda exam, seed: operated(exam, seed, complete=False), "after"),
    "simulated-complete-resection": (lambda exam, seed: operated(exam, seed, complete=True), "after"),
    "healthy-half": (healthy_half, None),
}
SETTINGS = {"mirrored": {"mirror_axes": [0]}, "float": {"int8_ranges": {}}, "specks-kept": {"speck_ml": 0}}


def report(name: str, exams: list[Exam], model: Model, phase: str | None, change: Change) -> np.ndarray:
    """Prints the scores. Returns a row for each exam: mL of enhancing, whole tumor and cavity, ours and then true."""
    scores, volumes, stray_ml = [], [], []
    for seed, exam in enumerate(exams):
        images, brain, truth = change(exam, seed)
        found = predict_tumor(make_stack(images, brain, model.spacing_mm), brain, phase, model, RUNTIME).labels
        volumes.append([volume_ml(one.with_data(np.isin(one.data, kind))) for one in (found, truth) for kind in KINDS])
        found = resample_labels(found, truth.grid)
        scores += score_masks(found.data, truth.data, truth.grid)
        far = distance_mm(np.isin(truth.data, REGIONS["core"]), truth.grid.spacing_mm) > 3
        stray_ml.append(round(volume_ml(found.with_data(far & (found.data == NECROSIS))), 2))
    print(name)
    for measure, region in product(("dice", "lesion_dice"), dict.fromkeys(row["region"] for row in scores)):
        values = [row[measure] for row in scores if row["region"] == region and row[measure] is not None]
        print(f"  {measure} {region} {np.mean(values):.4f} {np.round(values, 3).tolist()}")
    columns = np.round(volumes, 2).T
    for kind, ours, theirs in zip(("enhancing", "whole", "cavity"), columns[:3], columns[3:]):
        print(f"  {kind} mL {ours.tolist()}, reference {theirs.tolist()}")
    print(f"  mL of label 1 over 3 mm from the reference's core {stray_ml}", flush=True)
    return np.array(volumes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=bundled_folder() / "tumor")
    parser.add_argument("--only", nargs="+", choices=[*CONDITIONS, "followup"], default=[*CONDITIONS, "followup"])
    parser.add_argument("--held-out", action="store_true", help="use the cases for comparing runs, in preop's place")
    arguments = parser.parse_args()
    data, model, full = arguments.data, load_model(arguments.model), None
    exams = tuning_exams(data) if arguments.held_out else list(bids_exams(data / "bids/preop", "ses-preop"))
    for name in (name for name in CONDITIONS if name in arguments.only):
        change, phase = CONDITIONS[name]
        volumes = report(name, exams, replace(model, **SETTINGS.get(name, {})), phase, change)
        if name == "full":
            full = volumes
        elif full is not None:
            clear = full[:, 3] >= CLEAR_ML
            for kind, percent in zip(("enhancing", "whole"), 100 * (volumes[clear, :2] / full[clear, :2] - 1).T):
                print(f"  {kind} against full, % {percent.round(1).tolist()}; mean size {np.abs(percent).mean():.1f}")
    if "followup" in arguments.only:
        report("followup", list(bids_exams(data / "bids/followup", "ses-followup")), model, "after", without())


if __name__ == "__main__":
    main()
