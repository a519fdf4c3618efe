"""What the tracker's jobs take and give. One job is one picture and any number of objects in it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gazeseg.models import Arrays

CELL = 16  # pixels
# A picture's sides are multiples of the first, and at most the second.
SIDE_STEP, LONGEST_SIDE = 32, 1024
# The network tells memories apart by these: the frame that an object was given in, and the latest one.
FIRST_SLOT, LATEST_SLOT = 6, 0
MOST_POINTERS = 16


def joined(objects: Sequence[Arrays]) -> Arrays:
    return {f"{number}.{name}": array for number, each in enumerate(objects) for name, array in each.items()}


def apart(arrays: Arrays) -> list[Arrays]:
    """The opposite of `joined`. Arrays of no object are passed over."""
    objects: dict[int, Arrays] = defaultdict(dict)
    for key, array in arrays.items():
        number, _, name = key.partition(".")
        if name:
            objects[int(number)][name] = array
    return [objects[number] for number in sorted(objects)]


def places_of(columns: int, rows: int, centre: NDArray[np.float64]) -> NDArray[np.float32]:
    """(rows * columns, 2): each cell's column and row, counted from a centre that is given in cells."""
    grid = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 2)
    return (grid + 0.5 - centre).astype(np.float32)
