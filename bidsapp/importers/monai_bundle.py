"""A MONAI bundle. Its configuration is read as data: MONAI's own parser would run the Python in it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from monai.networks import nets
from torch import Tensor, nn

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.importers.choices import Choices, Converted, input_fields
from bidsapp.importers.pickles import read_checkpoint
from bidsapp.training.export import export_onnx

NETWORKS = ("SegResNet", "DynUNet", "UNet", "BasicUNet", "AttentionUnet")
HARMLESS = {"LoadImaged", "EnsureChannelFirstd", "EnsureTyped", "ToTensord", "Invertd", "SaveImaged"}
# Nested regions are painted from the outside in.
PAINT_ORDER = ("background", "brain", "flair", "necrosis", "enhancing", "cavity")
REGION_LABELS = {"whole tumor": "flair", "tumor core": "necrosis", "enhancing tumor": "enhancing"}
# brats_mri_segmentation, whose weights are also published without their bundle.
BRATS_CONFIG = {
    "network_def": {
        "_target_": "SegResNet",
        "blocks_down": [1, 2, 2, 4],
        "blocks_up": [1, 1, 1],
        "init_filters": 16,
        "in_channels": 4,
        "out_channels": 3,
    },
    "preprocessing": {"transforms": [{"_target_": "NormalizeIntensityd", "nonzero": True, "channel_wise": True}]},
    "inferer": {"_target_": "SlidingWindowInferer", "roi_size": [240, 240, 160], "overlap": 0.5},
    "postprocessing": {"transforms": [{"_target_": "Activationsd", "sigmoid": True}]},
}


class Reordered(nn.Module):
    def __init__(self, network: nn.Module, order: list[int]) -> None:
        super().__init__()
        self.network, self.order = network, order

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)[:, self.order]


def convert_bundle(folder: Path, choices: Choices) -> Converted:
    formats = read_json(folder / "configs/metadata.json")["network_data_format"]
    inputs, outputs = (
        [names[index] for index in sorted(names, key=int)]
        for names in (next(iter(formats[side].values()))["channel_def"] for side in ("inputs", "outputs"))
    )
    weights = read_checkpoint(folder / "models/model.pt", trust=choices.trust_pickle)
    return convert_weights(folder, weights, read_json(folder / "configs/inference.json"), inputs, outputs, choices)


def convert_weights(
    source: Path,
    weights: Mapping[str, Any],
    config: dict[str, Any],
    inputs: list[str],
    outputs: list[str],
    choices: Choices,
) -> Converted:
    before = _steps(source, config, "preprocessing", {"NormalizeIntensityd", "Orientationd", "Spacingd"})
    after = _steps(source, config, "postprocessing", {"Activationsd", "AsDiscreted", "Lambdad"})
    sigmoid = after.get("Activationsd", {}).get("sigmoid", False)
    names = list(choices.labels) or [REGION_LABELS.get(name.lower(), "") for name in outputs if sigmoid]
    labels = names if sigmoid else ["background", *names]
    if len(labels) != len(outputs) or "" in labels:
        raise InputError(f"{source}: say with --labels what each output but the background is; it has {outputs}")
    order = sorted(range(len(labels)), key=lambda channel: PAINT_ORDER.index(labels[channel]))

    scaling = before.get("NormalizeIntensityd")
    if not scaling or not (scaling.get("channel_wise") or len(inputs) == 1) or {"subtrahend", "divisor"} & set(scaling):
        raise InputError(f"{source}: only a bundle that z-scores each channel with NormalizeIntensityd can be imported")
    axes = before.get("Orientationd", {}).get("axcodes") or choices.orientation
    if not axes:
        raise InputError(f"{source}: say with --orientation how its training images were stored, such as LPS for BraTS")
    spacing_mm = np.broadcast_to(before.get("Spacingd", {}).get("pixdim", 1.0), 3)
    inferer = _plain(source, config, config["inferer"])
    if _kind(inferer) != "SlidingWindowInferer" or {inferer.get("mode"), inferer.get("padding_mode")} - {
        None,
        "constant",
    }:
        raise InputError(f"{source}: only a SlidingWindowInferer with constant weights and padding can be imported")
    window = np.broadcast_to(inferer["roi_size"], 3).tolist()

    definition = _plain(source, config, config["network_def"])
    if _kind(definition) not in NETWORKS:
        raise InputError(f"{source}: its network is {_kind(definition)}, not one of {', '.join(NETWORKS)}")
    network = getattr(nets, _kind(definition))(**{key: value for key, value in definition.items() if key[0] != "_"})
    network.load_state_dict(weights.get("model", weights))
    fields = input_fields(source, inputs, labels, choices.sequences)
    fields |= {
        "spacing_mm": spacing_mm[np.argsort(["RLAPSI".index(code) for code in axes])].tolist(),
        "crop": "image",
        "strip_skull": fields["task"] == "tumor",
        "normalization": "zscore_nonzero" if scaling.get("nonzero") else "zscore_image",
        "axes": axes,
        "window": window,
        "stride": [max(int(side * (1 - inferer.get("overlap", 0.25))), 1) for side in window],
        "placement": "stride",
        "blend": "mean",
        "average": "logits",
        "output": "regions" if sigmoid else "softmax",
        "labels": [labels[channel] for channel in order],
        "thresholds": [after.get("AsDiscreted", {}).get("threshold", 0.5)] * len(labels) if sigmoid else None,
    }
    return {
        "model.onnx": export_onnx(Reordered(network, order), (len(inputs), *np.minimum(window, 64).tolist()))
    }, fields


def _kind(item: Mapping[str, Any]) -> str:
    return item["_target_"].rpartition(".")[2]


def _steps(source: Path, config: dict[str, Any], part: str, known: set[str]) -> dict[str, Any]:
    steps = {_kind(step): step for step in config[part]["transforms"] if not step.get("_disabled_")}
    if unknown := set(steps) - known - HARMLESS:
        raise InputError(f"{source}: its {part} uses {', '.join(sorted(unknown))}, which a manifest cannot express")
    # A Lambdad turns the regions into label numbers, which the manifest does in its own way.
    return {kind: _plain(source, config, step) for kind, step in steps.items() if kind in known - {"Lambdad"}}


def _plain(source: Path, config: dict[str, Any], item: Mapping[str, Any]) -> dict[str, Any]:
    """The item with its `@name` references filled in, once it is known to hold no code."""
    filled = {key: config.get(str(value)[1:], value) if str(value)[:1] == "@" else value for key, value in item.items()}
    for key, value in filled.items():
        if key not in ("keys", "device", "sw_device") and any(mark in json.dumps(value) for mark in ('"$', '"@', '"%')):
            raise InputError(f"{source}: {key} of {_kind(item)} is computed by code; write its value in inference.json")
    return filled
