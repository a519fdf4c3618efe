"""A binary mask held as run lengths, so that its cost follows its outline and not the image's area."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from gazeseg.windows import Window

# A point and three rings around it. One hit outweighs all of those further out.
_RING = np.column_stack([np.cos(np.arange(16) * np.pi / 8), np.sin(np.arange(16) * np.pi / 8)])
_PROBES = np.concatenate([[(0, 0)], _RING / 3, _RING * 2 / 3, _RING])
_PROBE_WEIGHTS = np.repeat([17.0**3, 17**2, 17, 1], [1, 16, 16, 16])


@dataclass(frozen=True, eq=False)
class Mask:
    """`edges` are the rising positions at which the value flips, counted down the columns from a first 0."""

    width: int
    height: int
    edges: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64), repr=False)

    @classmethod
    def from_array(cls, array: NDArray[np.bool_]) -> Mask:
        flips = np.diff(np.asarray(array, bool).ravel("F"), prepend=False, append=False)
        return cls(array.shape[1], array.shape[0], np.flatnonzero(flips))

    @classmethod
    def from_flips(cls, flips: NDArray[np.int64], width: int, height: int) -> Mask:
        """Like `edges`, but in any order, and two at one position cancel."""
        edges, repeats = np.unique(flips, return_counts=True)
        return cls(width, height, edges[repeats % 2 == 1])

    @classmethod
    def from_logits(cls, logits: NDArray[np.float32], width: int, height: int, window: Window | None = None) -> Mask:
        """Where `logits`, enlarged bilinearly to the window or else to the image, are positive.

        Down each column of the image they are piecewise linear, so the crossings are solved for, not searched.
        """
        window = window or Window.whole((width, height))
        (rows, columns), (across, down) = logits.shape, window.size
        inside = logits > 0
        if not inside.any():
            return cls(width, height)
        lit_rows, lit_columns = np.flatnonzero(inside.any(1)), np.flatnonzero(inside.any(0))
        top, bottom = max(lit_rows[0] - 1, 0), lit_rows[-1] + 2

        place = ((np.arange(across) + 0.5) * (columns / across) - 0.5).clip(0, columns - 1)
        xs = np.flatnonzero((place > lit_columns[0] - 1) & (place < lit_columns[-1] + 1))
        left = place[xs].astype(int)
        band = np.ascontiguousarray(logits[top:bottom].T)
        slopes = np.diff(band, axis=0, append=band[-1:])
        values = band[left] + slopes[left] * (place[xs] - left).astype(np.float32)[:, None]

        knots = values.shape[1]
        signs = np.zeros((len(xs), knots + 2), bool)
        np.greater(values, 0, out=signs[:, 1:-1])
        column, after = np.divmod(np.flatnonzero(signs[:, 1:] != signs[:, :-1]), knots + 1)
        above, below = values[column, np.maximum(after - 1, 0)], values[column, np.minimum(after, knots - 1)]
        at_border = (after == 0) | (after == knots)
        crossing = (top + after - 0.5 + above / np.where(at_border, 1, above - below)) * (down / rows) - 0.5
        # A pixel whose centre is exactly on the crossing is outside, whichever way the sign goes.
        ys = np.where(below > 0, np.floor(crossing) + 1, np.ceil(crossing))
        ys = np.where(at_border, (after > 0) * down, ys.clip(0, down)).astype(np.int64)
        return cls.from_flips((xs[column] + window.left) * height + ys + window.top, width, height)

    @classmethod
    def from_window(cls, window: Window, width: int, height: int) -> Mask:
        flips = np.arange(window.left, window.right)[:, None] * height + (window.top, window.bottom)
        return cls.from_flips(flips.ravel(), width, height)

    @cached_property
    def area(self) -> int:
        return int((self.edges[1::2] - self.edges[::2]).sum())

    @cached_property
    def bbox(self) -> tuple[int, int, int, int]:
        """x, y, width and height; all 0 for an empty mask."""
        if not len(self.edges):
            return 0, 0, 0, 0
        first_x, first_y = np.divmod(self.edges[::2], self.height)
        last_x, last_y = np.divmod(self.edges[1::2] - 1, self.height)
        top, bottom = (0, self.height - 1) if (first_x != last_x).any() else (first_y.min(), last_y.max())
        return int(first_x[0]), int(top), int(last_x[-1] - first_x[0] + 1), int(bottom - top + 1)

    @property
    def run_lengths(self) -> NDArray[np.int64]:
        """Alternating runs of 0 and 1, as in COCO."""
        ends = np.concatenate([[0], self.edges, [self.width * self.height]])
        runs = ends[1:] - ends[:-1]
        return runs if runs[-1] else runs[:-1]

    @cached_property
    def counts(self) -> str:
        """Those, as COCO compresses them."""
        size = self.height, self.width
        return coco.frPyObjects({"size": size, "counts": self.run_lengths.tolist()}, *size)["counts"].decode()

    def contains(self, xs: Any, ys: Any) -> NDArray[np.bool_]:
        """For whole-number coordinates on the image: arrays that broadcast, or one point."""
        return self._at(xs * self.height + ys)

    def holds(self, point: tuple[float, float]) -> bool:
        """For any one point, on the image or off it."""
        x, y = point
        return 0 <= x < self.width and 0 <= y < self.height and bool(self.contains(int(x), int(y)))

    def nearness(self, points: NDArray[np.float64], reach: float | NDArray[np.float64]) -> NDArray[np.float64]:
        """For (N, 2) points on the image: 0 where the mask is beyond their `reach`, and the higher the nearer it is."""
        x, y, width, height = self.bbox
        nearness = np.zeros(len(points))
        reaches = (nearness + reach)[:, None]
        near = ((points + reaches >= (x, y)) & (points - reaches < (x + width, y + height))).all(1)
        if near.any():
            probes = points[near, None] + reaches[near, None] * _PROBES
            probes = probes.clip(0, (self.width - 1, self.height - 1)).astype(np.int64)
            nearness[near] = self.contains(probes[..., 0], probes[..., 1]) @ _PROBE_WEIGHTS
        return nearness

    def is_clear_of(self, left: float, top: float, right: float, bottom: float) -> bool:
        """A quick test: whether its box lies outside this one."""
        x, y, width, height = self.bbox
        return not width or x > right or y > bottom or x + width <= left or y + height <= top

    def iou(self, other: Mask) -> float:
        shared = (self & other).area
        return shared / max(self.area + other.area - shared, 1)

    def inner_point(self) -> tuple[float, float]:
        """The middle of the midmost of its longest runs. The mask must not be empty."""
        starts, ends = self.edges[::2], self.edges[1::2]
        long = np.flatnonzero(ends - starts >= 0.9 * (ends - starts).max())
        longest = long[len(long) // 2]
        first_x, first_y = divmod(int(starts[longest]), self.height)
        last_x, last_y = divmod(int(ends[longest]) - 1, self.height)
        if last_x - first_x > 1:  # it fills whole columns
            return (first_x + last_x) // 2 + 0.5, self.height / 2
        bottom = last_y if last_x == first_x else self.height - 1
        return first_x + 0.5, (first_y + bottom) // 2 + 0.5

    def spread_points(self, count: int) -> NDArray[np.float64]:
        """(count, 2) centres of its pixels, spread evenly over it. It must not be empty."""
        starts, ends = self.edges[::2], self.edges[1::2]
        runs = np.searchsorted(np.cumsum(ends - starts), (np.arange(count) + 0.5) / count * self.area)
        # Steps of the golden ratio down the runs, so that the points do not lie on one line.
        shares = 0.1 + 0.8 * ((0.5 + 0.618 * np.arange(count)) % 1)
        xs, ys = np.divmod(starts[runs] + (shares * (ends - starts)[runs]).astype(np.int64), self.height)
        return np.column_stack([xs, ys]) + 0.5

    def sampled(self, xs: NDArray[np.int64], ys: NDArray[np.int64]) -> Mask:
        """The mask of only these columns and rows, each rising."""
        x, y = np.divmod(self.edges, self.height)
        column = np.searchsorted(xs, x)
        is_kept = np.searchsorted(xs, x, "right") > column
        return Mask.from_flips(column * len(ys) + is_kept * np.searchsorted(ys, y), len(xs), len(ys))

    def to_array(self) -> NDArray[np.bool_]:
        """(height, width)."""
        runs = self.run_lengths
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(self.width, self.height).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.to_array(), dtype)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mask):
            return NotImplemented
        if self is other:
            return True
        return (self.width, self.height) == (other.width, other.height) and np.array_equal(self.edges, other.edges)

    def __or__(self, other: Mask) -> Mask:
        return self._combine(other, np.logical_or)

    def __and__(self, other: Mask) -> Mask:
        return Mask(self.width, self.height) if self._is_apart(other) else self._combine(other, np.logical_and)

    def __sub__(self, other: Mask) -> Mask:
        return self if self._is_apart(other) else self._combine(other, np.greater)

    def _is_apart(self, other: Mask) -> bool:
        x, y, width, height = other.bbox
        return not width or self.is_clear_of(x, y, x + width - 1, y + height - 1)

    def _at(self, positions: NDArray[np.int64]) -> NDArray[np.bool_]:
        return (np.searchsorted(self.edges, positions, "right") & 1).astype(bool)

    def _combine(self, other: Mask, operation: np.ufunc) -> Mask:
        edges = np.sort(np.concatenate([[-1], self.edges, other.edges]), kind="stable")
        values = operation(self._at(edges), other._at(edges))
        return Mask(self.width, self.height, edges[1:][values[1:] != values[:-1]])


def without_overlaps(masks: Sequence[Mask], ranks: Sequence[Any]) -> list[Mask]:
    """Gives each shared pixel to the mask of the lowest rank."""
    result = list(masks)
    order = sorted(range(len(masks)), key=ranks.__getitem__)
    for index, taken in zip(order[1:], accumulate((masks[index] for index in order), or_), strict=False):
        result[index] = masks[index] - taken
    return result


def label_map(masks: Mapping[int, Mask], width: int, height: int) -> NDArray[Any]:
    """(height, width), with each mask's number on its pixels. The masks must not overlap."""
    # A mask's runs start and end in steps of its number, and summing the steps paints them all at once.
    steps = np.zeros(width * height + 1, np.min_scalar_type(max(masks, default=0)))
    for number, mask in masks.items():
        steps[mask.edges[::2]] += number
        steps[mask.edges[1::2]] -= number
    return steps[:-1].cumsum(dtype=steps.dtype).reshape(width, height).T


def masks_in(labels: NDArray[Any], left: int, top: int, width: int, height: int) -> dict[int, Mask]:
    """The opposite of `label_map`, for the labels of a rectangle that lies at `left` and `top` in the image."""
    # With an empty row below, no run goes on into the next column.
    down_columns = np.pad(labels, ((0, 1), (0, 0))).ravel("F")
    starts = np.flatnonzero(np.diff(down_columns, prepend=-1))
    xs, ys = np.divmod(np.column_stack([starts, np.r_[starts[1:], down_columns.size]]), len(labels) + 1)
    runs, numbers = (xs + left) * height + ys + top, down_columns[starts]
    return {
        int(number): Mask.from_flips(runs[numbers == number].ravel(), width, height)
        for number in np.unique(numbers)
        if number
    }
