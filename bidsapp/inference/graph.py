"""Read and write ONNX graphs with ONNX's message classes alone.

`import onnx` takes most of a second, for number formats that no network here uses. Every run would pay it.
"""

import importlib.util
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

Message = Any  # a ModelProto, GraphProto, NodeProto or TensorProto
ELEMENT_TYPES = {1: "<f4", 2: "u1", 3: "i1", 6: "<i4", 7: "<i8", 10: "<f2"}  # by ONNX's numbers


@cache
def messages() -> Any:
    package = importlib.util.find_spec("onnx")
    spec = package and importlib.util.spec_from_file_location(
        "onnx_ml_pb2", Path(str(package.origin)).with_name("onnx_ml_pb2.py")
    )
    if not (spec and spec.loader):
        raise ImportError("onnx is not installed")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def parse_model(content: bytes) -> Message:
    return messages().ModelProto.FromString(content)


def make_node(
    operator: str, inputs: Sequence[str], output: str, domain: str = "", **values: int | list[int]
) -> Message:
    node, kinds = messages().NodeProto(op_type=operator, input=inputs, output=[output]), messages().AttributeProto
    node.domain = domain
    for name, value in values.items():
        if isinstance(value, int):
            node.attribute.add(name=name, type=kinds.INT, i=value)
        else:
            node.attribute.add(name=name, type=kinds.INTS, ints=value)
    return node


def attribute(node: Message, name: str) -> Message:
    return {one.name: one for one in node.attribute}[name]


def to_array(tensor: Message) -> np.ndarray:
    """Of a tensor that is stored as raw bytes, as torch stores them."""
    return np.frombuffer(tensor.raw_data, ELEMENT_TYPES[tensor.data_type]).reshape(tuple(tensor.dims))


def to_tensor(values: np.ndarray, name: str) -> Message:
    (kind,) = (number for number, code in ELEMENT_TYPES.items() if np.dtype(code) == values.dtype)
    return messages().TensorProto(name=name, dims=values.shape, data_type=kind, raw_data=values.tobytes())


def nodes_reaching(nodes: Sequence[Message], output: str) -> tuple[list[Message], set[str]]:
    """The nodes that the output depends on, and the tensors that they read."""
    kept, needed = [], {output}
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(node.input)
    return kept[::-1], needed
