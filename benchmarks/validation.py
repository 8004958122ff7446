"""The figures of docs/validation.md: python benchmarks/validation.py DATA [PART ...]

DATA is the test data folder. Parts: masks, registration, rescans, blurred_rescans, diameters, lumiere, rhuh.
"""

import itertools
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from bidsapp.cli.main import main
from bidsapp.cohort.agreement import classification, icc
from bidsapp.dataset.raw import ENDINGS, write_clinical, write_description, write_exam
from bidsapp.demo.phantom import random_motion, rescanned
from bidsapp.imaging.align import align_sequences
from bidsapp.imaging.image import points_mm
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.transforms import displacement_mm
from bidsapp.imaging.workers import Workers
from bidsapp.measure.lesions import find_lesions
from bidsapp.measure.overlap import dice


def run(*words):
    if main(list(map(str, words))):
        sys.exit(1)


def read(path):
    return pd.read_csv(path, sep="\t")


def preop_exams(data):
    for folder in sorted(data.glob("bids/preop/sub-*")):
        yield (
            folder.name,
            {
                name: read_image(folder / f"ses-preop/anat/{folder.name}_ses-preop_{end}.nii.gz")
                for name, end in ENDINGS.items()
            },
        )


def masks(data, work):
    for name in ("control", "head"):
        run(data / "bids" / name, work / name, "participant")
    for path in sorted(data.glob("bids/control/derivatives/**/*.nii.gz")):
        found = read_image(next(work.rglob(path.name)))
        print(path.name, "Dice", round(dice(resample_labels(read_image(path), found.grid).data > 0, found.data > 0), 3))
    tumor = read_image(next(data.glob("bids/head/derivatives/**/*.nii.gz")))
    brain = resample_labels(read_image(next(work.glob("head/**/*brain_mask.nii.gz"))), tumor.grid)
    print("head: share of the tumor in the brain mask", brain.data[tumor.data > 0].mean())


def registration(data, work):
    """The other sequences moved 10 mm and 8 degrees, and cut to 5 mm slices."""
    rng, rows = np.random.default_rng(1), []
    with closing(Workers(2)) as workers:
        for subject, images in preop_exams(data):
            t1c = images.pop("t1c")
            motions = {name: random_motion(t1c.grid.center_mm, rng, 10, 8) for name in images}
            thick = t1c.grid.respaced((1, 1, 5))
            moved = {name: resample(resample(images[name].moved(motions[name]), t1c.grid), thick) for name in images}
            for name, fit in align_sequences(moved | {"t1c": t1c}, "t1c", t1c.with_data(t1c.data > 0), workers).items():
                errors = displacement_mm(fit.moving_to_fixed @ motions[name], points_mm(t1c)[::50])
                rows.append({"subject": subject, "sequence": name, "mean_mm": errors.mean(), "max_mm": errors.max()})
    table = pd.DataFrame(rows)
    print(table.round(2), table.describe().round(2), sep="\n")


def rescans(data, work, order=3):
    """Simulated double baselines: each case again, moved 5 mm and 5 degrees, with new noise and bias."""

    def moved(image, pose):
        to_source = np.linalg.solve(pose @ image.affine, image.affine)
        return image.with_data(ndimage.affine_transform(image.data, to_source, order=order).clip(min=0))

    rng = np.random.default_rng(0)
    write_description(work / "bids", "simulated rescans")
    for subject, images in preop_exams(data):
        grid = images["t1c"].grid
        pose = random_motion(grid.center_mm, rng, 5, 5)
        brain = resample(images["t1c"].with_data(images["t1c"].data > 0).moved(pose), grid).data > 0.5
        again = {name: rescanned(moved(image, pose), rng) for name, image in images.items()}
        write_exam(work / "bids", subject, "ses-1", images)
        write_exam(
            work / "bids",
            subject,
            "ses-2",
            {name: image.with_data(image.data * brain) for name, image in again.items()},
        )
        write_clinical(
            work / "bids", subject, [{"session_id": f"ses-{n}", "day": 3 * n, "timepoint": "preop"} for n in (1, 2)]
        )
    for level in ("participant", "group"):
        run(work / "bids", work / "out", level)
    burden = read(work / "out/group/burden.tsv")
    for name in ("enhancing_ml", "nonenhancing_ml", "flair_ml", "spd_mm2"):
        pairs = burden[name].to_numpy().reshape(-1, 2)
        print(name, "ICC", np.round(icc(pairs), 4), "change %", (100 * (pairs[:, 1] / pairs[:, 0] - 1)).round(1))
    print(read(work / "out/group/response.tsv")[1::2][["participant_id", "rano_2d", "rano_volume", "btrads"]])


def blurred_rescans(data, work):
    """The same with linear interpolation, which makes the second scan less sharp than the first."""
    rescans(data, work, order=1)


def diameters(data, work):
    for path in sorted(data.glob("bids/preop/derivatives/**/*.nii.gz")):
        image = read_image(path)
        labels = image.with_data(image.data.round().astype(np.uint8))
        start = time.perf_counter()
        lesions = find_lesions(labels)
        print(
            path.name,
            f"{time.perf_counter() - start:.3f} s, {len(lesions)} lesions, largest",
            lesions[0].long_mm,
            lesions[0].short_mm,
        )


def lumiere(data, work):
    visits = read(data / "tables/lumiere_visits.tsv")
    visits.drop(columns="rating").to_csv(work / "blind.tsv", sep="\t", index=False)
    rated = visits["rating"].isin(["CR", "PR", "SD", "PD"]) & visits["enhancing_ml"].notna()
    # Its days count from the week of surgery.
    visits.drop(columns="rating").assign(rt_end_day=70).to_csv(work / "assumed_rt.tsv", sep="\t", index=False)
    for version, table in itertools.product(("2010", "2.0"), ("assumed_rt", "blind")):
        run("respond", work / f"{table}.tsv", work / "calls.tsv", "--rano", version)
        calls = read(work / "calls.tsv")[rated]
        expert, ours = visits["rating"][rated] == "PD", calls["rano_volume"].fillna("").str.endswith("PD")
        result = classification(expert.tolist(), ours.tolist())
        print(
            f"RANO {version}, {table}: n",
            rated.sum(),
            {name: round(result[name], 3) for name in ("kappa", "balanced_accuracy")},
        )
        print("  expert (not PD, PD) down, ours across:", result["confusion"].tolist())
    missed = calls[expert & ~ours].join(visits["enhancing_ml"])
    causes = np.select(
        [
            missed["rano_volume"].fillna("baseline") == "baseline",
            missed["enhancing_ml"] < 1,
            missed["enhancing_from_nadir_percent"] < 0,
        ],
        ["is the baseline", "under 1 mL", "smaller than the nadir"],
        "grew under 40%",
    )
    print("missed PD:", pd.Series(causes).value_counts().to_dict())
    print("  of these, non-enhancing up 40% or more:", (missed["nonenhancing_from_nadir_percent"] >= 40).sum())
    extra = calls[~expert & ours]
    operated = visits[visits["timepoint"] == "postop"].set_index(["participant_id", "session_id"]).index
    against_postop = pd.MultiIndex.from_frame(extra[["participant_id", "enhancing_nadir_session"]]).isin(operated)
    print(
        "extra PD:",
        len(extra),
        "; nadir is the post-operative scan:",
        against_postop.sum(),
        "; by day 168:",
        (extra["day"] <= 168).sum(),
    )


def rhuh(data, work):
    table = read(data / "tables/rhuh.tsv")
    visits = [
        table.assign(session_id=session, day=day, enhancing_ml=table[name])
        for session, day, name in (("preop", 0, "preop_enhancing_ml"), ("postop", 2, "residual_enhancing_ml"))
    ]
    pd.concat(visits)[["participant_id", "session_id", "day", "enhancing_ml"]].to_csv(
        work / "visits.tsv", sep="\t", index=False
    )
    run("respond", work / "visits.tsv", work / "calls.tsv")
    ours = read(work / "calls.tsv")["resected_percent"][len(table) :].to_numpy()
    print(
        len(table),
        "patients; largest difference in percent resected",
        np.abs(ours - table["eor_percent"]).max().round(3),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (masks, registration, rescans, blurred_rescans, diameters, lumiere, rhuh)}
    for name in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(sys.argv[1]), Path(folder))
