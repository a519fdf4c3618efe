"""What the rest of a scanpath says about one fixation's object: which others lie on it, and how far they spread."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gazeseg_export.networks.gaze.maps import under
from gazeseg_export.networks.gaze.trunk import MAP_WIDTH, PIXEL_WIDTH, Embedding

_KEY_WIDTH = 48
FACTS = 3


class Judged(NamedTuple):
    logits: Tensor  # (N, K): that the companion is on the same object
    weights: Tensor  # (N, K): the same as probabilities, and 0 where there is no companion
    hint: Tensor  # (N, MAP_WIDTH): for the query
    facts: Tensor  # (N, FACTS): how many share the object, how far they spread, and how many do not


class Company(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.key = nn.Linear(MAP_WIDTH + PIXEL_WIDTH, _KEY_WIDTH)
        self.same = nn.Sequential(nn.Linear(2 * _KEY_WIDTH + 4, 64), nn.ReLU(), nn.Linear(64, 1))
        self.hint = nn.Linear(MAP_WIDTH, MAP_WIDTH, bias=False)
        nn.init.zeros_(self.hint.weight)

    def forward(self, embedding: Embedding, points: Tensor, companions: Tensor, doubt_level: Tensor) -> Judged:
        """`companions` is (N, K, 2), and negative where there are fewer than K."""
        cells, looks, pixels = (under(rows, torch.cat([points[:, None], companions], 1)) for rows in embedding)
        keys = self.key(torch.cat([cells, pixels], 2))
        own, others = keys[:, :1], keys[:, 1:]
        squares = ((companions - points[:, None]) ** 2).sum(2, keepdim=True) + 2e-5
        alike = looks[:, 1:] @ looks[:, :1].transpose(1, 2)
        geometry = [alike * 3, squares.sqrt() * 6, squares.log() / 2 + 3, doubt_level[:, None].expand_as(squares)]
        logits = self.same(torch.cat([own * others, (own - others).abs(), *geometry], 2))[..., 0].float()

        present = (companions[..., 0] >= 0).float()
        weights = logits.sigmoid() * present
        count = weights.sum(1, keepdim=True)
        spread = ((weights * squares[..., 0]).sum(1, keepdim=True) + 1e-4) / (count + 0.01)
        facts = [count.log1p(), (spread.log() / 2 + 2.3) * count.tanh(), (present - weights).sum(1, keepdim=True) / 4]
        pooled = (weights[:, None] @ (cells[:, 1:] - cells[:, :1]))[:, 0] / (count + 1)
        return Judged(logits, weights, self.hint(pooled), torch.cat(facts, 1))
