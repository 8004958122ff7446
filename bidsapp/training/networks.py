"""The architecture of the bundled models."""

from collections.abc import Sequence

from monai.networks.nets import DynUNet
from torch import Tensor, nn


class FoldedUNet(nn.Module):
    """A U-Net that sees each 2x2x2 block of voxels as 8 channels, and so convolves an eighth of the grid.

    Each side of the input must be a multiple of 2 ** len(filters).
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

    def forward(self, images: Tensor) -> Tensor:
        return unfold_blocks(self.unet(fold_blocks(images)))


def fold_blocks(x: Tensor) -> Tensor:
    batch, channels, i, j, k = x.shape
    blocks = x.reshape(batch, channels, i // 2, 2, j // 2, 2, k // 2, 2)
    return blocks.permute(0, 1, 3, 5, 7, 2, 4, 6).reshape(batch, channels * 8, i // 2, j // 2, k // 2)


def unfold_blocks(x: Tensor) -> Tensor:
    batch, _, i, j, k = x.shape
    blocks = x.reshape(batch, -1, 2, 2, 2, i, j, k)
    return blocks.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch, -1, i * 2, j * 2, k * 2)
