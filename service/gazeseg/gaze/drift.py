"""A tracker's drift, estimated from how scanpaths fit the places where people tend to look."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Points, Size, lie_on
from gazeseg.gaze.viewing import DEFAULTS, Scale

Floats = NDArray[np.float64]

# The error of the trackers whose gaze taught the model. Only what goes beyond it can be drift.
USUAL_ACCURACY_DEG = DEFAULTS["accuracy_deg"]
# Drift sets in after a calibration is checked. So one who asks for its correction expects more than the check showed.
SUSPECTED_ERROR_DEG = 2.0
_FEWEST_FIXATIONS = 3
# Along each axis, for an error of this mean length.
_DEVIATION_PER_ERROR = 0.8
# How much of the error's variance all fixations may share: it is mostly one shift, or mostly each one's own jitter.
_SHARED = np.array([0.98, 0.3])
_STRAY_SHARE = 0.03
_MOST_POINTS = 32
# Fixations on one place are not independent evidence.
_EVIDENCE = 0.9


class Drift(NamedTuple):
    """How far right of and below its true place the gaze was recorded, and the error that taking it off leaves."""

    x_deg: float
    y_deg: float
    error_left_deg: float
    is_at_limit: bool  # of the shifts that were tried, so that the true one may be larger

    def in_pixels(self, scale: Scale) -> tuple[float, float]:
        return self.x_deg * scale.pixels_per_degree, self.y_deg * scale.pixels_per_degree

    def take_off(self, points: Points, scale: Scale) -> tuple[Points, Scale]:
        accuracy_deg = min(scale.accuracy_deg, self.error_left_deg)
        return points - self.in_pixels(scale), Scale(scale.pixels_per_degree, accuracy_deg, scale.assumed)


class DriftEstimator:
    """Weighs a grid of shifts against the scanpaths of one recording, whose mean error may be `error_deg`."""

    def __init__(self, error_deg: float, scanpaths: int = 1) -> None:
        self.fixations = 0
        self._excess_deg = math.sqrt(error_deg**2 - USUAL_ACCURACY_DEG**2)
        # In standard deviations. Several scanpaths can tell finer steps apart than one can.
        steps = np.linspace(-2.4, 2.4, 17 if scanpaths == 1 else 65)
        self._shifts = np.sqrt(_SHARED)[:, None] * steps  # (share, step)
        prior = -(steps[:, None] ** 2 + steps**2) / 2
        self._log_belief = np.stack([prior] * len(_SHARED))  # (share, step of y, step of x)

    def add(self, salience: Floats, points: Points, image: Size, scale: Scale) -> None:
        """`salience` is a square map of probabilities, and `points` are in the image's pixels."""
        points = points[lie_on(points, image)]
        if not len(points):
            return
        self.fixations += len(points)
        # An even sample, sorted first so that their order does not matter.
        stride = math.ceil(len(points) / _MOST_POINTS)
        xs, ys = (points[np.lexsort(points.T)][::stride] / image).T
        deviation_px = _DEVIATION_PER_ERROR * self._excess_deg * scale.pixels_per_degree
        width, height = image
        rows = self._true_places(ys, deviation_px / height, len(salience))
        columns = self._true_places(xs, deviation_px / width, len(salience))
        densities = rows @ salience @ columns.swapaxes(2, 3)
        self._log_belief += _EVIDENCE * np.log(densities + _STRAY_SHARE).sum(1)

    def estimate(self) -> Drift | None:
        """The expected shift, or None with too few fixations to tell."""
        if self.fixations < _FEWEST_FIXATIONS:
            return None
        belief = np.exp(self._log_belief - self._log_belief.max())
        belief /= belief.sum()
        along_axes = np.stack([belief.sum(1), belief.sum(2)])
        mean = (along_axes * self._shifts).sum((1, 2))
        variance = (along_axes * self._shifts**2).sum((1, 2)) - mean**2
        share_left = math.sqrt(variance.mean() + belief.sum((1, 2)) @ (1 - _SHARED))
        x_deg, y_deg = (mean * _DEVIATION_PER_ERROR * self._excess_deg).tolist()
        is_at_limit = bool(np.abs(mean).max() > 0.95 * self._shifts.max())
        return Drift(x_deg, y_deg, math.hypot(USUAL_ACCURACY_DEG, share_left * self._excess_deg), is_at_limit)

    def _true_places(self, recorded: Floats, deviation: float, cells: int) -> Floats:
        """(share, point, step, cell): how likely each row or column is as the true place. All is in 0..1."""
        centres = (np.arange(cells) + 0.5) / cells
        jitter = np.hypot(np.sqrt(1 - _SHARED) * deviation, 0.5 / cells)[:, None, None, None]
        places = recorded[None, :, None] - deviation * self._shifts[:, None]
        return np.exp(-0.5 * ((centres - places[..., None]) / jitter) ** 2) / (jitter * np.sqrt(2 * np.pi))
