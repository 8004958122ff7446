"""Cross-pseudo supervision against supervised training, with most labels hidden.

    python benchmarks/cross_pseudo.py DATA_DIR WORK_DIR

The 64 cases of DATA_DIR/train are split in two by patient. Small networks are trained from scratch on each half and
scored on the other. Every arm is a pair of networks, with the same seeds and number of steps.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from packed_cases import training_cases

from bidsapp.cohort.agreement import mean_interval
from bidsapp.files import write_file
from bidsapp.inference.runtime import Runtime
from bidsapp.labels import REGIONS
from bidsapp.training.cases import TrainingCase
from bidsapp.training.recipe import Machine, Recipe
from bidsapp.training.train import held_out_patients, score_case, train_model

RECIPE = Recipe(
    steps=1000, spacing_mm=2, filters=(24, 32, 48), patch_voxels=32, learning_rate=5e-3, surgery_share=0, bfloat16=True
)
ARMS = {"supervised": (6, 0.0), "cross_pseudo": (6, 1.0), "all_labels": (32, 0.0)}  # labels kept, weight


def hidden(case: TrainingCase) -> TrainingCase:
    volume = case.volume.copy()
    volume[-1] = 0
    return replace(case, labelled=False, volume=volume)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    cases, runtime = training_cases(arguments.data, RECIPE), Runtime("cpu", 1)
    dice: dict[str, list[list[float]]] = {arm: [] for arm in ARMS}
    for half, unseen in enumerate(held_out_patients(cases, 2, seed=0)):
        seen = [cases[index] for index in np.random.default_rng(half).permutation(len(cases))]
        seen = [case for case in seen if case.patient not in unseen]
        write_file(arguments.work / f"unseen-{half}.txt", "\n".join(sorted(unseen)))
        for arm, (kept, weight) in ARMS.items():
            folder = arguments.work / f"{arm}-{half}"
            recipe = replace(RECIPE, seed=half, cross_pseudo_weight=weight)
            model, _ = train_model(seen[:kept] + list(map(hidden, seen[kept:])), recipe, Machine(), folder, folder)
            scores = [score_case(model, case, runtime) for case in cases if case.patient in unseen]
            dice[arm] += [[row["dice"] for row in rows] for rows in scores]
            print(f"half {half}, {arm}:", np.mean(dice[arm][-len(unseen) :], axis=0).round(3), flush=True)
    table = {arm: np.array(values) for arm, values in dice.items()}
    table["cross_pseudo - supervised"] = table["cross_pseudo"] - table["supervised"]
    print("| Arm |", " | ".join(REGIONS), "|")
    for arm, values in table.items():
        cells = ["{:.3f} ({:.3f} to {:.3f})".format(*mean_interval(column)) for column in values.T]
        print(f"| {arm} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
