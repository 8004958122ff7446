"""Recurrence maps end to end, on real anatomy with simulated surgery and simulated regrowth.

    python benchmarks/recurrence_planted.py DATA WORK [OPTIONS OF `gliometry recurrence train`]

The tumor core of each pre-operative case becomes a cavity. The FLAIR abnormality near it regrows in a random
direction, and the follow-up is bent and moved. In one cohort the post-operative FLAIR has a fine texture where the
tumor will regrow; the other is the same without it. This shows that the code works, and nothing about patients.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from bidsapp.demo.phantom import random_motion
from bidsapp.files import write_file
from bidsapp.imaging.image import bounding_box, points_mm
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.nifti import encode_image, read_image
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, NECROSIS

ENDINGS = {"t1": "T1w", "t1c": "ce-gad_T1w", "t2": "T2w", "flair": "FLAIR"}
FLUID = {"t1": 0.3, "t1c": 0.3, "t2": 2.2, "flair": 0.3}  # of the brain's median
NOISE, TEXTURE = 0.02, 0.1  # of the brain's median; the texture has a mean of 0
REACH_MM, REGROWING_SHARE, BEND_MM = 6, 0.35, 5


def operated(data, subject, planted, sequences=tuple(ENDINGS)):
    """The images after surgery, the brain, the labels, and the voxels that will regrow."""
    rng, stem = np.random.default_rng(int(subject[4:])), f"{subject}/ses-preop/anat/{subject}_ses-preop"
    images = {name: read_image(data / f"bids/preop/{stem}_{ENDINGS[name]}.nii.gz") for name in sequences}
    box = bounding_box(images["t1c"].data, 6)
    labels = read_image(data / f"bids/preop/derivatives/reference/{stem}_desc-tumor_dseg.nii.gz").crop(box)
    brain = ndimage.binary_fill_holes(images["t1c"].data[box] > 0)
    cavity = np.isin(labels.data, (NECROSIS, ENHANCING))
    labels = labels.with_data(np.where(cavity, CAVITY, labels.data).astype(np.uint8))

    regrows = (labels.data == FLAIR) & (distance_mm(cavity, labels.grid.spacing_mm) <= REACH_MM)
    offsets = points_mm(labels.with_data(regrows)) - points_mm(labels.with_data(cavity)).mean(axis=0)
    facing = offsets @ rng.normal(size=3) / np.linalg.norm(offsets, axis=1)
    regrows[regrows] = facing >= np.quantile(facing, 1 - REGROWING_SHARE)
    texture = TEXTURE * regrows * rng.standard_normal(brain.shape, np.float32)
    for name, image in images.items():
        values, level = image.data[box], np.median(image.data[box][brain])
        added = NOISE * rng.standard_normal(brain.shape, np.float32) + (planted and name == "flair") * texture
        values = np.abs(np.where(cavity, FLUID[name] * level, values) + level * added) * brain
        images[name] = labels.with_data(values.astype(np.float32))
    return images, labels.with_data(brain), labels, regrows


def followup(t1c, brain, labels, regrows, seed):
    """The later T1, brain and labels, and for each of their voxels the place that it came from, in mm."""
    rng = np.random.default_rng(seed)
    level = np.median(t1c.data[brain.data])
    # The tissue around the cavity shifts, as when a cavity collapses; then the head moves.
    center = points_mm(labels.with_data(labels.data == CAVITY)).mean(axis=0)
    places = apply_affine(t1c.affine, np.moveaxis(np.indices(t1c.data.shape), 0, -1))
    direction = rng.normal(size=3)
    falloff = np.exp(-((places - center) ** 2).sum(axis=-1, keepdims=True) / (2 * 30**2))
    origins = places + falloff * BEND_MM * direction / np.linalg.norm(direction)
    voxels = np.moveaxis(apply_affine(np.linalg.inv(t1c.affine), origins), -1, 0)
    grown = np.where(regrows, ENHANCING, labels.data).astype(np.uint8)
    inside, grown = (ndimage.map_coordinates(one, voxels, order=0) for one in (brain.data, grown))
    head = ndimage.map_coordinates(np.where(regrows, 1.9 * level, t1c.data), voxels, order=1)
    bias = 1 + 0.1 * np.linspace(-1, 1, head.shape[1])[:, None]
    head = (np.abs(head * bias + NOISE * level * rng.standard_normal(head.shape)) * inside).astype(np.float32)
    motion = random_motion(t1c.grid.center_mm, rng, 8, 6)
    return *(t1c.with_data(one).moved(motion) for one in (head, inside, grown)), origins


def write_session(root, subject, session, images, brain, labels):
    stem = f"{subject}/ses-{session}/anat/{subject}_ses-{session}"
    for name, image in images.items():
        write_file(root / f"{stem}_{ENDINGS[name]}.nii.gz", encode_image(image))
    write_file(root / f"derivatives/masks/{stem}_desc-brain_mask.nii.gz", encode_image(brain))
    write_file(root / f"derivatives/masks/{stem}_desc-tumor_dseg.nii.gz", encode_image(labels))


def write_cohort(data, root, subjects, planted, sequences=tuple(ENDINGS)):
    """Returns each subject's voxels that regrow."""
    write_file(root / "dataset_description.json", json.dumps({"Name": "Simulated surgery", "BIDSVersion": "1.10.1"}))
    write_file(root / "derivatives/masks/dseg.tsv", "index\tname\n2\tflair\n3\tenhancing\n4\tcavity\n")
    rows = [f"{subject}\t0\t{'AB'[index % 2]}\n" for index, subject in enumerate(subjects)]
    write_file(root / "participants.tsv", "".join(["participant_id\tsurgery_day\tsite\n", *rows]))
    truth = {}
    for subject in subjects:
        images, brain, labels, truth[subject] = operated(data, subject, planted, sequences)
        write_session(root, subject, "postop", images, brain, labels)
        head, *masks, _ = followup(images["t1c"], brain, labels, truth[subject], int(subject[4:]))
        write_session(root, subject, "later", {"t1c": head}, *masks)
        sessions = "session_id\tday\treader_rano\nses-postop\t2\tn/a\nses-later\t240\tPD\n"
        write_file(root / f"{subject}/{subject}_sessions.tsv", sessions)
    return truth


def label_dice(out, subject, truth):
    found = read_image(out / f"{subject}/ses-postop/anat/{subject}_ses-postop_desc-regrowth_mask.nii.gz").data > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def main(data, work, *options):
    run = [sys.executable, str(Path(__file__).parents[1] / "run.py")]
    subjects = [f"sub-{number:02d}" for number in range(1, 7)]
    for name, planted in (("planted", True), ("null", False)):
        bids, out, model = (work / name / part for part in ("simulated", "out", "model"))
        truth = write_cohort(data, bids, subjects, planted)
        subprocess.run([*run, bids, out, "participant", "-d", bids / "derivatives/masks", "--nprocs", "1"], check=True)
        (model / "manifest.json").unlink(missing_ok=True)
        train = ["recurrence", "train", bids, out, model, "--folds", "6", "--nprocs", "1", *options]
        subprocess.run([*run, *train], check=True)
        print(f"{name}: Dice of the labels with the truth", [f"{label_dice(out, *item):.2f}" for item in truth.items()])
        with (model / "summary.tsv").open() as stream:
            for row in csv.DictReader(stream, delimiter="\t"):
                if row["metric"] in ("auc", "f1"):
                    limits = [f"{float(row[key]):.3f}" for key in ("mean", "low", "high")]
                    print(name, row["level"], row["metric"], row["predictor"], *limits, sep="\t", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
