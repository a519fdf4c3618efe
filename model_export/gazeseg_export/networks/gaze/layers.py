"""The fixation decoder's convolutions, laid out as ONNX Runtime runs them fastest."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_BOUND = 6.0


class Convolutions(nn.Module):
    """Residual, and bounded, so that a CPU can run them in int8 at a fixed scale."""

    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=rate, dilation=rate) for rate in dilations)

    def forward(self, x: Tensor) -> Tensor:
        """Takes and gives (N, S, S, C), which is how the int8 kernels have it."""
        x = F.hardtanh(x.permute(0, 3, 1, 2), 0.0, _BOUND)
        identity = F.pad(torch.eye(x.shape[1], device=x.device)[:, :, None, None], (1, 1, 1, 1))
        layer: Any
        for layer in self.layers:
            if self.training:
                x = F.hardtanh(x + layer(x), 0.0, _BOUND)
            else:  # as one operation, which mixed precision would round too coarsely to learn from
                x = F.conv2d(x, layer.weight + identity, layer.bias, 1, layer.padding, layer.dilation).clamp(
                    0.0, _BOUND
                )
        return x.permute(0, 2, 3, 1)


def with_planes(compared: Tensor, planes: Tensor, mix: nn.Conv2d, bias: Any) -> Tensor:
    """Adds a 1×1 convolution of (N, P, S, S) planes to (N, S * S, C), as (N, S, S, C). `bias` is (N, C) or (C,)."""
    # The bias is one more plane's weights, as adding a short row to each cell is slow.
    bias = bias.view(-1, 1, mix.out_channels)
    weights = torch.cat([mix.weight.flatten(1).T.expand(bias.shape[0], -1, -1), bias], 1)
    mixed = torch.cat([planes, torch.ones_like(planes[:, :1])], 1).flatten(2).transpose(1, 2) @ weights
    return (compared + mixed).unflatten(1, planes.shape[2:])


def to_plane(x: Tensor, mix: Any) -> Tensor:
    """A 1×1 convolution from (N, S, S, C) to (N, 1, S, S)."""
    return F.linear(x, mix.weight.flatten(1)).view(-1, 1, *x.shape[1:3]) + mix.bias


def plus_doubled(fine: Tensor, coarse: Tensor) -> Tensor:
    """Both are (N, S, S, C), and `coarse` is half the size."""
    rows = torch.cat([coarse, coarse], 3).flatten(2)[:, :, None]
    return (fine.view(-1, rows.shape[1], 2, rows.shape[3]) + rows).view(fine.shape)
