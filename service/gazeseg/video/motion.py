"""What moved between two frames, and masks carried along with it. All of this is on the frames' small grey sketches."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask
from gazeseg.video.decoding import Pixels

# For each pixel of one frame, its x and y in another.
Origins = NDArray[np.float32]
# A mask as each pixel's distance from its edge, positive inside. Unlike pixels, two of these can be averaged.
Depths = NDArray[np.float32]
# Compression alone changes a sketch's grey values by less than this.
_NOISE = 10
_LEAST_CHANGE = 0.03  # of a region's pixels
_DEEPEST = 4


class Sources(NamedTuple):
    """Shares of a region's pixels. The rest look like nothing that was there."""

    the_object: float
    other_things: float


class Flow:
    def __init__(self) -> None:
        self._method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._method.setFinestScale(1)
        self._method.setGradientDescentIterations(8)
        self._method.setVariationalRefinementIterations(0)

    def origins(self, sketch: Pixels, other: Pixels) -> Origins:
        return self._method.calc(sketch, other, None) + _grid(*sketch.shape)

    def sources(self, region: Depths, sketch: Pixels, then: Depths, old_sketch: Pixels) -> Sources:
        """Where a region of one frame was in another, in which an object had the mask `then`."""
        origins, inside = self.origins(sketch, old_sketch), region > 0
        is_explained = ~changes(sketch, carried(old_sketch, origins))[inside]
        was_object = carried(then, origins)[inside] > -1
        count = max(len(was_object), 1)
        return Sources((is_explained & was_object).sum() / count, (is_explained & ~was_object).sum() / count)


def has_changed(region: Depths, sketch: Pixels, old_sketch: Pixels) -> bool:
    """More than a cursor, a flicker or noise would change it."""
    around = region > -2
    now, then = sketch[around].astype(np.float32), old_sketch[around].astype(np.float32)
    if not len(now):
        return True
    differences = now - then
    flicker = np.clip(np.median(differences), -_NOISE, _NOISE)
    return bool(
        (np.abs(differences - flicker) > np.clip(then.std() / 2, _NOISE / 2, 2 * _NOISE)).mean() > _LEAST_CHANGE
    )


def carried[Value: np.generic](values: NDArray[Value], origins: Origins) -> NDArray[Value]:
    return cv2.remap(values, origins, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def changes(sketch: Pixels, other: Pixels) -> NDArray[np.bool_]:
    return cv2.absdiff(sketch, other) > _NOISE


def depths_of(mask: Mask, sketch: Size) -> Depths:
    if not mask.area:
        return _nothing(sketch)
    cover = shrunk(mask, sketch) / np.float32(255)
    inside = cover >= min(0.5, cover.max())
    inward, outward = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (inside, ~inside))
    depths = np.where(inside, inward + cover - 1.5, cover + 0.5 - outward)
    return depths.clip(-_DEEPEST, _DEEPEST).astype(np.float32)


def shrunk(mask: Mask, size: Size) -> Pixels:
    """How much of each pixel it covers, from 0 to 255."""
    across = mask.to_array().T.view(np.uint8) * np.uint8(255)
    return np.ascontiguousarray(cv2.resize(across, size[::-1], interpolation=cv2.INTER_AREA).T)


def agreement(one: Depths, other: Depths) -> float:
    """Their IoU, which is 1 if both are empty."""
    first, second = one > 0, other > 0
    either = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / either if either else 1


@lru_cache(4)
def _nothing(sketch: Size) -> Depths:
    return np.full(sketch[::-1], -_DEEPEST, np.float32)


@lru_cache(4)
def _grid(rows: int, columns: int) -> Origins:
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).astype(np.float32)
