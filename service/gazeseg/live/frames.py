"""The latest frames of a head-worn session's scene camera. They are only ever in this process's memory."""

import math
import struct
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest

# A binary message on the WebSocket: this mark, the frame's time in ms, and then its file.
MARK, _HEADER = b"GZF1", struct.Struct("<4sd")
# All of the last moment's frames are kept, and fewer of those before.
_KEPT_MS, _DENSE_MS = 2000, 300
_DENSE_STEP_MS, _STEP_MS = 25, 110
_NEW_CLOCK_MS = 10_000
# Video comes later than gaze does.
_LONGEST_WAIT_S = 0.25
_FARTHEST_MS = 100


class SceneFrame(NamedTuple):
    t_ms: float
    image: bytes | NDArray[np.uint8]


def read_frame(message: bytes) -> SceneFrame:
    if len(message) <= _HEADER.size:
        raise InvalidRequest("scene frame: it should be GZF1, its time in 8 bytes, and a JPEG file")
    return SceneFrame(_HEADER.unpack_from(message)[1], message[_HEADER.size :])


class Frames:
    """Any thread may add one."""

    def __init__(self) -> None:
        self._frames: list[SceneFrame] = []
        self._changed = threading.Condition()
        self._has_stalled = False

    @property
    def latest_ms(self) -> float:
        frames = self._frames
        return frames[-1].t_ms if frames else -math.inf

    def add(self, frame: SceneFrame) -> None:
        if not math.isfinite(frame.t_ms):
            raise InvalidRequest("scene frame: its time is not a number")
        with self._changed:
            if self.latest_ms - _NEW_CLOCK_MS < frame.t_ms < self.latest_ms + _DENSE_STEP_MS:
                return
            kept: list[SceneFrame] = []
            for each in self._frames:
                age_ms = frame.t_ms - each.t_ms
                is_apart = not kept or age_ms < _DENSE_MS or each.t_ms - kept[-1].t_ms >= _STEP_MS
                if 0 < age_ms < _KEPT_MS and is_apart:
                    kept.append(each)
            self._frames, self._has_stalled = [*kept, frame], False
            self._changed.notify_all()

    def within(self, start_ms: float, end_ms: float) -> SceneFrame | None:
        """The latest of that time, or else one that is near it."""
        with self._changed:
            if not self._has_stalled:
                self._has_stalled = not self._changed.wait_for(lambda: self.latest_ms >= start_ms, _LONGEST_WAIT_S)
            distances = {max(start_ms - each.t_ms, each.t_ms - end_ms, 0): each for each in self._frames}
        nearest = min(distances, default=math.inf)
        return distances[nearest] if nearest <= _FARTHEST_MS else None

    def clear(self) -> None:
        with self._changed:
            self._frames = []


class Sight:
    """All that a session knows of its scene camera. It outlasts the session's working copies, and not the process."""

    def __init__(self) -> None:
        self.frames = Frames()
        self.key_frames: Any = None  # once there are any. Their class needs the `video` extra
        self.lock = threading.RLock()

    def close(self) -> None:
        self.frames.clear()
        with self.lock:
            if self.key_frames:
                self.key_frames.close()
            self.key_frames = None
