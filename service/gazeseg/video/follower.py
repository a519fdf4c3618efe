"""One object while it is followed: what is remembered of it, and when it next needs the network."""

from dataclasses import dataclass
from typing import NamedTuple

from gazeseg.masks.mask import Mask
from gazeseg.video.decoding import Pixels
from gazeseg.video.motion import Depths, Flow, depths_of
from gazeseg.video.tracker import Found, Memory, Query
from gazeseg.windows import Window

# The time from one of its key frames to the next. It runs only once its part of the picture has changed.
_SHORTEST_STEP_MS, _FIRST_STEP_MS, LONGEST_STEP_MS = 75, 120, 400
_SEARCH_STEP_MS = 300
# The IoU that a carried mask should have with the network's.
_WANTED_AGREEMENT = 0.8
_MOST = 0.7  # of a mask's pixels


class Known(NamedTuple):
    """An object in a frame where it needs no more work."""

    mask: Mask
    depths: Depths
    sketch: Pixels

    @classmethod
    def of(cls, mask: Mask, sketch: Pixels) -> Known:
        return cls(mask, depths_of(mask, (sketch.shape[1], sketch.shape[0])), sketch)


@dataclass
class Follower:
    number: int
    setting: int  # it is looked for in no other
    first: Memory
    latest: Memory | None
    known: Known  # in the latest key frame
    sure: Known  # in the latest where the network had no doubt, and it was not being hidden
    step_ms: float = _FIRST_STEP_MS
    waited_ms: float = 0  # since the network last looked for it
    lost_ms: float = 0

    @property
    def is_lost(self) -> bool:
        return not self.known.mask.area

    @property
    def urgency(self) -> float:
        """At 1 it needs a key frame."""
        return self.waited_ms / (_SEARCH_STEP_MS if self.is_lost else self.step_ms)

    def query(self, expected: Window | None) -> Query:
        return Query(self.first, self.latest, expected)

    def cannot_be(self, found: Known, flow: Flow) -> bool:
        """What was in the picture beside the object is not the object, however like it."""
        return flow.sources(found.depths, found.sketch, self.sure.depths, self.sure.sketch).other_things > _MOST

    def still_is(self, expected: Known, flow: Flow) -> bool:
        return flow.sources(expected.depths, expected.sketch, self.sure.depths, self.sure.sketch).the_object > _MOST

    def place_if_unmoved(self, sketch: Pixels, flow: Flow) -> Depths | None:
        """A lost object that was only hidden is where it was, once that place looks as it did."""
        there = self.sure._replace(sketch=sketch)
        return there.depths if self.still_is(there, flow) else None

    def take(self, known: Known, found: Found | None, agreement: float) -> None:
        """`found` is the network's answer, if that was believed. `agreement` is the carried mask's IoU with `known`."""
        fitting_ms = self.waited_ms * (1 - _WANTED_AGREEMENT) / max(1 - agreement, 0.01)
        step_ms = _FIRST_STEP_MS if self.is_lost else min(fitting_ms, 2 * self.step_ms, LONGEST_STEP_MS)
        self.known, self.step_ms, self.waited_ms = known, max(step_ms, _SHORTEST_STEP_MS), 0
        if found and found.memory:
            self.latest = found.memory
            if found.is_sure and known.mask.area > _MOST * self.sure.mask.area:
                self.sure = known
        if not self.is_lost:
            self.lost_ms = 0
