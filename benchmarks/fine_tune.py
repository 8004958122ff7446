"""Fine-tune the bundled tumor model on DATA_DIR/train, briefly enough for a CPU.

python benchmarks/fine_tune.py DATA_DIR MODEL_DIR
python benchmarks/model_card.py DATA_DIR --model MODEL_DIR --only full simulated-surgery
"""

import argparse
from pathlib import Path

from packed_cases import training_cases

from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.training.recipe import Machine, Recipe
from bidsapp.training.train import continuing, train_model

RECIPE = Recipe(steps=120, patch_voxels=96, batch_size=2, learning_rate=3e-5, bfloat16=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    start = load_model(bundled_folder() / "tumor")
    recipe = continuing(RECIPE, start)
    train_model(training_cases(arguments.data, recipe), recipe, Machine(), arguments.model, arguments.model, start)


if __name__ == "__main__":
    main()
