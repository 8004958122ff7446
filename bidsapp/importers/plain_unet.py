"""nnU-Net's plain U-Net, of either version, rebuilt from its tensors. Widths and kernels follow from their shapes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Naming:
    """What a version calls its tensors; {} is a level's number."""

    down: str
    up: str
    merge: str
    norm: str
    head: str


V1 = Naming("conv_blocks_context.{}.", "tu.{}", "conv_blocks_localization.{}.", "instnorm", "seg_outputs.{}")
V2 = Naming("encoder.stages.{}.", "decoder.transpconvs.{}", "decoder.stages.{}.", "norm", "decoder.seg_layers.{}")


class PlainUNet(nn.Module):
    def __init__(self, weights: Weights, strides: Sequence[Sequence[int]], naming: Naming) -> None:
        super().__init__()
        ups = range(len(strides) - 1)
        self.down = nn.ModuleList(
            _stage(weights, naming.down.format(level), naming.norm, stride) for level, stride in enumerate(strides)
        )
        self.up = nn.ModuleList(convolution(weights, naming.up.format(level), transposed=True) for level in ups)
        self.merge = nn.ModuleList(_stage(weights, naming.merge.format(level), naming.norm, (1, 1, 1)) for level in ups)
        self.head = convolution(weights, naming.head.format(ups[-1]))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            skips.append(x := stage(x))
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1]):
            x = merge(torch.cat([up(x), skip], 1))
        return self.head(x)


def convolution(
    weights: Weights, name: str, stride: Sequence[int] = (1, 1, 1), *, transposed: bool = False
) -> nn.Module:
    first, second, *kernel = weights[f"{name}.weight"].shape
    bias = f"{name}.bias" in weights
    if transposed:
        return _filled(nn.ConvTranspose3d(first, second, kernel, kernel, bias=bias), weights, name)
    return _filled(
        nn.Conv3d(second, first, kernel, tuple(stride), [side // 2 for side in kernel], bias=bias), weights, name
    )


def numbered(weights: Weights, prefix: str) -> list[str]:
    """The blocks under a prefix that hold a `conv`, in the order of their numbers."""
    pattern = re.compile(rf"({re.escape(prefix)}.*)\.conv\.weight")
    blocks = [match[1] for name in weights if (match := pattern.fullmatch(name))]
    if not blocks:
        raise KeyError(prefix)
    return sorted(blocks, key=lambda block: list(map(int, re.findall(r"\d+", block))))


def _stage(weights: Weights, prefix: str, norm: str, stride: Sequence[int]) -> nn.Sequential:
    layers = []
    for index, block in enumerate(numbered(weights, prefix)):
        kind = nn.BatchNorm3d if f"{block}.{norm}.running_mean" in weights else nn.InstanceNorm3d
        layers += [
            convolution(weights, f"{block}.conv", (1, 1, 1) if index else stride),
            _filled(kind(len(weights[f"{block}.{norm}.weight"]), affine=True), weights, f"{block}.{norm}"),
            nn.LeakyReLU(0.01),
        ]
    return nn.Sequential(*layers)


def _filled(layer: nn.Module, weights: Weights, name: str) -> nn.Module:
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in layer.state_dict()})
    return layer
