"""Run a network's convolutions in 8-bit integers, which a CPU does twice as fast.

The ONNX file keeps its floating-point weights, for a GPU and for fine-tuning. It is rewritten as it is opened, from the
ranges of its activations, which the manifest holds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, helper, numpy_helper

Block = tuple[NodeProto, NodeProto, NodeProto]  # Conv, BatchNormalization, Relu

# AVX2 adds two products of 8-bit numbers in 16 bits, which overflows unless one of them keeps to 7 bits.
LARGEST_WEIGHT = 63
CLIPPED_PERCENT = 0.001


def measure_ranges(content: bytes, samples: Iterable[np.ndarray], threads: int) -> dict[str, list[float]]:
    """The range of each tensor that `int8_graph` rounds, over inputs of shape (channels, x, y, z)."""
    model = onnx.load_from_string(content)
    ends = [name for conv, _, relu in _blocks(model.graph) for name in (conv.input[0], relu.output[0])]
    names = list(dict.fromkeys(ends))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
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
    """The network with each run of Conv, BatchNormalization and Relu as one QLinearConv."""
    model = onnx.load(path)
    graph = model.graph
    weights = _weights(graph)
    blocks = {relu.output[0]: (conv, norm) for conv, norm, relu in _blocks(graph)}
    constants: dict[str, np.ndarray] = {}
    for name, (low, high) in ranges.items():
        constants[f"{name}.step"] = np.array((high - low) / 255, np.float32)
        constants[f"{name}.zero"] = np.array(round(-low * 255 / (high - low)), np.uint8)

    def rounded(name: str) -> list[str]:
        return [f"{name}.uint8", f"{name}.step", f"{name}.zero"]

    nodes = []
    for node in graph.node:
        name = node.output[0]
        if name in blocks:
            conv, norm = blocks[name]
            kernel = _integer_kernel(conv, norm, weights, float(constants[f"{conv.input[0]}.step"]))
            constants |= {f"{name}.{part}": values for part, values in kernel.items()}
            own = [f"{name}.{part}" for part in ("kernel", "kernel_step", "kernel_zero", "step", "zero", "bias")]
            # The output's range starts at 0, so rounding to it is the Relu.
            nodes.append(helper.make_node("QLinearConv", [*rounded(conv.input[0]), *own], [f"{name}.uint8"]))
            nodes[-1].attribute.extend(conv.attribute)
            nodes.append(helper.make_node("DequantizeLinear", rounded(name), [name]))
            continue
        nodes.append(node)
        if name in ranges:
            nodes.append(helper.make_node("QuantizeLinear", [name, *rounded(name)[1:]], [f"{name}.uint8"]))

    nodes, needed = _reaching(nodes, graph.output[0].name)
    tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
    tensors += [numpy_helper.from_array(values, name) for name, values in constants.items() if name in needed]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors)
    return helper.make_model(
        rewritten, opset_imports=model.opset_import, ir_version=model.ir_version
    ).SerializeToString()


def _blocks(graph: onnx.GraphProto) -> Iterator[Block]:
    makers = {node.output[0]: node for node in graph.node}
    for relu in (node for node in graph.node if node.op_type == "Relu"):
        norm = makers.get(relu.input[0])
        conv = makers.get(norm.input[0]) if norm and norm.op_type == "BatchNormalization" else None
        if norm and conv and conv.op_type == "Conv" and len(conv.input) == 2:
            yield conv, norm, relu


def _weights(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """The stored tensors, also under the names that they get once cast from half precision or shared."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Cast", "Identity") and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights


def _integer_kernel(
    conv: NodeProto, norm: NodeProto, weights: Mapping[str, np.ndarray], input_step: float
) -> dict[str, np.ndarray]:
    gain, shift, mean, variance = (weights[name] for name in norm.input[1:])
    epsilon = next(attribute.f for attribute in norm.attribute if attribute.name == "epsilon")
    gain = gain / np.sqrt(variance + epsilon)
    shape = weights[conv.input[1]].shape
    kernel = weights[conv.input[1]].reshape(*shape[:2], -1) * gain[:, None, None]
    bias = (shift - mean * gain) / np.float32(input_step)
    # The floor is for a dead channel, whose bias must still fit in 32 bits.
    step = np.maximum(np.abs(kernel).max(axis=(1, 2)) / LARGEST_WEIGHT, (np.abs(bias) + 1) / 2**30)
    # Neighboring voxels are alike, so what counts most is the sum of each filter. Rounding running sums keeps it.
    whole = np.diff(np.cumsum(kernel / step[:, None, None], axis=2).round(), axis=2, prepend=np.float32(0))
    return {
        "kernel": whole.astype(np.int8).reshape(shape),
        "kernel_step": step,
        "kernel_zero": np.zeros(len(step), np.int8),
        "bias": np.round(bias / step).astype(np.int32),
    }


def _reaching(nodes: Sequence[NodeProto], output: str) -> tuple[list[NodeProto], set[str]]:
    """The nodes that the output depends on, and the tensors that they read."""
    kept, needed = [], {output}
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(node.input)
    return kept[::-1], needed
