"""Fine-tune the bundled tumor model on DATA_DIR/train through `gliometry train`, on a CPU.

    python benchmarks/fine_tune.py DATA_DIR SCRATCH_DIR MODEL_DIR --minutes 45 [other options of gliometry train]

The packed cases are written to SCRATCH_DIR as a BIDS data set, without those that `packed_cases.held_out` names.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from packed_cases import held_out, read_packed

from bidsapp.files import write_file, write_json
from bidsapp.imaging.nifti import encode_image

SUFFIXES = {"t1": "T1w", "t1c": "ce-gad_T1w", "t2": "T2w", "flair": "FLAIR"}
RECIPE = ["--from=bundled", "--patch-voxels=80", "--batch-size=2", "--surgery-share=0.25", "--half-size", "--int8"]


def write_bids(data: Path, root: Path) -> None:
    if (root / "dataset_description.json").exists():
        return
    for number, path in enumerate(sorted((data / "train").glob("*.npz"))):
        if path in held_out(data):
            continue
        images, brain, labels = read_packed(path)
        stem = f"sub-{number:02}/anat/sub-{number:02}"
        files = {f"{stem}_{SUFFIXES[name]}": image for name, image in images.items()}
        files[f"derivatives/labels/{stem}_desc-brain_mask"] = brain
        files[f"derivatives/labels/{stem}_desc-tumor_dseg"] = labels
        for name, image in files.items():
            # The cases are cropped to the brain, and a scan has some background around it.
            padded = image.with_data(np.pad(image.data, 4).astype(np.uint8))
            write_file(root / f"{name}.nii.gz", encode_image(padded))
    write_json(root / "dataset_description.json", {"Name": "BraTS training cases", "BIDSVersion": "1.10.1"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for name in ("data", "scratch", "model"):
        parser.add_argument(name, type=Path)
    arguments, options = parser.parse_known_args()
    write_bids(arguments.data, arguments.scratch)
    train = ["train", arguments.scratch, arguments.model, "--labels", arguments.scratch / "derivatives/labels"]
    subprocess.run([sys.executable, "-m", "bidsapp", *train, *RECIPE, *options], check=True)


if __name__ == "__main__":
    main()
