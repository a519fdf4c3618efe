"""How a network is trained."""

from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt

_WARM_UP_STEPS = 100


class Recipe(BaseModel, extra="forbid"):
    """A step adds up the gradients of `passes` batches of `batch` items."""

    steps: PositiveInt
    learning_rate: PositiveFloat
    batch: PositiveInt = 1
    passes: PositiveInt = 1
    optimiser: Literal["muon", "adam", "sgd"] = "muon"
    weight_decay: float = 0.1
    # "fade" warms up, holds, and falls to zero; the others are the papers'.
    schedule: Literal["fade", "tenth_off_halfway", "inverse_time"] = "fade"
    keep_best: bool = False  # end with the weights that validated best, not the last

    def rate_at(self, step: int) -> float:
        if self.schedule == "tenth_off_halfway":
            return self.learning_rate * (0.9 if step >= self.steps / 2 else 1)
        if self.schedule == "inverse_time":
            return self.learning_rate / (1 + 1e-6 * step)
        return self.learning_rate * min((step + 1) / min(_WARM_UP_STEPS, self.steps), (1 - step / self.steps) / 0.7, 1)
