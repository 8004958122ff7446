"""The training loop of one fold."""

import io
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.training.losses import merged_without_contrast, pseudo_target, supervised_loss
from bidsapp.training.recipe import Machine, Recipe
from bidsapp.training.samples import Batch, Batches

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
WARM_UP = 0.04
# Pseudo-labels from an untrained network are noise, so a pair first trains apart, and then couples gradually.
COUPLING = (0.5, 0.7)


@dataclass(frozen=True)
class Steps:
    """What a DataLoader fetches: a labelled batch for each network, and for a pair an unlabelled one."""

    batches: Batches
    networks: int
    coupled: bool

    def __getitem__(self, step: int) -> list[Batch]:
        labelled = [self.batches.labelled(step, stream) for stream in range(1 if self.coupled else self.networks)]
        return labelled + ([self.batches.unlabelled(step)] if self.coupled else [])


def fit(networks: nn.ModuleList, batches: Batches, machine: Machine, checkpoint: Path, key: str, *, tuned: bool) -> int:
    """Train in place, from the checkpoint if there is one. Returns the number of steps taken in all."""
    recipe = batches.recipe
    # Fine-tuning stays in evaluation mode. A few small batches would spoil batch norm statistics that took many to
    # learn, and the coarse outputs, which a model file lacks, would bend the trained layers to suit them.
    networks.to(machine.device, memory_format=torch.channels_last_3d).train(not tuned)
    optimizer = torch.optim.AdamW(networks.parameters(), recipe.learning_rate, weight_decay=0.05, fused=True)
    step, seconds = _resume(checkpoint, key, networks, optimizer)
    began, saved, losses = time.monotonic() - seconds, time.monotonic(), []
    coupled = False
    feed = _feed(Steps(batches, len(networks), coupled), step, machine)
    while (done := progress(recipe, step, seconds)) < 1:
        weight = cross_pseudo_weight(recipe, done)
        if weight and not coupled:
            coupled = True
            feed = _feed(Steps(batches, len(networks), coupled), step, machine)
        rate = recipe.learning_rate * min(0.05 + done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss = _loss(networks, next(feed), weight, batches, machine.device)
        if not torch.isfinite(loss):
            raise InputError(f"the loss is not finite at step {step}; try a lower --learning-rate in a new folder")
        loss.backward()
        for network in networks:
            nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimizer.step()
        losses.append(loss.item() / len(networks))
        step, seconds = step + 1, time.monotonic() - began
        if time.monotonic() - saved >= machine.checkpoint_seconds or progress(recipe, step, seconds) >= 1:
            _save(checkpoint, key, networks, optimizer, step, seconds)
            logger.info("fold %d, step %d: loss %.4f", batches.fold, step, sum(losses) / len(losses))
            saved, losses = time.monotonic(), []
    networks.to("cpu", memory_format=torch.contiguous_format).eval()
    return step


def progress(recipe: Recipe, step: int, seconds: float) -> float:
    """From 0 to 1, by whichever bound is nearer."""
    by_time = seconds * recipe.folds / (60 * recipe.minutes) if recipe.minutes else 0
    return max(step / recipe.steps if recipe.steps else 0, by_time)


def cross_pseudo_weight(recipe: Recipe, done: float) -> float:
    start, full = COUPLING
    return (recipe.cross_pseudo_weight or 0) * min(max((done - start) / (full - start), 0), 1)


def _feed(steps: Steps, first: int, machine: Machine) -> Iterator[list[list[Tensor]]]:
    # On a CPU the network needs every core; a GPU would wait for the augmentation.
    workers = machine.nprocs - 1 if machine.device == "cuda" else 0
    return iter(DataLoader(steps, batch_size=None, sampler=count(first), num_workers=workers))


def _loss(networks: nn.ModuleList, drawn: list[list[Tensor]], weight: float, batches: Batches, device: str) -> Tensor:
    model = batches.model
    inputs, targets = ([tensor.to(device) for tensor in column] for column in zip(*drawn))
    with torch.autocast(device, torch.bfloat16, enabled=batches.recipe.bfloat16):
        views = [torch.cat(inputs)] * 2 if weight else inputs
        outputs = [
            [merged_without_contrast(output, view, model) for output in network.scales(view)]
            for network, view in zip(networks, views)
        ]
    if not weight:
        return sum(supervised_loss(scales, target, model) for scales, target in zip(outputs, targets))
    # Cross-pseudo supervision: each network also learns the other's answer, on labelled and unlabelled patches alike.
    return sum(
        supervised_loss([output[: len(targets[0])] for output in own], targets[0], model)
        + weight * supervised_loss(own[:1], pseudo_target(other[0], model), model)
        for own, other in zip(outputs, reversed(outputs))
    )


def _save(
    path: Path, key: str, networks: nn.Module, optimizer: torch.optim.Optimizer, step: int, seconds: float
) -> None:
    state = {"networks": networks.state_dict(), "optimizer": optimizer.state_dict(), "step": step, "seconds": seconds}
    stream = io.BytesIO()
    torch.save(state | {"format_version": FORMAT_VERSION, "key": key}, stream)
    write_file(path, stream.getvalue())


def _resume(path: Path, key: str, networks: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[int, float]:
    if not path.exists():
        return 0, 0.0
    state = torch.load(path, "cpu", weights_only=True)
    if (state["format_version"], state["key"]) != (FORMAT_VERSION, key):
        raise InputError(f"{path}: made with other settings, data or version; repeat that command, or use a new folder")
    networks.load_state_dict(state["networks"])
    optimizer.load_state_dict(state["optimizer"])
    logger.info("%s: resuming at step %d", path.name, state["step"])
    return state["step"], state["seconds"]
