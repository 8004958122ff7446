"""Average a fine-tuned network with the one that it started from, which gives back some of what it forgot.

python benchmarks/blend_weights.py START.onnx TUNED.onnx SHARE_OF_TUNED OUT.onnx
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper


def blend(start: Path, tuned: Path, share: float) -> bytes:
    before = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(start).graph.initializer}
    model = onnx.load(tuned)
    for tensor in model.graph.initializer:
        after = numpy_helper.to_array(tensor)
        mean = share * after.astype(np.float32) + (1 - share) * before[tensor.name].astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(mean.astype(after.dtype), tensor.name))
    return model.SerializeToString()


if __name__ == "__main__":
    Path(sys.argv[4]).write_bytes(blend(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])))
