"""Connected regions of a map, for the models that give one."""

import numpy as np
from numpy.typing import NDArray


def label_regions(inside: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Numbers the regions from 1."""
    from scipy import ndimage  # slow to import, and the default model does without it

    return ndimage.label(inside, np.ones((3, 3)))[0]


def region_logits(logits: NDArray[np.float32], regions: NDArray[np.int32], region: int) -> NDArray[np.float32]:
    """The map with the other regions turned off. The region's own edge stays where it is."""
    return np.where(regions == region, logits, -np.abs(logits))


def values_under(values: NDArray[np.integer], points: NDArray[np.floating]) -> NDArray[np.integer]:
    """For (N, 2) points in 0..1."""
    size = np.array(values.shape[::-1])
    columns, rows = np.minimum(points * size, size - 1).astype(int).T
    return values[rows, columns]
