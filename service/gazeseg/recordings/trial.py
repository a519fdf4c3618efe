"""What every reader gives: trials, with whatever the file says about their set-up."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import GazesegError

Rows = NDArray[np.float64]
MEDIA_FILE = re.compile(r"\.(jpe?g|png|webp|bmp|tiff?|gif|avi|mp4|wmv|mkv|mov)$", re.IGNORECASE)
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
    fixations: Rows | None = None  # start, duration, x, y
    samples: Rows | None = None  # time, x, y
    # What the coordinates are on. A `surface` is the image, unless the user says that it was a screen.
    space: Literal["screen", "surface", "image", "camera"] = "screen"
    frame: dict[str, Any] = field(default_factory=dict)  # fields of a `Frame`
    viewing: dict[str, float] = field(default_factory=dict)  # fields of a `Viewing`
    # For an image shown at its own size: x, y, and the share of its sides that lies before that point.
    image_anchor: tuple[float, float, float] | None = None
    eye: str | None = None  # where each eye has a file of its own
    lost_share: float | None = None
    notes: list[str] = field(default_factory=list)
    file: str = ""
    format: str = ""


def base_name(path: str) -> str:
    return re.split(r"[/\\]", path.strip())[-1]
