"""Random fixations and clicks on a view, with the masks that they should give."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazeseg.models.gaze.inputs import INPUT_SIDE, MASK_SIDE
from gazeseg_export.datasets.scene import Objects
from gazeseg_export.networks.gaze.fixation_decoder import LEAST_ERROR, MOST_ERROR
from gazeseg_export.training.task import Random

Floats = NDArray[np.float32]

_CELL = INPUT_SIDE // MASK_SIDE
_CELL_OF_PIXEL = (np.arange(INPUT_SIDE)[:, None] // _CELL * MASK_SIDE + np.arange(INPUT_SIDE) // _CELL).ravel()
_NEAR_MISS = 16  # label pixels: about one degree
_DRIFTED_SHARE = 0.25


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

    def choose(self, count: int, random: Random) -> NDArray[np.int64]:
        """Objects at random, the large only a little more often than the small."""
        weights = self.areas[self.present].astype(float) ** 0.2
        return random.choice(self.present, count, p=weights / weights.sum())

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


@dataclass(frozen=True)
class Fixations:
    points: Floats
    errors: Floats
    labels: NDArray[np.int64]  # whose mask to give; 0 where any will do
    on_object: Floats
    score_weights: Floats


def points_in(region: NDArray[np.bool_], count: int, random: Random) -> NDArray[np.float64]:
    """(count, 2) uniform points in a square region, in 0..1."""
    rows, columns = np.divmod(random.choice(np.flatnonzero(region), count), len(region))
    return (np.column_stack([columns, rows]) + random.uniform(0.01, 0.99, (count, 2))) / len(region)


def draw_fixations(objects: Objects, targets: Targets, random: Random) -> Fixations:
    """Real gaze where there is some, and points spread over the objects, so that small and rare ones count."""
    real = random.permutation(objects.fixations)[:8]
    if objects.complete and targets.areas[0] > 0:
        real = np.concatenate([real, targets.points_on(0, 2, random)])
    chosen = targets.choose(8 if len(targets.present) > 1 else 4, random) if len(targets.present) else targets.present
    spread = [targets.points_on(label, 1, random) for label in chosen]
    true_points = np.concatenate([real, *spread])
    count = len(true_points)

    drifted = random.random(count) < _DRIFTED_SHARE
    errors = LEAST_ERROR * (MOST_ERROR / LEAST_ERROR) ** (random.random(count) ** 1.5 * drifted)
    # Real gaze already has the least error in it. A square view's diagonal is √2, and the offset has two axes.
    offsets = random.normal(size=(count, 2)) * 1.15 * np.sqrt(errors**2 - LEAST_ERROR**2)[:, None]
    return Fixations(
        points=(true_points + offsets).clip(0, 0.999).astype(np.float32),
        errors=errors.astype(np.float32),
        # A near miss should give the object's mask, so that it can join the fixations that hit it.
        labels=np.array([targets.label_near(point, _NEAR_MISS) for point in true_points], np.int64),
        on_object=np.array([targets.label_near(point, 0) > 0 for point in true_points], np.float32),
        score_weights=np.where(np.arange(count) < len(real), 1, 0.3).astype(np.float32),
    )
