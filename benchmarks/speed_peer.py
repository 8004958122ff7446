"""The leanest stack that a user would assemble, for timing: python benchmarks/speed_peer.py ANAT_DIR

Default ANTs rigid registration of three sequences, then HD-GLIO's architecture with random weights: 8 passes of
128^3, with no mirroring, no brain extraction and no outputs.
"""

import sys
import tempfile
import time
from pathlib import Path

import ants
import torch
from monai.networks.nets import DynUNet

start = time.perf_counter()
paths = sorted(Path(sys.argv[1]).glob("*.nii.gz"), key=lambda path: "ce-" not in path.name)
fixed, *others = (ants.resample_image(ants.image_read(str(path)), (1, 1, 1)) for path in paths)
with tempfile.TemporaryDirectory() as folder:
    for moving in others:
        ants.registration(fixed, moving, "Rigid", outprefix=f"{folder}/")

registered = time.perf_counter()
network = DynUNet(3, 4, 3, [3] * 6, [1] + [2] * 5, [2] * 5, filters=[30, 60, 120, 240, 320, 320]).eval()
with torch.inference_mode():
    for _ in range(8):
        network(torch.randn(1, 4, 128, 128, 128))
print(f"registration {registered - start:.0f} s, network {time.perf_counter() - registered:.0f} s")
