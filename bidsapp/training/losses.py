"""Losses on (batch, channels, x, y, z) tensors."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, smooth_l1_loss

from bidsapp.inference.manifest import Model
from bidsapp.labels import CAVITY, LABELS, REGIONS
from bidsapp.training.cases import EDGE_MM

VOLUME_WEIGHT = 0.15
VOLUME_FLOOR_ML = 1.0  # keeps the relative error finite in a patch with little enhancement
IMPOSSIBLE_LOGIT = -1e4


def supervised_loss(scales: list[Tensor], target: Tensor, model: Model) -> Tensor:
    """Deep supervision: each coarser output meets the target averaged to its size, and weighs half as much."""
    weights = [0.5**depth for depth in range(len(scales))]
    loss = _label_loss if model.task == "tumor" else _distance_loss
    return sum(
        weight / sum(weights) * loss(output.float(), avg_pool3d(target, target.shape[-1] // output.shape[-1]), model)
        for weight, output in zip(weights, scales)
    )


def merged_without_contrast(logits: Tensor, inputs: Tensor, model: Model) -> Tensor:
    """In patches with no post-contrast T1, any tumor label counts as FLAIR abnormality, as it does at inference."""
    if model.task != "tumor" or "t1c" in model.required:
        return logits
    plain = ~inputs[:, model.sequences.index("t1c")].flatten(1).any(1)
    if not plain.any():
        return logits
    tumor = [channel for channel, value in enumerate(model.label_values) if value in REGIONS["whole"]]
    merged = logits.clone()
    merged[:, tumor] = IMPOSSIBLE_LOGIT
    merged[:, model.labels.index("flair")] = logits[:, tumor].logsumexp(1)
    return torch.where(plain[:, None, None, None, None], merged, logits)


def pseudo_target(output: Tensor, model: Model) -> Tensor:
    """A network's own answer, as a target for the other of its pair."""
    output = output.detach().float()
    if model.task == "brain":
        return output.clamp(-EDGE_MM, EDGE_MM)
    return torch.zeros_like(output).scatter_(1, output.max(1, keepdim=True).indices, 1)


def dice_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """One minus soft Dice, on (batch, regions, voxels). It pools the batch, since a patch often lacks a region."""
    size = (predicted + truth).sum((0, 2))
    # For a truth of 0 or 1 this equals the product of the two. The product would reward overshooting a soft truth.
    overlap = (size - (predicted - truth).abs().sum((0, 2))) / 2
    return 1 - ((2 * overlap + 1) / (size + 1)).mean()


def volume_loss(predicted: Tensor, truth: Tensor, floor_voxels: float) -> Tensor:
    """The relative error in volume, on (batch, voxels). Dice alone rewards too large a mask at a blurred edge."""
    return ((predicted - truth).sum(1).abs() / (truth.sum(1) + floor_voxels)).mean()


def _label_loss(logits: Tensor, target: Tensor, model: Model) -> Tensor:
    """Dice on the regions that get measured; cross entropy, which keeps probabilities meaningful; enhancing volume."""
    regions = [[LABELS.get(name) in values for name in model.labels] for values in (*REGIONS.values(), (CAVITY,))]
    members = logits.new_tensor([region for region in regions if any(region)])
    log_probabilities, truth = logits.flatten(2).log_softmax(1), target.flatten(2)
    probabilities, enhancing = log_probabilities.exp(), model.labels.index("enhancing")
    floor_voxels = 1000 * VOLUME_FLOOR_ML / math.prod(model.spacing_mm)
    return (
        dice_loss(members @ probabilities, members @ truth)
        - (truth * log_probabilities).sum(1).mean()
        + VOLUME_WEIGHT * volume_loss(probabilities[:, enhancing], truth[:, enhancing], floor_voxels)
    )


def _distance_loss(distance_mm: Tensor, target_mm: Tensor, model: Model) -> Tensor:
    inside, truth = (2 * distance_mm).sigmoid().flatten(2), (2 * target_mm).sigmoid().flatten(2)
    return dice_loss(inside, truth) + smooth_l1_loss(distance_mm, target_mm)
