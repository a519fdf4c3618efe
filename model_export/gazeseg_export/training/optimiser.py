"""The papers' optimisers, and ours: Muon for weight matrices and kernels, with AdamW for the rest."""

from typing import Any

import torch
from torch import nn

from gazeseg_export.training.recipe import Recipe

_LEAST_SIDE = 16


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        self._trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._matrices = [weight for weight in self._trained if recipe.optimiser == "muon" and _is_matrix(weight)]
        # torch's Muon takes two dimensions only, so it gets flat views that share the kernels' memory.
        self._flat = [weight.detach().view(len(weight), -1) for weight in self._matrices]
        self._parts: list[torch.optim.Optimizer]
        if recipe.optimiser == "sgd":
            self._parts = [torch.optim.SGD(self._trained, momentum=0.9, weight_decay=recipe.weight_decay)]
        elif recipe.optimiser == "adam":
            self._parts = [torch.optim.Adam(self._trained, weight_decay=recipe.weight_decay)]
        else:
            rest = [weight for weight in self._trained if not _is_matrix(weight)]
            self._parts = [
                torch.optim.Muon(self._flat, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"),
                torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0),
            ]

    def step(self, number: int) -> None:
        # The papers do not clip, and an infinite bound still stops a run that has diverged.
        bound = self._recipe.passes if self._recipe.optimiser == "muon" else float("inf")
        nn.utils.clip_grad_norm_(self._trained, bound, error_if_nonfinite=True)
        for weight, flat in zip(self._matrices, self._flat, strict=True):
            flat.grad = None if weight.grad is None else weight.grad.flatten(1)
        for part in self._parts:
            part.param_groups[0]["lr"] = self._recipe.rate_at(number)
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def _is_matrix(weight: nn.Parameter) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= _LEAST_SIDE
