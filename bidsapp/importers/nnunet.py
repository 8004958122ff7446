"""An nnU-Net results folder, of version 1 or 2."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.importers.choices import Choices, Converted, chosen_folds, input_fields
from bidsapp.importers.pickles import read_checkpoint, read_pickle
from bidsapp.importers.plain_unet import V1, V2, Naming, PlainUNet
from bidsapp.training.export import export_onnx

CHECKPOINTS = {"checkpoint_final.pth": V2, "model_final_checkpoint.model": V1}
# Another trainer may change the activation or the norm, which the tensors do not show.
PLAIN_TRAINERS = re.compile(
    r"nnUNetTrainer(V2)?(BraTSRegions)?"
    r"(_?(\d+epochs|DA\d|NoDA|BN|BD|Dice|D?DP|[nN]oMirroring|onlyMirror01|[nN]oDeepSupervision))*"
)


@dataclass(frozen=True)
class Plan:
    """Sizes and axis numbers are in the order in which the network gets them."""

    trainer: str
    channel_names: list[str]
    label_names: dict[int, str]  # of the labels above 0
    region_order: list[int] | None
    strides: list[list[int]]
    patch: list[int]
    spacing_mm: list[float]
    transpose: list[int]
    masked: list[bool]
    mirror_axes: list[int]
    reoriented: bool = False


def convert_nnunet(folder: Path, checkpoint_name: str, choices: Choices) -> Converted:
    found = {path.parent.name.removeprefix("fold_"): path for path in sorted(folder.glob(f"*/{checkpoint_name}"))}
    if len(found) > 1 and not choices.folds:
        found.pop("all", None)  # as nnU-Net does
    naming, files = CHECKPOINTS[checkpoint_name], {}
    for fold, path in chosen_folds(folder, found, choices.folds).items():
        checkpoint = read_checkpoint(path, trust=choices.trust_pickle)
        plan = _plan_v2(folder, checkpoint) if naming is V2 else _plan_v1(path, choices)
        fields = _fields(folder, plan, naming, choices)
        state = checkpoint["network_weights" if naming is V2 else "state_dict"]
        weights = {re.sub(r"^(module\.|_orig_mod\.)+", "", name): tensor for name, tensor in state.items()}
        network = PlainUNet(weights, plan.strides, naming)
        example = (len(plan.channel_names), *(2 * np.prod(plan.strides, axis=0)).tolist())
        files[f"fold-{fold}.onnx"] = export_onnx(network, example)
    return files, fields


def _fields(folder: Path, plan: Plan, naming: Naming, choices: Choices) -> dict[str, Any]:
    if not (PLAIN_TRAINERS.fullmatch(plan.trainer) or choices.plain_trainer):
        raise InputError(
            f"{folder}: its trainer, {plan.trainer}, may have changed the network. "
            "If it kept nnU-Net's own layers, pass --plain-trainer"
        )
    if len(plan.patch) != 3 or len(set(plan.masked)) != 1:
        raise InputError(f"{folder}: only 3D models that normalize all channels alike can be imported")
    # Names mislead: in BraTS models, `edema` and `non-enhancing` have changed places and numbers over the years.
    if len(choices.labels) != len(plan.label_names):
        raise InputError(f"{folder}: say with --labels what each of its labels is, in order; it has {plan.label_names}")
    meaning = dict(zip(sorted(plan.label_names), choices.labels))
    labels = [meaning[value] for value in plan.region_order] if plan.region_order else ["background", *meaning.values()]

    orientation = "RAS" if plan.reoriented else choices.orientation
    if orientation is None and len(plan.mirror_axes) < 3:
        raise InputError(f"{folder}: say with --orientation how its training images were stored, such as LPS for BraTS")
    # nnU-Net reads an image with its axes reversed. Mirrored on all three, it cannot tell their directions.
    axes = "".join((orientation or "RAS")[::-1][axis] for axis in plan.transpose)
    spacing_mm = {"RLAPSI".index(code) // 2: size for code, size in zip(axes, plan.spacing_mm)}
    inputs = input_fields(folder, plan.channel_names, labels, choices.sequences)
    tumor = inputs["task"] == "tumor"
    return inputs | {
        "spacing_mm": [spacing_mm[axis] for axis in range(3)],
        "crop": "brain" if tumor else "nonzero",
        "strip_skull": tumor,
        "normalization": "zscore_mask" if plan.masked[0] else "zscore_image",
        "axes": axes,
        "window": plan.patch,
        "stride": [max(side // 2, 1) for side in plan.patch],
        "placement": "even",
        "blend": "gaussian",
        "mirror_axes": plan.mirror_axes,
        "average": "logits" if naming is V2 else "probabilities",
        "output": "regions" if plan.region_order else "softmax",
        "labels": labels,
        "thresholds": [0.5] * len(labels) if plan.region_order else None,
    }


def _plan_v2(folder: Path, checkpoint: dict[str, Any]) -> Plan:
    plans, dataset = read_json(folder / "plans.json"), read_json(folder / "dataset.json")
    setup = dict(plans["configurations"][checkpoint["init_args"]["configuration"]])
    for _ in plans["configurations"]:
        if "inherits_from" in setup:
            setup = plans["configurations"][setup.pop("inherits_from")] | setup
    if "architecture" in setup:
        kind, settings = setup["architecture"]["network_class_name"], setup["architecture"]["arch_kwargs"]
    else:  # before nnU-Net 2.4
        kind, settings = setup["UNet_class_name"], {"strides": setup["pool_op_kernel_sizes"]}
    usual = {
        "network": kind.endswith("PlainConvUNet"),
        "activation": settings.get("nonlin", "LeakyReLU").endswith("LeakyReLU")
        and (settings.get("nonlin_kwargs") or {}).get("negative_slope", 0.01) == 0.01
        and not settings.get("nonlin_first"),
        "norm": settings.get("norm_op", "InstanceNorm3d").endswith(("InstanceNorm3d", "BatchNorm3d"))
        and (settings.get("norm_op_kwargs") or {}).get("eps", 1e-5) == 1e-5,
        "normalization": set(setup["normalization_schemes"]) == {"ZScoreNormalization"},
        "preprocessor": setup.get("preprocessor_name", "DefaultPreprocessor") == "DefaultPreprocessor",
        "cascade": not setup.get("previous_stage"),
    }
    _require_usual(folder / "plans.json", usual)
    order = dataset.get("regions_class_order")
    named = {name: value for name, value in dataset["labels"].items() if name != "ignore"}
    if order:
        names = {value: "in " + ", ".join(name for name in named if value in np.ravel(named[name])) for value in order}
    else:
        names = {int(value): name for name, value in named.items() if int(value)}
    channels = dataset.get("channel_names") or dataset["modality"]
    return Plan(
        trainer=checkpoint["trainer_name"],
        channel_names=[channels[index] for index in sorted(channels, key=int)],
        label_names=names,
        region_order=order,
        strides=settings["strides"],
        patch=setup["patch_size"],
        spacing_mm=setup["spacing"],
        transpose=plans["transpose_forward"],
        masked=setup["use_mask_for_norm"],
        mirror_axes=list(checkpoint.get("inference_allowed_mirroring_axes") or []),
        reoriented=plans["image_reader_writer"].endswith("WithReorient"),
    )


def _plan_v1(checkpoint: Path, choices: Choices) -> Plan:
    path = checkpoint.with_name(f"{checkpoint.name}.pkl")
    saved = read_pickle(path, trust=choices.trust_pickle)
    plans, trainer, stage = saved["plans"], saved["name"], saved["init"][5]
    setup = plans["plans_per_stage"][stage or 0]
    usual = {
        "normalization": set(plans["normalization_schemes"].values()) == {"nonCT"},
        "preprocessor": plans.get("preprocessor_name") in (None, "GenericPreprocessor"),
    }
    _require_usual(path, usual)
    return Plan(
        trainer=trainer,
        channel_names=[plans["modalities"][index] for index in sorted(plans["modalities"])],
        label_names=dict.fromkeys(range(1, plans["num_classes"] + 1), "unnamed"),
        region_order=[1, 2, 3] if "BraTSRegions" in trainer else None,
        strides=[[1, 1, 1], *np.array(setup["pool_op_kernel_sizes"]).tolist()],
        patch=np.array(setup["patch_size"]).tolist(),
        spacing_mm=np.array(setup["current_spacing"], float).tolist(),
        transpose=np.array(plans.get("transpose_forward", [0, 1, 2])).tolist(),
        masked=list(plans["use_mask_for_norm"].values()),
        mirror_axes=[] if re.search("noMirroring|NoDA", trainer) else [0, 1, 2],
    )


def _require_usual(path: Path, usual: dict[str, bool]) -> None:
    if odd := [name for name, met in usual.items() if not met]:
        raise InputError(f"{path}: its {odd[0]} is not that of a plain 3D nnU-Net for MRI, so it cannot be imported")
