"""A view's objects as the masks to learn, and random points on them."""

import numpy as np
from numpy.typing import NDArray

from gazeseg.models.gaze.inputs import INPUT_SIDE, MASK_SIDE
from gazeseg_export.datasets.scene import Objects
from gazeseg_export.training.task import Random

Floats = NDArray[np.float32]

_CELL = INPUT_SIDE // MASK_SIDE
_CELL_OF_PIXEL = (np.arange(INPUT_SIDE)[:, None] // _CELL * MASK_SIDE + np.arange(INPUT_SIDE) // _CELL).ravel()


class Targets:
    """Each label's share of every mask cell, and where that is known."""

    def __init__(self, objects: Objects) -> None:
        self.labels = objects.labels
        count = int(self.labels.max()) + 1
        index = self.labels.ravel().astype(np.int64) * MASK_SIDE**2 + _CELL_OF_PIXEL
        tally = np.bincount(index, minlength=count * MASK_SIDE**2).astype(np.float32)
        self.shares: Floats = tally.reshape(count, MASK_SIDE, MASK_SIDE) / np.float32(_CELL**2)
        self.known = np.ones_like(self.shares)
        for first, second in objects.twins:
            if second < count:
                self.known[[first, second]] -= self.shares[[second, first]]
        self.areas = self.shares.sum((1, 2))
        self.present = np.flatnonzero(self.areas[1:] >= 2) + 1

    def choose(self, count: int, random: Random, last: int = 255) -> NDArray[np.int64]:
        """Objects up to label `last` at random, the large only a little more often than the small."""
        among = self.present[self.present <= last]
        weights = self.areas[among].astype(float) ** 0.2
        return random.choice(among, count, p=weights / weights.sum()) if len(among) else among

    def points_on(self, label: int, count: int, random: Random) -> NDArray[np.float64]:
        return points_in(self.labels == label, count, random)

    def label_near(self, point: NDArray[np.float64], reach: int) -> int:
        """The nearest object within `reach` label pixels, or 0."""
        x, y = (point * INPUT_SIDE).astype(int)
        if self.labels[y, x] or not reach:
            return int(self.labels[y, x])
        top, left = max(y - reach, 0), max(x - reach, 0)
        rows, columns = np.nonzero(self.labels[top : y + reach + 1, left : x + reach + 1])
        if not len(rows):
            return 0
        nearest = np.argmin((rows + top - y) ** 2 + (columns + left - x) ** 2)
        return int(self.labels[rows[nearest] + top, columns[nearest] + left])


def points_in(region: NDArray[np.bool_], count: int, random: Random) -> NDArray[np.float64]:
    """(count, 2) uniform points in a square region, in 0..1."""
    rows, columns = np.divmod(random.choice(np.flatnonzero(region), count), len(region))
    return (np.column_stack([columns, rows]) + random.uniform(0.01, 0.99, (count, 2))) / len(region)
