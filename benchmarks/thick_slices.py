"""Fit a tumor model's `thick_slice_logit`: the one under which 5 mm slices change the enhancing volume least.

    python benchmarks/thick_slices.py DATA_DIR [--model DIR]

It uses the cases of `model_card.py --held-out` that have clear enhancement, and never bids/preop.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from model_card import CLEAR_ML, thick, tuning_exams
from packed_cases import Exam

from bidsapp.imaging.image import volume_ml
from bidsapp.inference.manifest import Model, bundled_folder, load_model
from bidsapp.inference.runtime import Ranges, Runtime
from bidsapp.inference.tumor import make_stack, predict_tumor
from bidsapp.labels import ENHANCING

CANDIDATES = np.arange(-5, 1) / 20


class LastOutput(Runtime):
    """The candidates act after the network, so it need run only once for them all."""

    inputs = output = np.zeros(0)

    def run(self, path: Path, inputs: np.ndarray, int8_ranges: Ranges | None = None) -> np.ndarray:
        if not np.array_equal(inputs, self.inputs):
            self.inputs, self.output = inputs, super().run(path, inputs, int8_ranges)
        return self.output.copy()


def enhancing_ml(exam: Exam, models: list[Model], runtime: Runtime) -> np.ndarray:
    images, brain, _ = exam
    stack = make_stack(images, brain, models[0].spacing_mm)
    masks = (predict_tumor(stack, brain, "before", model, runtime).labels for model in models)
    return np.array([volume_ml(mask.with_data(mask.data == ENHANCING)) for mask in masks])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=bundled_folder() / "tumor")
    arguments = parser.parse_args()
    model, runtime, changes = load_model(arguments.model), LastOutput("cpu", 2), []
    candidates = [replace(model, thick_slice_logit=value) for value in CANDIDATES]
    for exam in tuning_exams(arguments.data):
        if volume_ml(exam[2].with_data(exam[2].data == ENHANCING)) >= CLEAR_ML:
            thin = enhancing_ml(exam, [model], runtime)
            changes.append(100 * (enhancing_ml(thick(5)(exam, 0), candidates, runtime) / thin - 1))
    sizes = np.abs(changes).mean(axis=0)
    for value, size, percent in zip(CANDIDATES, sizes, np.transpose(changes)):
        print(f"{value:+.2f}: mean size {size:.1f}%; {percent.round(1).tolist()}")
    print(f"thick_slice_logit: {CANDIDATES[sizes.argmin()]}")


if __name__ == "__main__":
    main()
