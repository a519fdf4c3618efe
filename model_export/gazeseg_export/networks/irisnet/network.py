"""A U-Net of RetinaConv, batch norm and ReLU. The paper gives no depth, widths or dilation, so these are ours."""

import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field, PositiveInt
from torch import Tensor, nn

from gazeseg_export.networks.irisnet.retina_conv import RetinaConv
from gazeseg_export.networks.pixels import normalise


class IrisNetShape(BaseModel, extra="forbid"):
    widths: list[PositiveInt] = Field([64, 128, 256, 512, 1024], min_length=2, max_length=5)
    dilation: PositiveInt = 2
    halve_input: bool = False  # the first layer has stride 2, which saves three quarters of the work


class IrisNet(nn.Module):
    def __init__(self, shape: IrisNetShape, classes: int) -> None:
        super().__init__()

        def layer(in_width: int, width: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(RetinaConv(in_width, width, shape.dilation, stride), nn.BatchNorm2d(width), nn.ReLU())

        widths = shape.widths
        self.halve_input = shape.halve_input
        strides = [2 if shape.halve_input else 1] + [2] * (len(widths) - 1)
        self.down = nn.ModuleList(
            nn.Sequential(layer(before, width, stride), layer(width, width))
            for before, width, stride in zip([3, *widths], widths, strides, strict=False)
        )
        pairs = list(zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.narrow = nn.ModuleList(layer(below, width) for below, width in pairs)
        self.up = nn.ModuleList(nn.Sequential(layer(2 * width, width), layer(width, width)) for _, width in pairs)
        self.classify = nn.Conv2d(widths[0], classes, 1)

    def fuse(self, fused: bool) -> None:
        for module in self.modules():
            if isinstance(module, RetinaConv):
                module.fused = fused

    def forward(self, image: Tensor) -> Tensor:
        """(B, H, W, 3) bytes, with sides that are multiples of 32, to (B, classes, H, W) logits for a softmax."""
        x, skips = normalise(image), []
        for block in self.down:
            skips.append(x := block(x))
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([F.interpolate(narrow(x), scale_factor=2.0), skip], 1))
        logits = self.classify(x)
        return F.interpolate(logits, scale_factor=2.0, mode="bilinear") if self.halve_input else logits
