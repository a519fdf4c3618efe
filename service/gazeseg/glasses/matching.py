"""Finds a place of one still in another: by their corners, and then by checking that it looks the same there."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Points, lie_on
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.stills import Still

Matrix = NDArray[np.float64]
_CODE_BITS, _MOST_DIFFERING_BITS = 256, 70
# A corner that fits two places nearly as well may be on either of two like things, and so counts for neither.
_CLEARLY_BETTER = 0.85
_FEWEST_AGREEING = 15
_ENOUGH_PAIRS, _NEARBY_PAIRS = 200, 60
# All of these are in a still's pixels, of which a degree has about six.
_TOLERANCE = 3
_PATCH_RADIUS, _SEARCH_RADIUS = 20, 12
_NOISE = 5.0  # grey values, in a patch of middling brightness
_LEAST_LIKENESS = 0.7
_MOST_TINT, _MOST_DIMMING = 0.25, 2.5
_MOST_ZOOM, _MOST_STRETCH = 4, 2.5


class Warp(NamedTuple):
    """From the pixels of one frame to those of another."""

    source: Camera
    target: Camera
    homography: Matrix  # between rays

    def apply(self, points: Points) -> Points:
        """NaN for what would lie behind the other camera."""
        moved = np.column_stack([self.source.rays(points), np.ones(len(points))]) @ self.homography.T
        return self.target.pixels(moved[:, :2] / np.where(moved[:, 2:] > 1e-3, moved[:, 2:], np.nan))

    def inverse(self) -> Warp:
        return Warp(self.target, self.source, np.linalg.inv(self.homography))

    def slopes_at(self, point: Points) -> Matrix:
        """(2, 2): where a step to the right, and one down, lead."""
        here, right, below = self.apply(point + np.array([(0, 0), (1, 0), (0, 1)]))
        return np.column_stack([right - here, below - here])

    def nudged(self, point: Points, by: Points) -> Warp:
        """So that what went to `point` goes that much further."""
        before, after = self.target.rays(np.array([point, point + by]))
        (x, y) = after - before
        return self._replace(homography=np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ self.homography)


class Located(NamedTuple):
    point: Points  # in the other frame
    warp: Warp  # which holds around it
    likeness: float  # up to 1
    zoom: float  # how much larger things are in the other still


class Overlap:
    """What two stills have in common."""

    def __init__(self, source: Still, target: Still, pairs: tuple[Points, Points] | None = None) -> None:
        self._source, self._target = source, target
        self._from, self._to = pairs or _pairs(source, target)
        self.warp = self._fit(np.arange(0, len(self._from), len(self._from) // _ENOUGH_PAIRS + 1))

    def reversed(self) -> Overlap:
        return Overlap(self._target, self._source, (self._to, self._from))

    def locate(self, point: Points) -> Located | None:
        """None unless the place is in both, and looks the same."""
        if self.warp is None or not lie_on(self.warp.apply(point[None]), self._target.camera.size)[0]:
            return None
        if located := self._checked(self.warp, point):
            return located
        # Near and far things shift differently when the head moves sideways.
        distances = np.linalg.norm(self._from - self._source.camera.rays(point[None]), axis=1)
        nearby = self._fit(np.argsort(distances, kind="stable")[:_NEARBY_PAIRS])
        return self._checked(nearby, point) if nearby else None

    def _fit(self, pairs: NDArray[np.int64]) -> Warp | None:
        if len(pairs) < _FEWEST_AGREEING:
            return None
        source, target = self._source, self._target
        tolerance = _TOLERANCE * source.shrink / source.camera.calibration.focal[0]
        # Backwards, so that errors count in the source, whose scale is known.
        back, agrees = cv2.findHomography(self._to[pairs], self._from[pairs], cv2.USAC_DEFAULT, tolerance)
        if back is None or agrees.sum() < _FEWEST_AGREEING or abs(np.linalg.det(back)) < 1e-9:
            return None
        middle = np.median(self._from[pairs][agrees.ravel() > 0], 0)
        homography = np.linalg.inv(back)
        warp = Warp(source.camera, target.camera, homography / (homography[2] @ (*middle, 1)))
        is_sound = self._zoom_of(warp, source.camera.pixels(middle[None])[0]) is not None
        return warp if is_sound else None

    def _zoom_of(self, warp: Warp, point: Points) -> float | None:
        """None if no camera could see the place so."""
        slopes = warp.slopes_at(point) * self._source.shrink / self._target.shrink
        if not np.isfinite(slopes).all() or np.linalg.det(slopes) <= 0:
            return None
        most, least = np.linalg.svd(slopes, compute_uv=False).tolist()
        zoom = (most * least) ** 0.5
        return zoom if most < _MOST_STRETCH * least and 1 / _MOST_ZOOM < zoom < 2 * _MOST_ZOOM else None

    def _checked(self, warp: Warp, point: Points) -> Located | None:
        source, target = self._source, self._target
        there, slopes = warp.apply(point[None])[0], warp.slopes_at(point) * source.shrink
        if (zoom := self._zoom_of(warp, point)) is None:
            return None
        patch = _patch(source, point, np.eye(2) * source.shrink, _PATCH_RADIUS)
        around = _patch(target, there, slopes, _PATCH_RADIUS + _SEARCH_RADIUS)
        shift = _best_shift(patch, around)
        left, top = shift + _SEARCH_RADIUS
        likeness = _likeness(patch, around[top : top + len(patch), left : left + len(patch)])
        found = there + slopes @ shift
        if likeness < _LEAST_LIKENESS or not lie_on(found[None], target.camera.size)[0]:
            return None
        return Located(found, warp.nudged(there, found - there), likeness, zoom)


def _pairs(source: Still, target: Still) -> tuple[Points, Points]:
    """The rays of the corners that are each other's best."""
    if min(len(source.signs), len(target.signs)) < _FEWEST_AGREEING:
        return np.zeros((0, 2)), np.zeros((0, 2))
    scores = source.signs @ target.signs.T
    rows, best = np.arange(len(scores)), scores.argmax(1)
    first = scores[rows, best]
    is_mutual = first >= scores.max(0)[best]
    scores[rows, best] = -_CODE_BITS
    differing, differing_next = (_CODE_BITS - first) / 2, (_CODE_BITS - scores.max(1)) / 2
    is_good = is_mutual & (differing < _MOST_DIFFERING_BITS) & (differing < _CLEARLY_BETTER * differing_next)
    return source.corners.rays[is_good], target.corners.rays[best[is_good]]


def _patch(still: Still, centre: Points, steps: Matrix, radius: int) -> NDArray[np.float32]:
    """`steps` are the frame's pixels for one of the patch's."""
    to_still = np.column_stack([steps, centre - steps @ (radius, radius)]) / still.shrink - [0, 0, 0.5]
    flags, side = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, 2 * radius + 1
    patch = cv2.warpAffine(still.smooth, to_still, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return patch.astype(np.float32)


def _best_shift(patch: NDArray[np.float32], around: NDArray[np.float32]) -> NDArray[np.int64]:
    """Along an edge or on a plain surface all fit alike, and then the smallest wins."""
    weight = min(float(patch.std((0, 1)).mean() / (patch.mean() + 8)) * 128 / (2 * _NOISE), 1) ** 2
    steps = np.arange(-_SEARCH_RADIUS, _SEARCH_RADIUS + 1)
    cost = 0.15 * np.hypot(steps, steps[:, None]) / _SEARCH_RADIUS
    row, column = divmod(
        int((weight * cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED) - cost).argmax()), len(steps)
    )
    return steps[[column, row]]


def _likeness(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    """Of the patches, or of their middles if that is less. Exposure may differ, but not colour."""
    colours = [np.log(patch.mean((0, 1)) + 8) for patch in (one, other)]
    difference = colours[0] - colours[1]
    if np.ptp(difference) > _MOST_TINT or abs(difference.mean()) > np.log(_MOST_DIMMING):
        return 0
    one, other = one * (128 / (one.mean() + 8)), other * (128 / (other.mean() + 8))
    middle = slice(len(one) // 4, -(len(one) // 4))
    scores = []
    for first, second in ((one, other), (one[middle, middle], other[middle, middle])):
        first, second = first - first.mean((0, 1)), second - second.mean((0, 1))
        scores.append(1 - np.square(first - second).mean() / (first.var() + second.var() + 4 * _NOISE**2))
    return float(min(scores))
