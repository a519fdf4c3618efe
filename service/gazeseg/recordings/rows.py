"""Gaze as tables with named columns, as in `fixations["duration_ms"]`. NaN is unknown or lost.

Samples have `t_ms`, `x` and `y`, and fixations `start_ms`, `duration_ms`, `x` and `y`. On a page that scrolls, both
also have `scroll_x` and `scroll_y`. Fixations may have the `end_ms` that their file states, and get a `number` in it.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazeseg.gaze.detector import Fixation
from gazeseg.gaze.frames import Points

Rows = NDArray[np.void]
Column = NDArray[np.float64]


def rows_of(**columns: ArrayLike) -> Rows:
    arrays = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
    rows = np.empty(len(next(iter(arrays.values()))), [(name, float) for name in arrays])
    for name, values in arrays.items():
        rows[name] = values
    return rows


def named_rows(values: ArrayLike, *names: str) -> Rows:
    """From numbers that come row by row, in the order of the names."""
    return np.ascontiguousarray(values, np.float64).ravel().view([(name, float) for name in names])


def fixation_rows(values: ArrayLike) -> Rows:
    return named_rows(values, *Fixation._fields)


def sample_rows(values: ArrayLike) -> Rows:
    return named_rows(values, "t_ms", "x", "y")


def with_columns(rows: Rows, **columns: ArrayLike) -> Rows:
    return rows_of(**{name: rows[name] for name in rows.dtype.names or ()} | columns)


def has_column(rows: Rows, name: str) -> bool:
    return name in (rows.dtype.names or ())


def points_of(rows: Rows) -> Points:
    return np.column_stack([rows["x"], rows["y"]])


def ends_of(fixations: Rows) -> Column:
    return fixations["start_ms"] + fixations["duration_ms"]


def starts_of(gaze: Rows) -> Column:
    return gaze["t_ms" if has_column(gaze, "t_ms") else "start_ms"]


def span_of(gaze: Rows) -> tuple[float, float]:
    """Of samples or fixations that are in order."""
    return starts_of(gaze)[0], gaze["t_ms"][-1] if has_column(gaze, "t_ms") else ends_of(gaze)[-1]


def in_force(changes: Rows, gaze: Rows) -> Rows:
    """For each sample, or the middle of each fixation, the last change before it. The first holds from the start."""
    times = gaze["t_ms"] if has_column(gaze, "t_ms") else gaze["start_ms"] + gaze["duration_ms"] / 2
    return changes[np.maximum(np.searchsorted(changes["t_ms"], times, "right") - 1, 0)]
