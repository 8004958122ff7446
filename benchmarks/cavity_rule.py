"""How well the rule in bidsapp/inference/cavity.py tells cavities from necrosis. No network runs.

    python benchmarks/cavity_rule.py DATA_DIR

Each case of DATA_DIR/train is taken as a scan after surgery, twice: with a simulated cavity that is labelled necrosis,
which the rule should turn, and unchanged with its real label 1, which the rule should leave.
"""

import argparse
from pathlib import Path

import numpy as np
from packed_cases import operated, read_packed

from bidsapp.imaging.image import Image, cropped
from bidsapp.inference.cavity import settle_cavity
from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.labels import CAVITY, NECROSIS


def turned_ml(images: dict[str, Image], brain: Image, labels: Image, label: int) -> tuple[float, float, float]:
    """The volume of a label, and how much of it comes out as cavity with all sequences and with T1c alone."""
    model, labels = load_model(bundled_folder() / "tumor"), cropped(labels, 1)
    as_necrosis = labels.with_data(np.where(labels.data == CAVITY, np.uint8(NECROSIS), labels.data))
    volumes = [np.count_nonzero(labels.data == label) / 1000]
    for names in (images, ["t1c"]):
        arrays = {name: images[name].data for name in names}
        settled = settle_cavity(as_necrosis, arrays, brain.data, brain.grid, "after", model)
        volumes.append(np.count_nonzero(settled.data[labels.data == label] == CAVITY) / 1000)
    return tuple(volumes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    results = {"real label 1": [], "simulated cavity": []}
    for index, path in enumerate(sorted((parser.parse_args().data / "train").glob("*.npz"))):
        exam = read_packed(path)
        results["real label 1"].append(turned_ml(*exam, NECROSIS))
        results["simulated cavity"].append(turned_ml(*operated(exam, index, complete=index % 2 == 0), CAVITY))
    for name, rows in results.items():
        total, *turned = np.array([row for row in rows if row[0] >= 1]).T
        for inputs, part in zip(("all sequences", "T1c alone"), turned):
            print(
                f"{name}, {inputs}: mostly turned in {(part > total / 2).sum()} of {len(total)} cases of 1 mL or more"
            )


if __name__ == "__main__":
    main()
