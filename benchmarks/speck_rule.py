"""The speck rule on cases that the network never saw.

    python benchmarks/speck_rule.py DATA_DIR WORK_DIR

WORK_DIR is that of cross_pseudo.py, whose `all_labels` models were each trained from scratch on half of the cases.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from packed_cases import read_packed

from bidsapp.cohort.agreement import mean_interval
from bidsapp.cohort.scores import score_masks
from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.tumor import make_stack, predict_tumor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    runtime, speck_ml, scores = Runtime("cpu", 1), load_model(bundled_folder() / "tumor").speck_ml, []
    for half in (0, 1):
        model = load_model(arguments.work / f"all_labels-{half}")
        for name in (arguments.work / f"unseen-{half}.txt").read_text().split():
            images, brain, truth = read_packed(arguments.data / "train" / f"{name}.npz")
            stack = make_stack(images, brain, model.spacing_mm)
            for limit in (0, speck_ml):
                found = predict_tumor(stack, brain, "before", replace(model, speck_ml=limit), runtime).labels
                whole = score_masks(found.data, truth.data, truth.grid)[0]
                scores.append([whole["dice"], whole["lesion_dice"]])
    for measure, values in zip(("dice", "lesion_dice"), np.array(scores).T):
        kept, dropped = values[::2], values[1::2]
        change = "{:+.4f} ({:+.4f} to {:+.4f})".format(*mean_interval(dropped - kept))
        print(f"whole tumor, {measure}: {kept.mean():.3f} -> {dropped.mean():.3f}; {change}; n = {len(kept)}")


if __name__ == "__main__":
    main()
