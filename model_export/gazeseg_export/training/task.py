"""What the training loop needs of a network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

Random = np.random.Generator


class Outcome(NamedTuple):
    loss: Tensor
    measures: Tensor  # a row per case, for `Task.score`


class Task(nn.Module):
    """A network with its loss. Called with a list of items and a `Random`, it gives an `Outcome`.

    It gives None where the items have nothing to teach.
    """

    def score(self, measures: Tensor) -> float:
        """Validation IoU in 0..1."""
        return measures.mean().item()

    def trained_state(self) -> dict[str, Tensor]:
        """What checkpoints and bundles hold."""
        return self.state_dict()

    def load_trained(self, weights: dict[str, Tensor]) -> None:
        frozen = self.state_dict().keys() - self.trained_state().keys()
        self.load_state_dict({name: self.state_dict()[name] for name in frozen} | weights)

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Takes a bundle's weights to train on from."""
        self.load_trained(weights)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensors(self, *arrays: Any) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in arrays]
