"""What an object looks like, for knowing it again in another picture."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.images import Picture
from gazeseg.masks.mask import Mask
from gazeseg.windows import Window

_SAMPLES_A_CELL = 6  # across and down
_COLOUR_SAMPLES = 48
_COLOUR_BINS = (12, 12, 6)
_FARTHEST_TONE, _SAME_TONE = 0.75, 0.3
_TWIN_SHARE = 0.85  # of the likeness that its own cells have
_LEAST_CELLS = 1.0


class Appearance(NamedTuple):
    """Each vector has unit length, so two are compared by their product."""

    features: NDArray[np.float32]  # DINOv2's, which tell kinds of thing apart better than things of a kind
    colours: NDArray[np.float32]
    is_distinct: bool  # it is large enough to judge, and nothing else in the picture is like it


def appearance_in(cells: NDArray[np.floating], window: Window, mask: Mask, picture: Picture) -> Appearance:
    """`cells` are the features of a square grid over the window, in reading order."""
    from scipy import ndimage  # slow to import, and only head-worn gaze needs it

    side = math.isqrt(len(cells))
    cover = _sampled(mask, window, side * _SAMPLES_A_CELL).reshape(side, -1, side, _SAMPLES_A_CELL).mean((1, 3))
    weights, cells = cover.ravel() ** 2, cells.astype(np.float32)
    features = _unit(weights @ cells)
    likeness = cells @ features
    own = np.average(likeness, weights=weights + 1e-9)
    is_apart = ~ndimage.binary_dilation(cover > 0.2, np.ones((3, 3))).ravel()
    tones = _tones(np.asarray(picture.part(window, (side, side))).reshape(-1, 3))
    has_its_tone = np.abs(tones[:, None] - tones[weights >= weights.max() / 4]).max(2).min(1) < _SAME_TONE
    has_twin = (is_apart & has_its_tone & (likeness > _TWIN_SHARE * own)).sum() >= max(cover.sum() / 8, 1)
    colours = _unit(np.sqrt(ndimage.gaussian_filter(_colour_counts(mask, picture), 0.7)).ravel())
    return Appearance(features, colours, bool(cover.sum() >= _LEAST_CELLS and not has_twin))


def _colour_counts(mask: Mask, picture: Picture) -> NDArray[np.float64]:
    """A histogram, which is coarse in brightness since exposure varies."""
    x, y, width, height = mask.bbox
    box = Window(x, y, x + width, y + height)
    pixels = np.asarray(picture.part(box, (_COLOUR_SAMPLES,) * 2), float)[_sampled(mask, box, _COLOUR_SAMPLES)]
    counts, _ = np.histogramdd(_tones(pixels), _COLOUR_BINS, [(-_FARTHEST_TONE, _FARTHEST_TONE)] * 3)
    return counts


def _tones(pixels: NDArray[Any]) -> NDArray[np.float64]:
    """Redness, blueness and brightness, as logarithms that are 0 for a middling grey."""
    red, green, blue = np.log(pixels + 16.0).T
    tones = np.column_stack([red - green, blue - green, (red + green + blue) / 3 - 4.3])
    return tones.clip(-_FARTHEST_TONE, _FARTHEST_TONE)


def _sampled(mask: Mask, window: Window, count: int) -> NDArray[np.bool_]:
    steps = (np.arange(count) + 0.5) / count
    xs, ys = ((start + steps * side).astype(int) for start, side in zip(window.corner, window.size, strict=True))
    return mask.contains(xs, ys[:, None])


def _unit(vector: NDArray[np.floating]) -> NDArray[np.float32]:
    return (vector / max(float(np.linalg.norm(vector)), 1e-9)).astype(np.float32)
