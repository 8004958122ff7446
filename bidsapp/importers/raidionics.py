"""Raidionics model folders. Each finds one structure, so several make the layers of one model."""

from collections.abc import Sequence
from configparser import ConfigParser
from itertools import islice
from pathlib import Path
from typing import Any

import onnx
from onnx import TensorProto, helper

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.importers.choices import Choices, Converted, chosen_folds, input_fields

SETTINGS = "pre_processing.ini"
PIPELINE = "pipeline.json"
CROPS = {"": "image", "minimum": "head", "brain_clip": "brain", "brain_mask": "brain"}
NORMALIZATIONS = {"": "none", "zeromean": "zscore_image", "zeromean_nonzero": "zscore_nonzero", "default": "unit_range"}


def convert_raidionics(folders: Sequence[Path], choices: Choices) -> Converted:
    """`choices.labels` and `choices.sequences` run through all the folders, in order."""
    labels, sequences = iter(choices.labels), iter(choices.sequences)
    files: dict[str, bytes] = {}
    layers = []
    for index, folder in enumerate(folders):
        settings = _read_settings(folder / SETTINGS)
        classes = [name.strip() for name in settings["classes"].split(",")]
        has_background = settings.get("activation_layer_type") != "sigmoid" or classes[0].lower() == "background"
        own, structures = (["background"], classes[1:]) if has_background else ([], classes)
        own += islice(labels, len(structures))
        if len(own) != len(classes):
            raise InputError(f"{folder}: say with --labels what it finds; it calls that {', '.join(structures)}")
        count = int(settings["number_inputs"])
        given = list(islice(sequences, count))
        layer = input_fields(folder, _input_names(folder, count), own, given) | _fields(folder, settings, own)
        found = {path.parent.name: path for path in sorted(folder.glob("*/model.onnx"))}
        folds = chosen_folds(folder, found, choices.folds or list(found)[:1])
        layer["files"] = [f"layer-{index}_fold-{fold}.onnx" for fold in folds]
        files |= {name: _channels_first(path, settings) for name, path in zip(layer["files"], folds.values())}
        layers.append(layer)
    if spare := [*labels, *sequences]:
        raise InputError(f"{folders[-1]}: no output or input is left for {', '.join(spare)}")
    tasks = {layer.pop("task") for layer in layers}
    if "brain" in tasks and len(layers) > 1:
        raise InputError(f"{folders[0]}: a brain model must be imported on its own")
    required = sorted({name for layer in layers for name in layer["required"]})
    return files, layers[0] | {"task": tasks.pop(), "required": required, "layers": layers[1:]}


def _input_names(folder: Path, count: int) -> list[str]:
    """From the model's own step in its pipeline. The folder's name lists them too, but not surely in order."""
    steps = read_json(folder / PIPELINE).values() if (folder / PIPELINE).is_file() else []
    own = [
        step["inputs"]
        for step in steps
        if step["task"] == "Segmentation" and step["model"].split("/")[0] in (folder.name, folder.parent.name)
    ]
    if len(own) == 1 and len(own[0]) == count:
        inputs = [own[0][number] for number in sorted(own[0], key=int)]
        if any(one["labels"] or one["timestamp"] != inputs[0]["timestamp"] for one in inputs):
            raise InputError(f"{folder / PIPELINE}: cannot be imported, since it takes a mask or an earlier scan")
        return [one["sequence"] for one in inputs]
    return [folder.name] if count == 1 else [f"input {number} of {folder.name}" for number in range(count)]


def _read_settings(path: Path) -> dict[str, str]:
    parser = ConfigParser(interpolation=None)
    parser.read(path, encoding="utf-8")
    values = {key: text.partition("#")[0].strip() for section in parser.values() for key, text in section.items()}
    return {key: text if key == "classes" else text.lower() for key, text in values.items() if text}


def _fields(folder: Path, settings: dict[str, str], labels: list[str]) -> dict[str, Any]:
    def numbers(key: str, kind: type = float) -> list[Any]:
        return [kind(part) for part in settings[key].split(",")] if key in settings else []

    resize, percentiles = numbers("new_axial_size", int), numbers("intensity_clipping_range") or [0, 100]
    low, high = numbers("intensity_clipping_values") or (0, 0)
    faults = {
        "it is not an MRI segmentation model": settings.get("imaging_modality") != "mri"
        or settings.get("task", "segmentation") != "segmentation",
        "it works slab by slab": len(resize) == 2,
        "it clips at fixed intensities": high > low and percentiles == [0, 100],
        "it has no output_spacing": not resize and "output_spacing" not in settings,
        "its background_cropping is unknown": settings.get("background_cropping", "") not in CROPS,
        "its normalization_method is unknown": settings.get("normalization_method", "") not in NORMALIZATIONS,
    }
    if found := [fault for fault, present in faults.items() if present]:
        raise InputError(f"{folder / SETTINGS}: cannot be imported, since {found[0]}")
    activated = settings.get("activation_layer_included", "true") == "true"
    softmax = settings.get("activation_layer_type") != "sigmoid" and not activated
    thresholds = numbers("optimal_thresholds") or [0.5]
    pairs = filter(None, settings.get("diffloader_pairs", "").split(";"))
    window = None if resize else [int(side) for side in settings["patch_size"].split(",")]
    return {
        "spacing_mm": numbers("output_spacing") or [1, 1, 1],
        "crop": CROPS[settings.get("background_cropping", "")],
        "strip_skull": settings.get("background_cropping") == "brain_mask",
        "resize": resize or None,
        "clip_percentiles": percentiles,
        "differences": [[int(channel) for channel in pair.split(",")] for pair in pairs],
        "normalization": NORMALIZATIONS[settings.get("normalization_method", "")],
        "axes": "ARS" if settings.get("swap_training_input") == "true" else "RAS",
        "window": window,
        "stride": window and [side - shared for side, shared in zip(window, numbers("patch_offset", int) or [0] * 3)],
        "placement": "stride",
        "blend": "maximum",
        "padding": "edge",
        "average": "logits" if softmax else "probabilities",
        "activated": activated,
        "output": "softmax" if softmax else "regions",
        "labels": labels,
        "thresholds": thresholds if len(thresholds) == len(labels) else thresholds[:1] * len(labels),
    }


def _channels_first(path: Path, settings: dict[str, str]) -> bytes:
    """The graph, between two transpositions that give it one input and one output of (1, channels, x, y, z)."""
    space = [4, 2, 3] if settings.get("swap_training_input") == "true" else [2, 3, 4]
    order = [0, 1, *space] if settings.get("channels_order") == "channels_first" else [0, *space, 1]
    model = onnx.load(path)
    graph = model.graph
    graph.node.insert(0, helper.make_node("Transpose", ["gliometry_input"], ["input"], perm=order))
    back = [order.index(axis) for axis in range(5)]
    graph.node.append(helper.make_node("Transpose", [graph.output[0].name], ["gliometry_output"], perm=back))
    for ends, name in ((graph.input, "gliometry_input"), (graph.output, "gliometry_output")):
        del ends[:]
        ends.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 5))
    onnx.checker.check_model(model)
    return model.SerializeToString()
