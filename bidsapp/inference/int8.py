"""Run a network's convolutions in 8-bit integers, which a CPU does twice as fast.

The ONNX file keeps its floating-point weights, for a GPU and for fine-tuning. It is rewritten as it is opened, from the
ranges of its activations, which the manifest holds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bidsapp.inference.graph import (
    Message,
    attribute,
    make_node,
    messages,
    nodes_reaching,
    parse_model,
    to_array,
    to_tensor,
)

Block = tuple[Message, Message, Message]  # Conv, BatchNormalization, Relu

# AVX2 adds two products of 8-bit numbers in 16 bits, which overflows unless one of them keeps to 7 bits.
LARGEST_WEIGHT = 63
CLIPPED_PERCENT = 0.001
CONTRIB = "com.microsoft"  # ONNX Runtime's own operators


def measure_ranges(content: bytes, samples: Iterable[np.ndarray], threads: int) -> dict[str, list[float]]:
    """The range of each tensor that `int8_graph` rounds, over inputs of shape (channels, x, y, z)."""
    model = parse_model(content)
    ends = [name for conv, _, relu in _blocks(model.graph) for name in (conv.input[0], relu.output[0])]
    names = list(dict.fromkeys(ends))
    model.graph.output.extend(messages().ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    lowest, highest = np.zeros(len(names)), np.zeros(len(names))
    for sample in samples:
        tensors = session.run(names, {model.graph.input[0].name: sample[None]})
        low, high = np.transpose([np.percentile(one, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT]) for one in tensors])
        lowest, highest = np.minimum(lowest, low), np.maximum(highest, high)
    return {
        name: [round(float(low), 3), max(round(float(high), 3), 0.001)]
        for name, low, high in zip(names, lowest, highest)
    }


def int8_graph(path: Path, ranges: Mapping[str, Sequence[float]]) -> bytes:
    """The network with its convolutions, and the steps between them, in integers."""
    model = parse_model(path.read_bytes())
    graph = model.graph
    rewriter = _Rewriter(graph, ranges)
    for node in graph.node:
        rewriter.add(node)
    nodes, needed = nodes_reaching(rewriter.nodes, graph.output[0].name)
    tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
    tensors += [to_tensor(values, name) for name, values in rewriter.constants.items() if name in needed]
    parts = {"name": graph.name, "node": nodes, "initializer": tensors, "input": graph.input, "output": graph.output}
    rewritten = messages().ModelProto(graph=parts, opset_import=model.opset_import, ir_version=model.ir_version)
    rewritten.opset_import.add(domain=CONTRIB, version=1)
    return rewritten.SerializeToString()


class _Rewriter:
    """Gives each tensor that has a range a twin, NAME.uint8. The nodes that are then of no use are dropped later."""

    def __init__(self, graph: Message, ranges: Mapping[str, Sequence[float]]) -> None:
        self.nodes: list[Message] = []
        self.constants: dict[str, np.ndarray] = {}
        self._ranges, self._weights = ranges, _weights(graph)
        self._makers = {node.output[0]: node for node in graph.node}
        self._blocks = {relu.output[0]: (conv, norm) for conv, norm, relu in _blocks(graph)}
        for name, (low, high) in ranges.items():
            self.constants[f"{name}.step"] = np.array((high - low) / 255, np.float32)
            self.constants[f"{name}.zero"] = np.array(round(-low * 255 / (high - low)), np.uint8)

    def add(self, node: Message) -> None:
        name = node.output[0]
        if name in self._blocks:
            self._block(name, *self._blocks[name])
        elif node.op_type == "Shape" and node.input[0] in self._ranges:
            self._node("Shape", [f"{node.input[0]}.uint8"], name).attribute.extend(node.attribute)
        else:
            self.nodes.append(node)
            if name in self._ranges and not self._upsample_and_join(node):
                self._node("QuantizeLinear", [name, *_scale(name)], f"{name}.uint8")

    def _block(self, name: str, conv: Message, norm: Message) -> None:
        gain, shift, mean, variance = (self._weights[part] for part in norm.input[1:])
        gain = gain / np.sqrt(variance + attribute(norm, "epsilon").f)
        kernel = self._weights[conv.input[1]] * gain[:, None, None, None, None]
        # The output's range starts at 0, so rounding to it is the Relu.
        integer = self._convolve(conv.input[0], kernel, shift - mean * gain, f"{name}.uint8", _scale(name))
        integer.attribute.extend(conv.attribute)
        self._node("DequantizeLinear", [f"{name}.uint8", *_scale(name)], name)

    def _upsample_and_join(self, join: Message) -> bool:
        """A U-Net's way up: ConvTranspose, any Slices, and Concat with the skip. False if `join` ends no such run."""
        if join.op_type != "Concat" or len(join.input) != 2 or join.input[1] not in self._ranges:
            return False
        cuts: list[Message] = []
        up = self._makers[join.input[0]]
        while up.op_type == "Slice":
            cuts.insert(0, up)
            up = self._makers[up.input[0]]
        if up.op_type != "ConvTranspose" or len(up.input) != 2 or list(attribute(up, "strides").ints) != [2] * 3:
            return False

        # It is a 1 x 1 x 1 convolution to the 8 voxels of a block, which are then moved to their places.
        name, scale, kernel = up.output[0], _scale(join.output[0]), self._weights[up.input[1]].astype(np.float32)
        inputs, outputs = kernel.shape[:2]
        pointwise = kernel.transpose(2, 3, 4, 1, 0).reshape(8 * outputs, inputs, 1, 1, 1)
        self._convolve(up.input[0], pointwise, np.zeros(8 * outputs, np.float32), f"{name}.blocks", scale)
        self.constants[f"{name}.split"] = np.array([0, 0, 0, 0, 2, 2, 2 * outputs], np.int64)
        self.constants[f"{name}.growth"] = np.array([1, 2, 2, 2, 0], np.int64)
        self.constants[f"{name}.channels"] = np.array([0, 0, 0, 0, outputs], np.int64)
        self._node("Transpose", [f"{name}.blocks"], f"{name}.last", perm=[0, 2, 3, 4, 1])
        self._node("Reshape", [f"{name}.last", f"{name}.split"], f"{name}.apart")
        self._node("Transpose", [f"{name}.apart"], f"{name}.placed", perm=[0, 1, 4, 2, 5, 3, 6])
        self._node("Shape", [f"{name}.last"], f"{name}.coarse")
        self._node("Mul", [f"{name}.coarse", f"{name}.growth"], f"{name}.fine")
        self._node("Add", [f"{name}.fine", f"{name}.channels"], f"{name}.shape")
        self._node("Reshape", [f"{name}.placed", f"{name}.shape"], f"{name}.merged")
        self._node("Transpose", [f"{name}.merged"], f"{name}.uint8", perm=[0, 4, 1, 2, 3])
        for cut in cuts:
            self._node("Slice", [f"{cut.input[0]}.uint8", *cut.input[1:]], f"{cut.output[0]}.uint8")
        first, skip = join.input
        parts = [f"{first}.uint8", *scale, f"{skip}.uint8", *_scale(skip)]
        self._node("QLinearConcat", [*scale, *parts], f"{join.output[0]}.uint8", domain=CONTRIB, axis=1)
        return True

    def _convolve(self, source: str, kernel: np.ndarray, bias: np.ndarray, output: str, scale: list[str]) -> Message:
        parts = _integer_kernel(kernel, bias / self.constants[f"{source}.step"])
        self.constants |= {f"{output}.{part}": values for part, values in parts.items()}
        own = [f"{output}.{part}" for part in ("kernel", "kernel_step", "kernel_zero")]
        return self._node("QLinearConv", [f"{source}.uint8", *_scale(source), *own, *scale, f"{output}.bias"], output)

    def _node(self, operator: str, inputs: list[str], output: str, **attributes: Any) -> Message:
        self.nodes.append(make_node(operator, inputs, output, **attributes))
        return self.nodes[-1]


def _scale(name: str) -> list[str]:
    return [f"{name}.step", f"{name}.zero"]


def _blocks(graph: Message) -> Iterator[Block]:
    makers = {node.output[0]: node for node in graph.node}
    for relu in (node for node in graph.node if node.op_type == "Relu"):
        norm = makers.get(relu.input[0])
        conv = makers.get(norm.input[0]) if norm and norm.op_type == "BatchNormalization" else None
        if norm and conv and conv.op_type == "Conv" and len(conv.input) == 2:
            yield conv, norm, relu


def _weights(graph: Message) -> dict[str, np.ndarray]:
    """The stored tensors, also under the names that they get once cast from half precision or shared."""
    weights = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Cast", "Identity") and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights


def _integer_kernel(kernel: np.ndarray, bias: np.ndarray) -> dict[str, np.ndarray]:
    """`bias` is in steps of the input."""
    filters = kernel.reshape(*kernel.shape[:2], -1)
    # The floor is for a dead channel, whose bias must still fit in 32 bits.
    step = np.maximum(np.abs(filters).max(axis=(1, 2)) / LARGEST_WEIGHT, (np.abs(bias) + 1) / 2**30)
    # Neighboring voxels are alike, so what counts most is the sum of each filter. Rounding running sums keeps it.
    whole = np.diff(np.cumsum(filters / step[:, None, None], axis=2).round(), axis=2, prepend=np.float32(0))
    return {
        "kernel": whole.astype(np.int8).reshape(kernel.shape),
        "kernel_step": step,
        "kernel_zero": np.zeros(len(step), np.int8),
        "bias": np.round(bias / step).astype(np.int32),
    }
