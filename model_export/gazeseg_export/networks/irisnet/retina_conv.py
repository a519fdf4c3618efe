"""RetinaConv: a standard and a dilated convolution of the same input, added."""

import torch.nn.functional as F
from torch import Tensor, nn


class RetinaConv(nn.Module):
    """With `fused`, it runs as the one convolution that it equals: dense at the centre and sparse around it."""

    def __init__(self, in_width: int, width: int, dilation: int, stride: int = 1) -> None:
        super().__init__()
        self.dilation, self.stride = dilation, stride
        self.centre = nn.Conv2d(in_width, width, 3, stride, padding=1, bias=False)
        self.periphery = nn.Conv2d(in_width, width, 3, stride, padding=dilation, dilation=dilation, bias=False)
        self.fused = dilation == 1

    def summed_kernel(self) -> Tensor:
        gap, side = self.dilation - 1, 2 * self.dilation + 1
        spread = F.pad(self.periphery.weight[:, :, :, None, :, None], (0, gap, 0, 0, 0, gap)).flatten(4).flatten(2, 3)
        return F.pad(self.centre.weight, (gap,) * 4) + spread[:, :, :side, :side]

    def forward(self, x: Tensor) -> Tensor:
        if self.fused:
            return F.conv2d(x, self.summed_kernel(), stride=self.stride, padding=self.dilation)
        return self.centre(x) + self.periphery(x)
