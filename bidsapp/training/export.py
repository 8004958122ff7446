"""Torch network <-> ONNX file."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from bidsapp.errors import InputError


def export_onnx(network: torch.nn.Module, example_shape: tuple[int, ...], *, half: bool = False) -> bytes:
    """An ONNX model with dynamic spatial axes. With `half`, its kernels are stored in half precision.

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
        if half and len(tensor.dims) == 5:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    onnx.checker.check_model(model)
    return model.SerializeToString()


def load_weights(network: torch.nn.Module, path: Path) -> None:
    """Fill a network from the file that `export_onnx` made of one like it."""
    graph = onnx.load(path, load_external_data=False).graph
    tensors = {tensor.name.removesuffix(".half"): numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The exporter stores equal tensors once.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    for name, tensor in network.state_dict().items():
        if "heads." in name or name.endswith("num_batches_tracked"):
            continue  # only training uses these
        if name not in tensors or tensors[name].shape != tensor.shape:
            raise InputError(f"{path}: its tensor {name} does not fit the architecture in the manifest")
        tensor.copy_(torch.tensor(tensors[name]))
