"""A mask and an object score for each fixation, in three looks: wide, whole-object, and foveal."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gazeseg.models.gaze.inputs import MASK_SIDE
from gazeseg_export.networks.gaze.backbone import GRID
from gazeseg_export.networks.gaze.company import FACTS, Company
from gazeseg_export.networks.gaze.layers import Convolutions, plus_doubled, to_plane, with_planes
from gazeseg_export.networks.gaze.maps import as_map, nearest, outer, resize, sample, splat
from gazeseg_export.networks.gaze.refining import Fovea, Squaring
from gazeseg_export.networks.gaze.trunk import MAP_WIDTH, PIXEL_WIDTH, Embedding

WIDTH = 32
# Tracker error as a share of the image's diagonal: 0.5° on the default monitor, and the most that training shows.
LEAST_ERROR = 0.011
MOST_ERROR = 8 * LEAST_ERROR


class Decoded(NamedTuple):
    """All are logits."""

    masks: Tensor  # (N, 128, 128)
    scores: Tensor  # (N,)
    wide: Tensor  # (N, 16, 16)
    whole: Tensor  # (N, 32, 32)
    together: Tensor  # (N, K): that each companion is on the same object


class Comparison(nn.Module):
    """Compares a query with every cell, as a 1×1 convolution whose weights and bias follow from the query."""

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.matched = nn.Parameter(torch.randn(WIDTH, MAP_WIDTH) / math.sqrt(MAP_WIDTH))
        self.plain = nn.Parameter(torch.randn(WIDTH, MAP_WIDTH) / math.sqrt(MAP_WIDTH) / 2)
        self.bias = nn.Linear(MAP_WIDTH, WIDTH)
        self.planes = nn.Conv2d(planes, WIDTH, 1, bias=False)

    def forward(self, query: Tensor, cells: Tensor, planes: Tensor) -> Tensor:
        """(N, C) queries, (S * S, C) cells and (N, planes, S, S) to (N, S, S, WIDTH)."""
        compared = cells @ (self.matched.T * query[:, :, None] + self.plain.T)
        return with_planes(compared, planes, self.planes, self.bias(query))


class FixationDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.company = Company()
        self.point_query = _mlp(MAP_WIDTH + PIXEL_WIDTH + 1 + FACTS, MAP_WIDTH)
        self.compare_wide = Comparison(planes=8)
        self.wide = Convolutions(WIDTH, (1, 2, 4, 1))
        self.wide_mask = nn.Conv2d(WIDTH, 1, 1)
        self.object_query = _mlp(2 * MAP_WIDTH + 1 + FACTS, MAP_WIDTH)
        self.compare_whole = Comparison(planes=9)
        self.whole = Convolutions(WIDTH, (2, 1))
        self.whole_mask = nn.Conv2d(WIDTH, 1, 1)
        self.final_query = _mlp(3 * MAP_WIDTH + 1 + FACTS, MAP_WIDTH)
        self.edge_weights = nn.Linear(MAP_WIDTH, PIXEL_WIDTH)
        self.fovea = Fovea()
        self.squaring = Squaring()
        self.score = nn.Sequential(nn.Dropout(0.2), _mlp(2 * MAP_WIDTH + 3 + FACTS, 1))

    def forward(
        self, cells: Tensor, likeness: Tensor, pixels: Tensor, points: Tensor, errors: Tensor, companions: Tensor
    ) -> Decoded:
        """Decodes N fixations on one image's `Embedding`, each apart from the others.

        `points` is (N, 2): x and y in 0..1 from the top-left. `errors` is (N,): the tracker's
        accuracy as a share of the image's diagonal. `companions` is (N, K, 2): other fixations of its scanpath.
        """
        embedding = Embedding(cells, likeness, pixels)
        doubt = errors.clamp(LEAST_ERROR, MOST_ERROR)[:, None]
        doubt_level = torch.log(doubt / LEAST_ERROR)
        cell, look, pixel = (sample(rows, points) for rows in embedding)
        together, weights, from_company, facts = self.company(embedding, points, companions, doubt_level)
        query = self.point_query(torch.cat([cell, pixel, doubt_level, facts], 1)) + cell / 2 + from_company

        wide_cells = cells.view(GRID // 2, 2, -1).sum(1).view(-1, 2, MAP_WIDTH).sum(1) / 4
        alike = as_map(F.linear(look, likeness)) * 3
        planes = torch.cat([resize(alike, GRID), _position_planes(points, doubt)], 1)
        guides = _guide_planes(points, companions, weights)
        wide = self.wide(self.compare_wide(query, wide_cells, F.avg_pool2d(torch.cat([planes, guides], 1), 2)))
        wide_mask = to_plane(wide, self.wide_mask) * 3

        pooled, size = _pool(wide_cells, wide_mask)
        object_query = self.object_query(torch.cat([query, pooled, size, facts], 1)) + pooled / 2
        hint = resize(wide_mask, GRID)
        compared = self.compare_whole(object_query, cells, torch.cat([planes, torch.tanh(hint / 4), guides], 1))
        whole = self.whole(plus_doubled(compared, wide))
        whole_mask = to_plane(whole, self.whole_mask) * 3 + hint / 2

        pooled, size = _pool(cells, whole_mask)
        final = self.final_query(torch.cat([query, object_query, pooled, size, facts], 1))
        masks = resize(whole_mask, MASK_SIDE).flatten(1) + F.linear(self.edge_weights(final), pixels)
        masks = self.fovea(masks, final, pixels, points, pixel, (companions, weights))
        masks = self.squaring(masks.view(-1, MASK_SIDE, MASK_SIDE), final).flatten(1)

        under_point = masks.gather(1, nearest(points, MASK_SIDE)[:, None])
        evidence = [query, final, size, doubt_level, torch.tanh(under_point.detach() / 4) * 3, facts]
        scores = self.score(torch.cat(evidence, 1))[:, 0]
        return Decoded(masks.view(-1, MASK_SIDE, MASK_SIDE), scores, wide_mask[:, 0], whole_mask[:, 0], together)


def _mlp(width: int, out_width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 192), nn.GELU(), nn.Linear(192, out_width))


def _position_planes(points: Tensor, doubt: Tensor) -> Tensor:
    """Offsets from the point, nearness to it, and the Gaussian in which the true gaze lies: (N, 4, 32, 32)."""
    offsets = (torch.arange(GRID, device=points.device) + 0.5) / GRID - points[:, :, None]
    across, down = torch.broadcast_tensors(offsets[:, :1, None, :], offsets[:, 1:, :, None])
    distance = torch.sqrt(across**2 + down**2)
    gaussian = outer(torch.exp(-((offsets / (3 * doubt[:, :, None])) ** 2)))
    return torch.cat([across * 3, down * 3, 2 - distance * 6, gaussian * 4], 1)


def _guide_planes(points: Tensor, companions: Tensor, weights: Tensor) -> Tensor:
    """Where the object's other fixations lie, and the point's own column and row: (N, 3, 32, 32)."""
    centres = (torch.arange(GRID, device=points.device) + 0.5)[None, None] / GRID
    seen = splat(companions, weights, centres, 1.5 / GRID).clamp(max=2) * 2
    in_line = torch.exp(-(((centres - points[:, :, None]) * GRID / 1.5) ** 2)) * 2
    return torch.cat([seen, *torch.broadcast_tensors(in_line[:, :1, None, :], in_line[:, 1:, :, None])], 1)


def _pool(cells: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The mean cell under each mask, and the mask's size on a log scale."""
    weights = logits.flatten(1).sigmoid()
    area = weights.sum(1, keepdim=True) + 0.05
    return weights @ cells / area, torch.log(area / cells.shape[0]) / 2 + 1.5
