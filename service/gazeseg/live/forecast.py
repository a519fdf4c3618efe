"""Tells whether samples would cause an event, without changing the session.

Most cause none, so a busy server lets them wait and stores several messages at once. A wrong
forecast, as when another sender has changed the session, only delays an event by that wait.
"""

import copy
import math
from dataclasses import replace

from gazeseg.live.messages import Message
from gazeseg.live.session import Session

_MOST_SAMPLES = 64
_PLAIN_FIELDS = {"seq", "sender", "samples"}


class Forecast:
    def __init__(self, session: Session) -> None:
        detector, visit = session.state.detector, session.state.visit
        self._detector = replace(
            detector,
            window=list(detector.window),
            candidate=copy.copy(detector.candidate),
            held=copy.copy(detector.held),
        )
        self._transform = session.transform
        self._is_visiting = visit is not None
        self._dwell_due_ms = (
            visit.since_ms + session.state.options.dwell_ms if visit and not visit.selected else math.inf
        )

    def is_quiet(self, message: Message) -> bool:
        """Takes the messages in their order. After a False it is spent."""
        if not 0 < len(message.samples) <= _MOST_SAMPLES or not message.model_fields_set <= _PLAIN_FIELDS:
            return False
        scale_x, shift_x, scale_y, shift_y = self._transform
        for sample in message.samples:
            t, x, y = sample["t_ms"], sample["x"], sample["y"]
            place = (math.nan, math.nan) if x is None or y is None else (x * scale_x + shift_x, y * scale_y + shift_y)
            if self._detector.add(t, *place) or t >= self._dwell_due_ms:
                return False
        # With no fixation in sight, the gaze may be about to leave.
        return bool(self._detector.held or self._detector.candidate or not self._is_visiting)
