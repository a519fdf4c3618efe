"""Tells whether samples would cause an event, without changing the session.

Most cause none, so a busy server lets them wait and stores several messages at once. A wrong
forecast, as when another sender has changed the session, only delays an event by that wait.
"""

import copy
from dataclasses import replace

from gazeseg.live.messages import Message, place_of
from gazeseg.live.session import Session

_MOST_SAMPLES = 64
_PLAIN_FIELDS = {"seq", "sender", "samples"}


class Forecast:
    def __init__(self, session: Session) -> None:
        detector = session.state.detector
        self._detector = replace(
            detector,
            window=list(detector.window),
            candidate=copy.copy(detector.candidate),
            held=copy.copy(detector.held),
        )
        self._visits = session.state.visits.copy()
        self._transform = session.transform
        self._has_camera = session.state.options.camera is not None  # whose frames go stale while samples wait

    def is_quiet(self, message: Message) -> bool:
        """Takes the messages in their order. After a False it is spent."""
        if self._has_camera:
            return False
        if not 0 < len(message.samples) <= _MOST_SAMPLES or not message.model_fields_set <= _PLAIN_FIELDS:
            return False
        for sample in message.samples:
            if self._detector.add(sample["t_ms"], *place_of(sample, self._transform)):
                return False
            if self._visits.follow(self._detector):
                return False
        return True
