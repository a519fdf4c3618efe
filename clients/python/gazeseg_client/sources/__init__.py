"""Where the bridges get gaze. Each module has `add_flags`, and `open_source`, which gives a `Source`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# Milliseconds on the tracker's clock, and coordinates that are None where the eye was lost.
Sample = tuple[float, float | None, float | None]
# Below this, Pupil Labs counts a sample as poor.
LEAST_CONFIDENCE = 0.6


class SourceError(Exception):
    """The tracker or file cannot be read. The message says why."""


@dataclass
class SceneFrame:
    t_ms: float
    jpeg: bytes


@dataclass
class Source:
    samples: Iterator[Sample | SceneFrame]
    frame: dict[str, Any]  # what the protocol says about the coordinates
    camera: dict[str, Any] | None = None  # for one that gives frames
