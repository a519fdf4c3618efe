"""How well one mask matches another, and a benchmark's mean of that."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Binary = NDArray[np.bool_]

# Of the image's diagonal, as in the DAVIS benchmark.
_BOUNDARY_TOLERANCE = 0.008


@dataclass
class Scores:
    """One benchmark's cases."""

    ious: list[float] = field(default_factory=list)
    boundaries: list[float] = field(default_factory=list)
    images: set[Path] = field(default_factory=set)

    def add(self, image: Path, iou: float, boundary: float) -> None:
        self.ious.append(iou)
        self.boundaries.append(boundary)
        self.images.add(image)

    def summary(self) -> dict[str, float]:
        """In per cent: the means, the cases at an IoU of 0.5 or more, and those with no overlap at all."""
        ious = np.array(self.ious)
        shares = {"miou": ious, "boundary_f": np.array(self.boundaries), "found": ious >= 0.5, "missed": ious == 0}
        means = {name: round(100 * float(each.mean()), 2) for name, each in shares.items() if len(each)}
        return means | {"cases": len(ious), "images": len(self.images)}


def iou(found: Binary, truth: Binary) -> float:
    union = np.count_nonzero(found | truth)
    return np.count_nonzero(found & truth) / union if union else 1.0


def boundary_f(found: Binary, truth: Binary) -> float:
    """The harmonic mean of how much of each outline lies near the other (Perazzi et al. 2016)."""
    ours, theirs = _outline(found), _outline(truth)
    if not len(ours) or not len(theirs):
        return float(len(ours) == len(theirs))
    tolerance = _BOUNDARY_TOLERANCE * math.hypot(*truth.shape)
    precision, recall = (
        np.isfinite(KDTree(other).query(one, distance_upper_bound=tolerance)[0]).mean()
        for one, other in ((ours, theirs), (theirs, ours))
    )
    return float(2 * precision * recall / max(precision + recall, 1e-9))


def _outline(mask: Binary) -> NDArray[np.int64]:
    mask = np.ascontiguousarray(mask)
    differs = (mask[:-1, :-1] != mask[1:, :-1]) | (mask[:-1, :-1] != mask[:-1, 1:])
    return np.column_stack(np.divmod(np.flatnonzero(differs), differs.shape[1]))
