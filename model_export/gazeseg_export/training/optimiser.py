"""Muon for the weight matrices and kernels, AdamW for the rest."""

from typing import Any

import torch
from torch import nn

_LEAST_SIDE = 16


class Optimiser:
    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._matrices = [weight for weight in trained if _is_matrix(weight)]
        # torch's Muon takes two dimensions only, so it gets flat views that share the kernels' memory.
        self._flat = [weight.detach().flatten(1) for weight in self._matrices]
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.Muon(self._flat, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(
                [weight for weight in trained if not _is_matrix(weight)], betas=(0.9, 0.98), weight_decay=0
            ),
        ]

    def step(self, learning_rate: float) -> None:
        for weight, flat in zip(self._matrices, self._flat, strict=True):
            flat.grad = None if weight.grad is None else weight.grad.flatten(1)
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def _is_matrix(weight: nn.Parameter) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= _LEAST_SIDE
