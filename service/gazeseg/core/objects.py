"""An object in a picture, whoever outlined it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.masks.mask import Mask


class Click(NamedTuple):
    """In the image's pixels."""

    x: float
    y: float
    positive: bool = True


@dataclass
class SceneObject:
    id: int
    shape: Mask  # its whole outline
    source: Literal["gaze", "clicks", "drawn"] = "gaze"
    score: float | None = None
    name: str | None = None  # the user's
    label: str | None = None  # the model's class, which may repeat
    category: str | None = None  # the user's, which many may share
    parent: int | None = None  # for a part, its whole's id
    clicks: list[Click] = field(default_factory=list)
    # The shape, less what other objects cover. Its scene keeps this current.
    mask: Mask = field(default_factory=lambda: Mask(0, 0))
    # For live gaze: the cells of the network's grid where the model was sure of it. None stands for all of it.
    ground: NDArray[np.bool_] | None = field(default=None, repr=False, compare=False)
    # In an answer: indices into the fixations, and the sum of their durations.
    fixations: list[int] = field(default_factory=list)
    duration_ms: float = 0

    @property
    def bbox(self) -> tuple[int, int, int, int]:
        return self.mask.bbox

    @property
    def area(self) -> int:
        return self.mask.area

    @property
    def clicked(self) -> bool:
        return self.source == "clicks"

    @property
    def title(self) -> str:
        """What tables call it."""
        return self.name or str(self.id)

    def has_ground_at(self, x: float, y: float) -> bool:
        if self.ground is None:
            return True
        rows, columns = self.ground.shape
        return bool(self.ground[int(y * rows / self.shape.height), int(x * columns / self.shape.width)])

    def ground_mask(self) -> Mask:
        if self.ground is None:
            return self.shape
        return Mask.from_logits(self.ground - np.float32(0.5), self.shape.width, self.shape.height)
