"""What every reader gives: trials, with whatever the file says about their set-up."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazeseg.errors import GazesegError
from gazeseg.gaze.frames import Points

# A table with the columns of `FIXATION` or of `SAMPLE`, as in `fixations["duration_ms"]`.
Rows = NDArray[np.void]
FIXATION = np.dtype([("start_ms", float), ("duration_ms", float), ("x", float), ("y", float)])
SAMPLE = np.dtype([("t_ms", float), ("x", float), ("y", float)])
MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}


class InvalidRecording(GazesegError, ValueError):
    code = "invalid_recording"
    status = 422


@dataclass
class Trial:
    """One person's look at one stimulus. Times are milliseconds on the recording's clock; NaN is unknown or lost."""

    participant: str
    name: str
    stimulus: str | None = None
    onset_ms: float = 0
    fixations: Rows | None = None
    samples: Rows | None = None
    # What the coordinates are on. A `surface` is the image, unless the user says that it was a screen.
    space: Literal["screen", "surface", "image", "camera"] = "screen"
    frame: dict[str, Any] = field(default_factory=dict)  # fields of a `Frame`
    viewing: dict[str, float] = field(default_factory=dict)  # fields of a `Viewing`
    # For an image shown at its own size: x, y, and the share of its sides that lies before that point.
    image_anchor: tuple[float, float, float] | None = None
    eye: str | None = None  # where each eye has a file of its own
    recording: str = ""  # where a file holds several of one participant
    lost_share: float | None = None
    notes: list[str] = field(default_factory=list)
    file: str = ""
    format: str = ""


def fixation_rows(values: ArrayLike) -> Rows:
    """From rows of start, duration, x and y."""
    return _named(values, FIXATION)


def sample_rows(values: ArrayLike) -> Rows:
    """From rows of time, x and y."""
    return _named(values, SAMPLE)


def points_of(rows: Rows) -> Points:
    return np.column_stack([rows["x"], rows["y"]])


def _named(values: ArrayLike, columns: np.dtype[np.void]) -> Rows:
    return np.ascontiguousarray(values, np.float64).ravel().view(columns)
