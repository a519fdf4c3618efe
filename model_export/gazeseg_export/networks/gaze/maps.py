"""Operations on square maps. A map with many channels is held as (S * S, C), and points are in 0..1."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def as_map(rows: Tensor) -> Tensor:
    side = math.isqrt(rows.shape[1])
    return rows.view(-1, 1, side, side)


def resize(maps: Tensor, side: int) -> Tensor:
    """Bilinear, as two matrix products, which ONNX Runtime runs several times faster than its Resize."""
    weights = F.interpolate(torch.eye(maps.shape[-1], device=maps.device)[None], size=side, mode="linear")[0]
    return weights.T @ (maps @ weights)


def outer(profiles: Tensor) -> Tensor:
    """(N, 2, S) profiles along x and y to their product, (N, 1, S, S)."""
    return profiles[:, 1:, :, None] * profiles[:, :1, None, :]


def nearest(points: Tensor, side: int) -> Tensor:
    """(..., 2) points to the rows of their cells."""
    cell = (points * side).long().clamp(0, side - 1)
    return cell[..., 1] * side + cell[..., 0]


def under(rows: Tensor, points: Tensor) -> Tensor:
    """The cells under (..., 2) points, as (..., C)."""
    return F.embedding(nearest(points, math.isqrt(rows.shape[0])), rows)


def sample(rows: Tensor, points: Tensor) -> Tensor:
    """Bilinear samples (N, C)."""
    side = math.isqrt(rows.shape[0])
    place = (points * side - 0.5).clamp(0, side - 1)
    lines = place.floor().clamp(max=side - 2)[:, :, None] + torch.arange(2, device=points.device)
    shares = outer(1 - (lines - place[:, :, None]).abs()).flatten(2)
    index = (lines[:, 1, :, None] * side + lines[:, 0, None, :]).flatten(1).long()
    return (shares @ F.embedding(index, rows))[:, 0]


def splat(points: Tensor, weights: Tensor, centres: Tensor, radius: float) -> Tensor:
    """A Gaussian at each of (N, K, 2) points, summed by (N, K) weights to (N, 1, S, S).

    `centres` has the cells' x and y, as (N, 2, S) or (1, 1, S).
    """
    profiles = torch.exp(-(((centres[:, None] - points[..., None]) / radius) ** 2))
    return ((profiles[:, :, 1] * weights[..., None]).transpose(1, 2) @ profiles[:, :, 0])[:, None]
