"""A mask and an object score for each fixation, in three looks: wide, whole-object, and foveal."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gazeseg.models.gaze.inputs import MASK_SIDE
from gazeseg_export.networks.gaze.backbone import GRID
from gazeseg_export.networks.gaze.trunk import MAP_WIDTH, PIXEL_WIDTH, Embedding

WIDTH = 32
FOVEA_WIDTH = 16
FOVEA_SIDE = 40
# Tracker error as a share of the image's diagonal: 0.5° on the default monitor, and the most that training shows.
LEAST_ERROR = 0.011
MOST_ERROR = 8 * LEAST_ERROR


class Decoded(NamedTuple):
    """All are logits."""

    masks: Tensor  # (N, 128, 128)
    scores: Tensor  # (N,)
    wide: Tensor  # (N, 16, 16)
    whole: Tensor  # (N, 32, 32)


class Convolutions(nn.Module):
    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=rate, dilation=rate) for rate in dilations)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(x.contiguous(memory_format=torch.channels_last) if self.training else x)
        for layer in self.layers:
            x = F.relu(x + layer(x))
        return x


class Comparison(nn.Module):
    """Compares a query with every cell, as a 1×1 convolution whose weights and bias follow from the query."""

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.matched = nn.Parameter(torch.randn(WIDTH, MAP_WIDTH) / math.sqrt(MAP_WIDTH))
        self.plain = nn.Parameter(torch.randn(WIDTH, MAP_WIDTH) / math.sqrt(MAP_WIDTH) / 2)
        self.bias = nn.Linear(MAP_WIDTH, WIDTH)
        self.planes = nn.Conv2d(planes, WIDTH, 1, bias=False)

    def forward(self, query: Tensor, cells: Tensor, planes: Tensor) -> Tensor:
        """(N, C) queries, (S * S, C) cells and (N, planes, S, S) to (N, WIDTH, S, S)."""
        weights = (self.matched * query[:, None] + self.plain).flatten(0, 1)
        compared = F.linear(weights, cells).view(-1, WIDTH, *planes.shape[2:])
        return self.planes(planes) + compared + self.bias(query)[:, :, None, None]


class Fovea(nn.Module):
    """Corrects the mask at full resolution in a window around the point, which is where small objects are."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Linear(MAP_WIDTH, FOVEA_WIDTH * PIXEL_WIDTH)
        self.planes = nn.Conv2d(4, FOVEA_WIDTH, 1)
        self.convolutions = Convolutions(FOVEA_WIDTH, (1, 3, 1))
        self.correction = nn.Conv2d(FOVEA_WIDTH, 1, 1)

    def forward(self, masks: Tensor, query: Tensor, pixels: Tensor, points: Tensor, at_point: Tensor) -> Tensor:
        """`masks` is (N, 128 * 128), and `at_point` the (N, PIXEL_WIDTH) embedding of the fixated pixel."""
        corner = (points * MASK_SIDE - FOVEA_SIDE / 2).round().clamp(0, MASK_SIDE - FOVEA_SIDE).long()
        lines = corner[:, :, None] + torch.arange(FOVEA_SIDE, device=points.device)
        index = (lines[:, 1, :, None] * MASK_SIDE + lines[:, 0, None, :]).flatten(1)
        offsets = (lines + 0.5 - points[:, :, None] * MASK_SIDE) / (FOVEA_SIDE / 2)
        shape = (-1, 1, FOVEA_SIDE, FOVEA_SIDE)

        window = F.embedding(index, pixels)
        weights = self.weights(query).view(-1, FOVEA_WIDTH, PIXEL_WIDTH)
        compared = (weights @ window.transpose(1, 2)).unflatten(2, (FOVEA_SIDE, FOVEA_SIDE))
        alike = (window @ F.normalize(at_point, dim=1)[:, :, None]).view(shape)
        so_far = masks.gather(1, index).view(shape)
        planes = [
            torch.tanh(so_far / 4) * 2,
            alike,
            _outer(torch.exp(-8 * offsets**2)),
            _outer(torch.exp(-80 * offsets**2)),
        ]
        correction = self.correction(self.convolutions(self.planes(torch.cat(planes, 1)) + compared))
        # Fading the correction out leaves no seam at the window's edge.
        fade = _outer(((1 - offsets.abs()) * 5).clamp(0, 1))
        return masks.float().scatter(1, index, (so_far + 3 * correction * fade).flatten(1))


class FixationDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.point_query = _mlp(MAP_WIDTH + PIXEL_WIDTH + 1, MAP_WIDTH)
        self.compare_wide = Comparison(planes=5)
        self.wide = Convolutions(WIDTH, (1, 2, 4, 1))
        self.wide_mask = nn.Conv2d(WIDTH, 1, 1)
        self.object_query = _mlp(2 * MAP_WIDTH + 1, MAP_WIDTH)
        self.compare_whole = Comparison(planes=6)
        self.whole = Convolutions(WIDTH, (2, 1))
        self.whole_mask = nn.Conv2d(WIDTH, 1, 1)
        self.final_query = _mlp(3 * MAP_WIDTH + 1, MAP_WIDTH)
        self.edge_weights = nn.Linear(MAP_WIDTH, PIXEL_WIDTH)
        self.fovea = Fovea()
        self.score = nn.Sequential(nn.Dropout(0.2), _mlp(2 * MAP_WIDTH + 3, 1))

    def forward(self, cells: Tensor, likeness: Tensor, pixels: Tensor, points: Tensor, errors: Tensor) -> Decoded:
        """Decodes N fixations on one image's `Embedding`, each apart from the others.

        `points` is (N, 2): x and y in 0..1 from the top-left. `errors` is (N,): the tracker's
        accuracy as a share of the image's diagonal.
        """
        embedding = Embedding(cells, likeness, pixels)
        doubt = errors.clamp(LEAST_ERROR, MOST_ERROR)[:, None]
        doubt_level = torch.log(doubt / LEAST_ERROR)
        cell, look, pixel = (_sample(rows, points) for rows in embedding)
        query = self.point_query(torch.cat([cell, pixel, doubt_level], 1)) + cell / 2

        wide_cells = cells.view(GRID // 2, 2, GRID // 2, 2, -1).mean((1, 3)).flatten(0, 1)
        alike = _as_map(F.linear(look, likeness)) * 3
        planes = torch.cat([_resize(alike, GRID), _position_planes(points, doubt)], 1)
        wide = self.wide(self.compare_wide(query, wide_cells, F.avg_pool2d(planes, 2)))
        wide_mask = self.wide_mask(wide) * 3

        pooled, size = _pool(wide_cells, wide_mask)
        object_query = self.object_query(torch.cat([query, pooled, size], 1)) + pooled / 2
        hint = _resize(wide_mask, GRID)
        compared = self.compare_whole(object_query, cells, torch.cat([planes, torch.tanh(hint / 4)], 1))
        whole = self.whole(compared + F.interpolate(wide, scale_factor=2.0))
        whole_mask = self.whole_mask(whole) * 3 + hint / 2

        pooled, size = _pool(cells, whole_mask)
        final = self.final_query(torch.cat([query, object_query, pooled, size], 1))
        masks = _resize(whole_mask, MASK_SIDE).flatten(1) + F.linear(self.edge_weights(final), pixels)
        masks = self.fovea(masks, final, pixels, points, pixel)

        under_point = masks.gather(1, _nearest(points, MASK_SIDE))
        evidence = [query, final, size, doubt_level, torch.tanh(under_point.detach() / 4) * 3]
        scores = self.score(torch.cat(evidence, 1))[:, 0]
        return Decoded(masks.view(-1, MASK_SIDE, MASK_SIDE), scores, wide_mask[:, 0], whole_mask[:, 0])


def _mlp(width: int, out_width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 192), nn.GELU(), nn.Linear(192, out_width))


def _as_map(rows: Tensor) -> Tensor:
    side = math.isqrt(rows.shape[1])
    return rows.view(-1, 1, side, side)


def _resize(maps: Tensor, side: int) -> Tensor:
    """Bilinear, as two matrix products, which ONNX Runtime runs several times faster than its Resize."""
    weights = F.interpolate(torch.eye(maps.shape[-1], device=maps.device)[None], size=side, mode="linear")[0]
    return weights.T @ (maps @ weights)


def _outer(profiles: Tensor) -> Tensor:
    """(N, 2, S) profiles along x and y to their product, (N, 1, S, S)."""
    return profiles[:, 1:, :, None] * profiles[:, :1, None, :]


def _nearest(points: Tensor, side: int) -> Tensor:
    cell = (points * side).long().clamp(0, side - 1)
    return cell[:, 1:] * side + cell[:, :1]


def _sample(rows: Tensor, points: Tensor) -> Tensor:
    """Bilinear samples (N, C) of a square map given as (S * S, C)."""
    side = math.isqrt(rows.shape[0])
    place = (points * side - 0.5).clamp(0, side - 1)
    lines = place.floor().clamp(max=side - 2)[:, :, None] + torch.arange(2, device=points.device)
    shares = _outer(1 - (lines - place[:, :, None]).abs()).flatten(2)
    index = (lines[:, 1, :, None] * side + lines[:, 0, None, :]).flatten(1).long()
    return (shares @ F.embedding(index, rows))[:, 0]


def _position_planes(points: Tensor, doubt: Tensor) -> Tensor:
    """Offsets from the point, nearness to it, and the Gaussian in which the true gaze lies: (N, 4, 32, 32)."""
    offsets = (torch.arange(GRID, device=points.device) + 0.5) / GRID - points[:, :, None]
    across, down = torch.broadcast_tensors(offsets[:, :1, None, :], offsets[:, 1:, :, None])
    distance = torch.sqrt(across**2 + down**2)
    gaussian = _outer(torch.exp(-((offsets / (3 * doubt[:, :, None])) ** 2)))
    return torch.cat([across * 3, down * 3, 2 - distance * 6, gaussian * 4], 1)


def _pool(cells: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The mean cell under each mask, and the mask's size on a log scale."""
    weights = logits.flatten(1).sigmoid()
    area = weights.sum(1, keepdim=True) + 0.05
    return weights @ cells / area, torch.log(area / cells.shape[0]) / 2 + 1.5
