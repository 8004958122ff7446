"""Polynomial bias correction beside a coarse N4, on the held-out training cases under simulated curved shading.

OPENBLAS_NUM_THREADS=1 ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS=1 python benchmarks/bias_field.py DATA_DIR
"""

import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import ants
import numpy as np
from model_card import shaded
from packed_cases import held_out, read_packed

from bidsapp.imaging.bias import remove_bias


def coarse_n4(image: np.ndarray, brain: np.ndarray) -> np.ndarray:
    head, mask = (ants.from_numpy(one.astype(np.float32)) for one in (image, brain))
    convergence = {"iters": [20, 20], "tol": 1e-4}
    return ants.n4_bias_field_correction(head, mask, shrink_factor=4, convergence=convergence).numpy()


METHODS = {f"degree {degree}": partial(remove_bias, spacing_mm=np.ones(3), degree=degree) for degree in (1, 2, 3)}
METHODS["N4"] = coarse_n4


def main(data: Path) -> None:
    exams = [read_packed(path) for path in held_out(data)[:4]]
    print("sequence, method: SD of the shading that is left, %; change in the tumor's contrast, %; CPU seconds")
    for name, (title, correct) in product(("t1c", "flair"), METHODS.items()):
        rows = []
        for exam in exams:
            image, brain, tumor = exam[0][name].data, exam[1].data, exam[2].data > 0
            began = time.process_time()
            plain = correct(image, brain)
            seconds = time.process_time() - began
            left = np.log(correct(shaded(None)(exam, 0)[0][name].data, brain)[brain] / plain[brain]).std()
            gain = np.log(plain[brain] / image[brain])
            rows.append([100 * left, 100 * (gain[tumor[brain]].mean() - gain[~tumor[brain]].mean()), seconds])
        print("{}, {}: {:.1f}; {:+.1f}; {:.2f}".format(name, title, *np.mean(rows, axis=0)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
