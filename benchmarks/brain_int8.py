"""Measure the bundled brain model's `int8_ranges`, and compare its masks with and without them on other scans.

python benchmarks/brain_int8.py DATA_DIR
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from bidsapp.demo.phantom import Tumor, simulate_exam
from bidsapp.imaging.image import Image
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.nifti import read_image
from bidsapp.inference.brain import brain_input, predict_brain
from bidsapp.inference.int8 import measure_ranges
from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.inference.runtime import Runtime
from bidsapp.measure.overlap import dice


def scans(data: Path, *patterns: str) -> list[Image]:
    paths = [path for pattern in patterns for path in sorted(data.glob(f"bids/{pattern}.nii.gz"))]
    return [with_zero_background(read_image(path)) for path in paths]


def main(data: Path) -> None:
    model, runtime = replace(load_model(bundled_folder() / "brain"), int8_ranges={}), Runtime("cpu", 1)
    simulated = simulate_exam([Tumor((25, -20, 20), 18, 28)], np.random.default_rng(0), spacing_mm=2).images
    heads = [simulated["t1c"], *scans(data, "control/*/ses-1/anat/*", "followup/sub-01/ses-preop/anat/*T2w")]
    inputs = [brain_input(head, model)[0] for head in heads]
    padded = [np.pad(one, [(0, 0), *((0, -side % model.size_multiple) for side in one.shape[1:])]) for one in inputs]
    ranges = {"model.onnx": measure_ranges((model.folder / "model.onnx").read_bytes(), padded, 1)}
    print(json.dumps(ranges))
    for head in scans(data, "control/*/ses-2/anat/*", "head/sub-*/anat/*"):
        masks = [predict_brain(head, one, runtime)[0].data for one in (model, replace(model, int8_ranges=ranges))]
        print(f"Dice {dice(*masks):.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
