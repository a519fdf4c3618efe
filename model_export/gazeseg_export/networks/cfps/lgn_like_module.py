"""The LGN-like module: all of the backbone's maps at one scale, seen through receptive fields of three sizes."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gazeseg_export.networks.cfps.vgg16 import WIDTHS

OUT_WIDTH = 96
_MAP_WIDTH = 64
# The paper's form, and its two ablations: no convolution there, and one plain convolution.
Fields = Literal["dilated", "none", "plain"]


class OwnStatistics(nn.InstanceNorm2d):
    """Normalises each image by its own statistics, so that none can change another's mask."""

    def __init__(self, width: int) -> None:
        super().__init__(width, affine=True)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) == 1:  # the same result from a much faster kernel
            return F.batch_norm(x, None, None, self.weight, self.bias, training=True)
        return super().forward(x)


class PatchConvolution(nn.Conv2d):
    """Kernel and stride are equal, so it is one matrix product, which trains several times faster on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        step = self.stride[0]
        patches = x.unflatten(2, (-1, step)).unflatten(4, (-1, step)).permute(0, 2, 4, 3, 5, 1).flatten(3)
        return F.linear(patches, self.weight.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)


class LgnLikeModule(nn.Module):
    """`scale` is 1 (the input's size) to 5. Without `all_layers` it takes only the backbone's map of that scale."""

    def __init__(self, scale: int, fields: Fields, all_layers: bool) -> None:
        super().__init__()
        self.layers = list(range(1, 6)) if all_layers else [scale]
        self.resamplers = nn.ModuleList(_resampler(layer, scale) for layer in self.layers)
        joined = _MAP_WIDTH * len(self.layers)
        rates = {"dilated": (1, 2, 3), "plain": (1,), "none": ()}[fields]
        self.fields = nn.ModuleList(
            nn.Conv2d(joined, OUT_WIDTH // len(rates), 3, padding=rate, dilation=rate, bias=False) for rate in rates
        )
        self.width = OUT_WIDTH if rates else joined
        self.norm = OwnStatistics(self.width)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x = torch.cat(
            [resample(maps[layer - 1]) for layer, resample in zip(self.layers, self.resamplers, strict=True)], 1
        )
        return self.norm(torch.cat([field(x) for field in self.fields], 1) if self.fields else x).sigmoid()


def _resampler(layer: int, scale: int) -> nn.Module:
    step = 2 ** abs(layer - scale)
    kind = PatchConvolution if layer <= scale else nn.ConvTranspose2d
    return nn.Sequential(
        kind(WIDTHS[layer - 1], _MAP_WIDTH, step, step, bias=False), OwnStatistics(_MAP_WIDTH), nn.ReLU()
    )
