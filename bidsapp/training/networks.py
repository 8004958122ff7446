"""The architectures that can be trained."""

from collections.abc import Sequence

import torch
from monai.networks.nets import DynUNet
from torch import Tensor, nn

from bidsapp.inference.manifest import Model

COARSE_HEADS = 2
PATCH_MULTIPLE = 2 ** (COARSE_HEADS + 1)  # the side of a voxel of the coarsest output


class FoldedUNet(nn.Module):
    """A U-Net that sees each 2x2x2 block of voxels as 8 channels, and so convolves an eighth of the grid.

    Each side of the input must be even; in training, a multiple of PATCH_MULTIPLE.
    """

    def __init__(self, inputs: int, outputs: int, filters: Sequence[int]) -> None:
        super().__init__()
        halvings = [2] * (len(filters) - 1)
        self.unet = DynUNet(
            spatial_dims=3,
            in_channels=8 * inputs,
            out_channels=8 * outputs,
            kernel_size=[3] * len(filters),
            strides=[1, *halvings],
            upsample_kernel_size=halvings,
            filters=filters,
            norm_name="batch",
            act_name="relu",
        )
        del self.unet.skip_layers  # a second name for each layer; `scales` walks the layers itself
        self.heads = nn.ModuleList(nn.Conv3d(width, outputs, 1) for width in filters[1:-1][:COARSE_HEADS])
        # At zero, new heads send no noise into the layers below.
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        return self.scales(images)[0]

    def scales(self, images: Tensor) -> list[Tensor]:
        """The output and, in training, coarser ones from deeper layers."""
        skips = [self.unet.input_block(fold_blocks(images))]
        for block in self.unet.downsamples:
            skips.append(block(skips[-1]))
        features = [self.unet.bottleneck(skips[-1])]
        for block, skip in zip(self.unet.upsamples, reversed(skips)):
            # Halving rounds an odd side up. Cutting it back here spares padding the input, a third of the work.
            doubled = block.transp_conv(features[0])[:, :, : skip.shape[2], : skip.shape[3], : skip.shape[4]]
            features.insert(0, block.conv_block(torch.cat([doubled, skip], 1)))
        coarse = [head(deeper) for head, deeper in zip(self.heads, features[1:])] if self.training else []
        return [unfold_blocks(self.unet.output_block(features[0])), *coarse]


class Cascade(nn.Module):
    """One network maps the whole FLAIR abnormality; a second takes that map as an input and finds the parts in it.

    After Chang et al. (2019). Together they give log probabilities, background first, and export as one graph.
    """

    def __init__(self, inputs: int, outputs: int, filters: Sequence[int]) -> None:
        super().__init__()
        self.flair = FoldedUNet(inputs, 2, filters)
        self.enhancing = FoldedUNet(inputs + 1, outputs - 1, filters)

    def forward(self, images: Tensor) -> Tensor:
        return self.scales(images)[0]

    def scales(self, images: Tensor) -> list[Tensor]:
        abnormal = [logits.float().log_softmax(1) for logits in self.flair.scales(images)]
        parts = self.enhancing.scales(torch.cat([images, abnormal[0][:, 1:].exp().detach()], 1))
        return [
            torch.cat([first[:, :1], first[:, 1:] + second.float().log_softmax(1)], 1)
            for first, second in zip(abnormal, parts)
        ]


ARCHITECTURES = {"FoldedUNet": FoldedUNet, "Cascade": Cascade}


def build_network(model: Model) -> nn.Module:
    kind = ARCHITECTURES[model.architecture["name"]]
    return kind(len(model.sequences), len(model.labels), model.architecture["filters"])


def fold_blocks(x: Tensor) -> Tensor:
    batch, channels, i, j, k = x.shape
    blocks = x.reshape(batch, channels, i // 2, 2, j // 2, 2, k // 2, 2)
    return blocks.permute(0, 1, 3, 5, 7, 2, 4, 6).reshape(batch, channels * 8, i // 2, j // 2, k // 2)


def unfold_blocks(x: Tensor) -> Tensor:
    batch, _, i, j, k = x.shape
    blocks = x.reshape(batch, -1, 2, 2, 2, i, j, k)
    return blocks.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch, -1, i * 2, j * 2, k * 2)
