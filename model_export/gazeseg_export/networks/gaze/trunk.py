"""The trained part of encoding: runs once per image, so that little is left to do per fixation."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gazeseg_export.networks.gaze.backbone import GRID, BackboneFeatures

MAP_WIDTH = 128
PIXEL_WIDTH = 32


class Embedding(NamedTuple):
    """One image, a row per cell in reading order."""

    cells: Tensor  # (32 * 32, MAP_WIDTH)
    likeness: Tensor  # (S * S, 384): DINOv2's features at unit length
    pixels: Tensor  # (128 * 128, PIXEL_WIDTH)


class MixingBlock(nn.Module):
    """A residual depthwise convolution and MLP on (B, H, W, C)."""

    def __init__(self, width: int, kernel: int, expansion: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width)
        self.channels = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width * expansion), nn.GELU(), nn.Linear(width * expansion, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # depthwise kernels train faster in full precision there
            mixed = self.spatial(x.float().permute(0, 3, 1, 2))
        return x + self.channels(_channels_last(mixed))


class Overview(nn.Module):
    """Tells each cell about the whole image, such as that the photograph it is in lies on a page."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(MAP_WIDTH)
        self.query, self.key, self.value, self.out = (nn.Linear(MAP_WIDTH, MAP_WIDTH) for _ in range(4))
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, x: Tensor) -> Tensor:
        """On (1, H, W, C). Attending to a map of half the size is enough, and four times as quick."""
        cells = self.norm(x)
        coarse = _channels_last(F.avg_pool2d(cells.permute(0, 3, 1, 2), 2))
        query, key, value = (
            part.flatten(1, 2).unflatten(2, (4, -1)).transpose(1, 2)
            for part in (self.query(cells), self.key(coarse), self.value(coarse))
        )
        return x + self.out(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(x.shape))


class Doubling(nn.Module):
    """Twice the resolution, with one of SAM's finer maps added for its edges."""

    def __init__(self, width: int, skip_width: int, out_width: int) -> None:
        super().__init__()
        self.spread = nn.Linear(width, out_width * 4)
        self.skip = nn.Linear(skip_width, out_width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        batch, height, width, _ = x.shape
        x = self.spread(x).view(batch, height, width, 2, -1).transpose(2, 3).reshape(batch, height * 2, width * 2, -1)
        return F.gelu(x + self.skip(_channels_last(skip)))


class Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.from_sam = nn.Sequential(nn.LayerNorm(256), nn.Dropout(0.1), nn.Linear(256, MAP_WIDTH))
        self.from_dino = nn.Sequential(nn.LayerNorm(384), nn.Dropout(0.2), nn.Linear(384, MAP_WIDTH))
        self.overview = Overview()
        self.mix = nn.Sequential(*(MixingBlock(MAP_WIDTH, 5, 2) for _ in range(3)), nn.LayerNorm(MAP_WIDTH))
        self.to_middle = Doubling(MAP_WIDTH, 64, 64)
        self.mix_middle = MixingBlock(64, 3, 1)
        self.to_fine = Doubling(64, 32, PIXEL_WIDTH)
        self.to_pixels = nn.Linear(PIXEL_WIDTH, PIXEL_WIDTH)

    def forward(self, features: BackboneFeatures) -> Embedding:
        """`features` are those of one image."""
        dino = _channels_last(features.dino)
        semantics = F.interpolate(self.from_dino(dino).permute(0, 3, 1, 2), size=GRID, mode="bilinear")
        cells = self.mix(self.overview(self.from_sam(_channels_last(features.sam)) + _channels_last(semantics)))
        middle = self.mix_middle(self.to_middle(cells, features.sam_middle))
        pixels = self.to_pixels(self.to_fine(middle, features.sam_fine))
        return Embedding(cells.flatten(0, 2), F.normalize(dino, dim=-1).flatten(0, 2), pixels.flatten(0, 2))


def _channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)
