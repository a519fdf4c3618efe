"""Places for the AOIs' names on a picture, such that none covers another."""

import itertools
import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask

_GRID = 64
_RINGS, _DIRECTIONS = 12, 12


class Label(NamedTuple):
    """In the image's pixels."""

    target: tuple[float, float]  # deep within its AOI
    centre: tuple[float, float]


def place_labels(masks: Sequence[Mask], texts: Sequence[str], font_px: float, image: Size) -> list[Label | None]:
    """Each on its AOI or else as near as there is room, the smallest AOI's first. None where there is no room."""
    labels: list[Label | None] = [None] * len(masks)
    taken = np.zeros((0, 4))
    for at in sorted(range(len(masks)), key=lambda at: masks[at].area):
        letters = sum(1.1 if unicodedata.east_asian_width(letter) in "WF" else 0.64 for letter in texts[at])
        half = np.array([font_px * (letters + 0.7) / 2, font_px * 0.85])
        target = _deepest_point(masks[at])
        places = np.array(target) + _offsets(half)
        # A name would hide a small AOI, so it goes beside that.
        places = places[1:] if masks[at].area < 3 * 4 * half.prod() else places
        places = np.clip(places, half, np.maximum(np.array(image) - half, half))
        clashes = (np.abs(places[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(2).any(1)
        if not clashes.all():
            x, y = places[clashes.argmin()]
            labels[at] = Label(target, (x, y))
            taken = np.vstack([taken, [x, y, *half]])
    return labels


def _offsets(half: np.ndarray) -> np.ndarray:
    """The nearest first, and among those the one above."""
    offsets = [(0.0, 0.0)]
    for ring, turn in itertools.product(range(1, _RINGS + 1), range(_DIRECTIONS)):
        angle, reach = 2 * math.pi * turn / _DIRECTIONS, 2.2 * ring * half[1]
        offsets.append((math.sin(angle) * (reach + half[0]), -math.cos(angle) * (reach + half[1])))
    return np.array(offsets)


def _deepest_point(mask: Mask) -> tuple[float, float]:
    left, top, width, height = mask.bbox
    step = max(1, max(width, height) // _GRID)
    xs, ys = np.arange(left, left + width, step), np.arange(top, top + height, step)
    depth = ndimage.distance_transform_edt(np.pad(mask.sampled(xs, ys).to_array(), 1))[1:-1, 1:-1]
    if not depth.any():
        return mask.inner_point()
    # Along a bar all is equally deep, so take the middle one.
    rows, columns = np.nonzero(depth == depth.max())
    return xs[columns[len(rows) // 2]] + 0.5, ys[rows[len(rows) // 2]] + 0.5
