"""The whole network: from coarse to fine, each scale refines the map of the one before."""

import torch.nn.functional as F
from pydantic import BaseModel, Field
from torch import Tensor, nn

from gazeseg_export.networks.cfps.conv_lstm_block import WIDTH, ConvLstmBlock, PlainBlock
from gazeseg_export.networks.cfps.lgn_like_module import Fields, LgnLikeModule
from gazeseg_export.networks.cfps.vgg16 import Vgg16
from gazeseg_export.networks.pixels import normalise


class CfpsShape(BaseModel, extra="forbid"):
    """The defaults are the paper's network; the other values are its exits and ablations."""

    exit: int = Field(1, ge=1, le=5)  # sm5 to sm1
    fields: Fields = "dilated"
    all_layers: bool = True
    conv_lstm: bool = True


class SideOutput(nn.Module):
    """A scale's map as logits, at twice its size except at the finest."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(WIDTH, 1, 1)
        self.spread = nn.ConvTranspose2d(1, 1, 2, 2) if scale > 1 else nn.Conv2d(1, 1, 1)
        # Starts as a plain enlargement with room for confident logits, which the sigmoid before it lacks.
        nn.init.constant_(self.spread.weight, 12)
        self.spread.bias = nn.Parameter(self.spread.weight.new_full((1,), -6.5))

    def forward(self, hidden: Tensor) -> Tensor:
        return self.spread(self.squeeze(hidden).sigmoid())


class Cfps(nn.Module):
    def __init__(self, shape: CfpsShape) -> None:
        super().__init__()
        self.scales = list(range(5, shape.exit - 1, -1))
        self.vgg = Vgg16()
        modules = [LgnLikeModule(scale, shape.fields, shape.all_layers) for scale in self.scales]
        self.lgn = nn.ModuleList(modules)
        self.blocks = nn.ModuleList(
            (ConvLstmBlock if shape.conv_lstm else PlainBlock)(module.width) for module in modules
        )
        self.outputs = nn.ModuleList(SideOutput(scale) for scale in self.scales)

    def encode(self, image: Tensor) -> list[Tensor]:
        """All that depends on the (1, 288, 288, 3) image alone: each LGN-like module's output, the coarsest first."""
        maps = self.vgg(normalise(image))
        return [module(maps) for module in self.lgn]

    def decode(self, features: list[Tensor], density: Tensor) -> list[Tensor]:
        """The logits of sm5 and on to the exit, for (N, 1, 288, 288) fixation density maps in 0..1."""
        maps, logits = F.max_pool2d(density, 16), []
        for scale_features, block, output in zip(features, self.blocks, self.outputs, strict=True):
            logits.append(output(block(scale_features, maps)))
            maps = logits[-1].sigmoid()
        return logits
