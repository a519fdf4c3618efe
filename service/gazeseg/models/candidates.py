"""What every model family is asked, and what it answers, at the network's resolution."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import NO_POINTS, Points, Size
from gazeseg.gaze.viewing import Scale
from gazeseg.models import Arrays

SAME_OBJECT_IOU = 0.5
# Two fixations whose masks overlap by more than this saw one object.
AGREEMENT_IOU = 0.65
# A mask with this share of itself within another is a part of that object.
PART_SHARE = 0.85

# Has a worker run one kind of job on the image.
Decode = Callable[[str, Arrays], Arrays]


@dataclass(frozen=True)
class Prompt:
    """Points are in the image's pixels."""

    image: Size
    scale: Scale
    threshold: float  # the least score of an object
    fixations: Points
    clicks: Points = field(default_factory=lambda: NO_POINTS)
    positive: list[bool] = field(default_factory=list)
    viewers: int = 1  # whose fixations these are
    earlier: Points = field(default_factory=lambda: NO_POINTS)  # fixations that need no object, but may help


@dataclass
class Candidate:
    """`members` index the prompt's fixations."""

    logits: NDArray[np.float32]
    score: float
    members: list[int] = field(default_factory=list)
    clicked: bool = False
    label: str | None = None


def sigmoid(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.reciprocal(1 + np.exp(-logits))


def mean_probability(logits: NDArray[np.float32]) -> float:
    """On the mask."""
    inside = logits[logits > 0]
    return float(sigmoid(inside).mean()) if len(inside) else 0


def to_bits(logits: NDArray[np.int8] | NDArray[np.float32]) -> NDArray[np.uint64]:
    """(N, H, W) to (N, H * W / 64), on which an overlap costs a few hundred operations."""
    return np.packbits(logits.reshape(len(logits), logits.shape[1] * logits.shape[2]) > 0, axis=1).view(np.uint64)


def count_bits(bits: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.bitwise_count(bits).sum(-1, dtype=np.int64)


def overlaps(many: NDArray[np.uint64], one: NDArray[np.uint64]) -> NDArray[np.float64]:
    """IoU of each of `many` with `one`."""
    return count_bits(many & one) / np.maximum(count_bits(many | one), 1)
