"""A tracker's drift, estimated from how a scanpath fits the places where people tend to look."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The shifts that are tried, in standard deviations, and how much of the error's variance all fixations may share.
_STEPS = np.linspace(-2.4, 2.4, 17)
_SHARED = np.array([0.98, 0.3])
_STRAY_SHARE = 0.03
_MOST_POINTS = 32
# Fixations on one place are not independent evidence.
_EVIDENCE = 0.9


def estimate_drift(salience: Floats, points: Floats, deviation: Floats) -> tuple[Floats, float]:
    """The expected shift of all points, and the share of their error that taking it off would leave.

    `salience` is a square map of probabilities, and `points` are in 0..1. `deviation` is the standard deviation of
    the tracker's error along x and y, in the same units. It may be one shift, each fixation's own jitter, or both.
    """
    side = len(salience)
    points = points[:: -(-len(points) // _MOST_POINTS)]
    centres = (np.arange(side) + 0.5) / side
    shifts = np.sqrt(_SHARED)[:, None] * _STEPS  # (share, step), in deviations

    def kernels(axis: int) -> Floats:
        """(share, point, step, cell): how likely each row or column is as the true place."""
        jitter = np.hypot(np.sqrt(1 - _SHARED) * deviation[axis], 0.5 / side)[:, None, None, None]
        places = points[None, :, None, axis] - deviation[axis] * shifts[:, None]
        return np.exp(-0.5 * ((centres - places[..., None]) / jitter) ** 2) / (jitter * np.sqrt(2 * np.pi))

    densities = kernels(1) @ salience @ kernels(0).swapaxes(2, 3)
    fit = _EVIDENCE * np.log(densities + _STRAY_SHARE).sum(1) - (_STEPS[:, None] ** 2 + _STEPS**2) / 2
    belief = np.exp(fit - fit.max())
    belief /= belief.sum()
    along = np.stack([belief.sum(1), belief.sum(2)])
    mean, square = ((along * shifts**power).sum((1, 2)) for power in (1, 2))
    left = (square - mean**2).mean() + belief.sum((1, 2)) @ (1 - _SHARED)
    return mean * deviation, float(np.sqrt(left))
