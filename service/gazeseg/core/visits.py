"""Visits: unbroken stays on one object. Live events and a study's measures both come from this state machine."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gazeseg.gaze.detector import Detector

# Longer than a blink.
_LONGEST_GAP_MS = 500


@dataclass(slots=True)
class Visit:
    object: int
    start_ms: float
    end_ms: float
    has_dwelt: bool = False


class VisitEvent(NamedTuple):
    kind: Literal["enter", "dwell", "leave"]
    visit: Visit
    t_ms: float
    to: int | None = None  # the object that the gaze left for


@dataclass(slots=True)
class Visits:
    """Each method gives the events that it caused. `interval_ms` is the time between the tracker's samples."""

    dwell_ms: float = math.inf
    current: Visit | None = None

    def fixate(self, object_id: int | None, start_ms: float, interval_ms: float = 0) -> list[VisitEvent]:
        """A fixation begins on an object, or on none."""
        events = self._leave_after_gap(start_ms, interval_ms)
        if self.current and self.current.object != object_id:
            events += self.leave(to=object_id)
        if object_id is not None and self.current is None:
            self.current = Visit(object_id, start_ms, start_ms)
            events.append(VisitEvent("enter", self.current, start_ms))
        return events

    def stay(self, until_ms: float) -> list[VisitEvent]:
        """That fixation has lasted until this time."""
        visit = self.current
        if visit is None:
            return []
        if until_ms > visit.end_ms:
            visit.end_ms = until_ms
        due_ms = visit.start_ms + self.dwell_ms
        if until_ms >= due_ms and not visit.has_dwelt:
            visit.has_dwelt = True
            return [VisitEvent("dwell", visit, due_ms)]
        return []

    def follow(self, detector: Detector) -> list[VisitEvent]:
        """The detector has taken another sample."""
        if self.current is None:
            return []
        if detector.held:
            return self.stay(detector.held.end)
        # A fixation that is not established yet may still carry the visit on.
        if detector.candidate or detector.latest_ms is None:
            return []
        return self._leave_after_gap(detector.latest_ms, detector.interval_ms)

    def leave(self, to: int | None = None) -> list[VisitEvent]:
        visit, self.current = self.current, None
        return [VisitEvent("leave", visit, visit.end_ms, to)] if visit else []

    def _leave_after_gap(self, now_ms: float, interval_ms: float) -> list[VisitEvent]:
        """A clock that has jumped back is a gap too. A time that is unknown, NaN, is none."""
        if self.current and abs(now_ms - self.current.end_ms) > max(_LONGEST_GAP_MS, 4 * interval_ms):
            return self.leave()
        return []
