"""SynthStrip's checkpoint."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool3d

from bidsapp.importers.choices import Converted, input_fields
from bidsapp.importers.plain_unet import convolution, numbered
from bidsapp.training.export import export_onnx

LEVELS = 6
BORDER_MM = 1.0


class StripNet(nn.Module):
    """Gives millimeters inside SynthStrip's default border, where SynthStrip gives them outside the brain."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()

        def stage(prefix: str) -> nn.Sequential:
            layers = [convolution(weights, f"{block}.conv") for block in numbered(weights, prefix)]
            return nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.2))))

        self.down = nn.ModuleList(stage(f"encoder.{level}.") for level in range(LEVELS))
        self.up = nn.ModuleList(stage(f"decoder.{level}.") for level in range(LEVELS))
        self.last = stage("remaining.")[:-1]

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            skips.append(stage(x))
            x = max_pool3d(skips[-1], 2)
        for stage, skip in zip(self.up, reversed(skips)):
            x = torch.cat([interpolate(stage(x), scale_factor=2.0), skip], 1)
        return BORDER_MM - self.last(x)


def convert_synthstrip(path: Path, weights: Mapping[str, Tensor]) -> Converted:
    fields = input_fields(path, ["any"], ["brain"], []) | {
        "spacing_mm": [1, 1, 1],
        "crop": "nonzero",
        "canvas_voxels": [192, 320],
        "size_multiple": 2**LEVELS,
        "normalization": "percentile_99",
        "axes": "LIA",
        "output": "distance_mm",
        "labels": ["brain"],
    }
    return {"model.onnx": export_onnx(StripNet(weights), (1, *[2**LEVELS] * 3))}, fields
