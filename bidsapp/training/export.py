"""Torch network -> ONNX file."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper


def export_onnx(network: torch.nn.Module, example_shape: tuple[int, ...]) -> bytes:
    """An ONNX model with dynamic spatial axes whose kernels are stored in half precision.

    `example_shape` is (channels, x, y, z). Nothing is folded, so every tensor keeps its torch name and can be
    read back for fine-tuning; ONNX Runtime folds the casts and batch norms when it opens the file.
    """
    axes = {2: "x", 3: "y", 4: "z"}
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, *example_shape),),
            stream,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": axes, "output": axes},
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 5:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    onnx.checker.check_model(model)
    return model.SerializeToString()
