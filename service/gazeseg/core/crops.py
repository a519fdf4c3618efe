"""Where a second look is worth its time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.windows import Window

Floats = NDArray[np.float64]

# Across and down. The first is for lines of text, which are thin and too long for any other.
_ZOOMS = np.array([(1, 2), (2, 2), (3, 3), (4, 4), (6, 6), (8, 8)])
# What the first crop must gain, in objects that go from unseen to perfect, and how much more each further one must.
_LEAST_GAIN = 0.03
_GAIN_STEP = 0.15
# Crops start at steps of this share of their side, so that a later request can use one again.
_STEP = 1 / 6
# An object keeps this share of a crop's side clear of its edges, and fills no more than the next.
_MARGIN = 0.06
_FULLEST = 0.7
# An object whose side is this share of the picture's is outlined half as well along that side as a large one.
_HALF_WELL = 0.015


class Need(NamedTuple):
    """A box that should be seen more closely, in the image's pixels."""

    left: float
    top: float
    right: float
    bottom: float
    weight: float = 1


def choose_crops(needs: Sequence[Need], within: Window, most: int, least_side: int) -> list[Window]:
    """One after another, the crop that adds the most to how well the needs are seen. So neighbours share one."""
    zooms = _ZOOMS[(within.size / _ZOOMS).max(1) >= least_side]
    if not needs or not len(zooms):
        return []
    table = np.array(needs)
    starts, ends = ((corners - within.corner) / within.size for corners in (table[:, :2], table[:, 2:4]))
    sizes, weights = ends - starts, table[:, 4]
    seen = _quality(sizes)
    crops: list[Window] = []
    while len(crops) < most:
        options = (_best_crop(starts, ends, weights * (_quality(sizes * zoom) - seen).clip(0), zoom) for zoom in zooms)
        best = max(options, key=lambda option: option.gain)
        if best.gain < _LEAST_GAIN + _GAIN_STEP * len(crops):
            break
        seen = np.where(best.holds, np.maximum(seen, _quality(sizes * best.zoom)), seen)
        corners = np.array([best.start, best.start + 1 / best.zoom]) * within.size + within.corner
        crops.append(Window(*corners.round().astype(int).ravel().tolist()))
    return crops


class _Option(NamedTuple):
    gain: float
    zoom: NDArray[np.int64]
    start: Floats  # x and y, in 0..1
    holds: NDArray[np.bool_]  # for each need


def _best_crop(starts: Floats, ends: Floats, gains: Floats, zoom: NDArray[np.int64]) -> _Option:
    (xs, across), (ys, down) = (_places(starts[:, axis], ends[:, axis], zoom[axis]) for axis in (0, 1))
    totals = (across * gains) @ down.T
    column, row = np.unravel_index(totals.argmax(), totals.shape)
    return _Option(float(totals.max()), zoom, np.array([xs[column], ys[row]]), across[column] * down[row] > 0)


def _places(starts: Floats, ends: Floats, zoom: int) -> tuple[Floats, Floats]:
    """Along one axis: where a crop can start, and for each such place and need, how well that holds it."""
    side = 1 / zoom
    places = np.linspace(0, 1 - side, round((zoom - 1) / _STEP) + 1)[:, None]
    # No margin is needed at the picture's own edge.
    first = np.where(places > 0, places + _MARGIN * side, -1)
    last = np.where(places < places.max(), places + (1 - _MARGIN) * side, 2)
    fits = (starts >= first) & (ends <= last) & ((ends - starts <= _FULLEST * side) | (zoom == 1))
    # Among crops that hold the same needs, the one that has them nearest its middle wins.
    return places[:, 0], fits * (1 - 0.1 * np.abs((starts + ends - side) / 2 - places) / side)


def _quality(sizes: Floats) -> Floats:
    """From 0 to 1, for (N, 2) shares of a pane's sides."""
    return (sizes / (sizes + _HALF_WELL)).prod(1)
