"""Follows objects through frames, in either direction.

The network runs on key frames. Between two of them, masks are carried along the optical flow from both ends and
averaged. How well a carried mask matched the network's says how far off an object's next key frame can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Track
from gazeseg.video.decoding import Frame, Pixels
from gazeseg.video.media import Video
from gazeseg.video.motion import Depths, Flow, Origins, agreement, carried, changes, depths_of
from gazeseg.video.sights import box_of
from gazeseg.video.tracker import Found, Memory, Query, Tracker
from gazeseg.windows import Window

# The time from one of an object's key frames to the next. It runs only once its part of the picture has changed.
_SHORTEST_STEP_MS, _FIRST_STEP_MS, _LONGEST_STEP_MS = 75, 120, 400
_SEARCH_STEP_MS = 300
# The IoU that a carried mask should have with the network's. Below the second, a frame between is a key frame too.
_WANTED_AGREEMENT, _LEAST_AGREEMENT = 0.8, 0.5
# An object joins another's key frame once this share of its own step has passed.
_JOINING_SHARE = 0.5
# A smaller change than this share of an object, such as a cursor, leaves its mask as it is.
_LEAST_CHANGE = 0.01
_MOST_WAITING_FRAMES = 24


@dataclass
class Follower:
    number: int
    first: Memory
    latest: Memory | None
    mask: Mask  # in the latest key frame
    setting: int  # it is looked for in no other
    step_ms: float = _FIRST_STEP_MS
    waited_ms: float = 0  # since the network last looked for it
    lost_ms: float = 0

    @property
    def is_lost(self) -> bool:
        return not self.mask.area

    @property
    def urgency(self) -> float:
        """At 1 it needs a key frame."""
        return self.waited_ms / (_SEARCH_STEP_MS if self.is_lost else self.step_ms)

    def query(self, expected: Window | None) -> Query:
        return Query(self.first, self.latest, expected)

    def take(self, found: Found) -> None:
        self.mask, self.latest, self.waited_ms = found.mask, found.memory or self.latest, 0
        if not self.is_lost:
            self.lost_ms = 0


@dataclass
class _Step:
    """A frame, with the flow between it and the one before."""

    frame: Frame
    previous: Frame
    flow: Flow
    end: int  # just after the last frame that repeats it
    moved: set[int] = field(default_factory=set)  # the objects whose masks are carried

    @cached_property
    def onward(self) -> Origins:
        return self.flow.origins(self.frame.sketch, self.previous.sketch)

    @cached_property
    def back(self) -> Origins:
        return self.flow.origins(self.previous.sketch, self.frame.sketch)


class _Known(NamedTuple):
    """An object in a frame where it needs no more work."""

    mask: Mask
    depths: Depths
    sketch: Pixels


class Sweep:
    """Give it frames in order, and it fills in the `tracks`. One lost for `patience_ms` is no longer looked for."""

    def __init__(self, video: Video, tracker: Tracker, tracks: dict[int, Track], patience_ms: float, frame: Frame):
        self.followers: dict[int, Follower] = {}
        self.tracks, self.frame = tracks, frame  # the latest
        self._video, self._tracker, self._patience_ms = video, tracker, patience_ms
        self._flow = Flow()
        self._steps: list[_Step] = []  # since the latest key frame
        self._at_key: dict[int, _Known] = {}
        self._carried: dict[int, Depths] = {}  # to the latest frame

    @property
    def is_settled(self) -> bool:
        """Whether the tracks are complete up to the latest frame."""
        return not self._steps

    @property
    def setting(self) -> int:
        return int(self._video.settings[self.frame.number])

    @property
    def active(self) -> list[Follower]:
        setting = self.setting
        return [each for each in self.followers.values() if each.setting == setting and self.is_sought(each)]

    def is_sought(self, follower: Follower) -> bool:
        return follower.lost_ms <= self._patience_ms

    def add(self, frame: Frame, end: int) -> None:
        """The frames from it until `end` are all alike."""
        if self._video.settings[frame.number] != self.setting:
            self._begin_shot(frame, end)
            return
        step, self.frame = _Step(frame, self.frame, self._flow, end), frame
        self._steps.append(step)
        lasts_ms = min(float(self._video.times_ms[end] - self._video.times_ms[frame.number]), _LONGEST_STEP_MS)
        for each in self.active:
            if each.is_lost:
                each.waited_ms, each.lost_ms = each.waited_ms + lasts_ms, each.lost_ms + lasts_ms
            elif each.waited_ms or _has_changed(self._at_key[each.number], frame):
                each.waited_ms += lasts_ms
                step.moved.add(each.number)
                self._carried[each.number] = carried(self._carried[each.number], step.onward)
        if len(self._steps) >= _MOST_WAITING_FRAMES or any(each.urgency >= 1 for each in self.active):
            self.settle()

    def start(self, masks: dict[int, Mask], end: int) -> None:
        """Follows these from the latest frame on, in place of what was known of them."""
        self.settle()
        memories = self._tracker.learn(self.frame, list(masks.values()))
        for (number, mask), memory in zip(masks.items(), memories, strict=True):
            self.tracks.setdefault(number, Track(*self.frame.size)).put(self.frame.number, end, mask)
            self.keep(Follower(number, memory, None, mask, self.setting))

    def keep(self, follower: Follower) -> None:
        """Its mask is that of the latest frame."""
        self.followers[follower.number] = follower
        self._at_key[follower.number] = self._known(follower.mask, self.frame)
        self._carried[follower.number] = self._at_key[follower.number].depths

    def drop(self, number: int) -> None:
        del self.followers[number], self._at_key[number], self._carried[number]

    def settle(self, is_last: bool = False) -> None:
        """Makes the latest frame a key frame. If it `is_last` of its shot, it is one for all that have moved."""
        if not self._steps:
            return
        steps, self._steps, active = self._steps, [], self.active
        before = {each.number: self._at_key[each.number] for each in active}
        due = [each for each in active if each.urgency >= _JOINING_SHARE or (is_last and each.urgency > 0)]
        queries = [each.query(self._box(self._carried[each.number], each.mask)) for each in due]
        for each, found in zip(due, self._tracker.find(self.frame, queries), strict=True):
            self._take(each, found)
        for each in active:
            if each.waited_ms and not each.is_lost:
                each.mask = Mask.from_logits(self._carried[each.number], *self.frame.size)
                self.keep(each)
        after = {each.number: self._at_key[each.number] for each in active}
        self._put(steps[-1], after)
        self._fill(steps, before, after)

    def _take(self, follower: Follower, found: Found) -> None:
        waited_ms, was_lost, expected = follower.waited_ms, follower.is_lost, self._carried[follower.number]
        follower.take(found)
        self.keep(follower)
        error = max(1 - agreement(expected, self._at_key[follower.number].depths), 0.01)
        fitting_ms = _FIRST_STEP_MS if was_lost else waited_ms * (1 - _WANTED_AGREEMENT) / error
        follower.step_ms = max(min(fitting_ms, 2 * follower.step_ms, _LONGEST_STEP_MS), _SHORTEST_STEP_MS)

    def _begin_shot(self, frame: Frame, end: int) -> None:
        """Nothing is carried over a cut. Objects of the new setting are looked for afresh."""
        self.settle(is_last=True)
        for each in self.active:
            each.mask = Mask(*frame.size)
            self.keep(each)
        self.frame = frame
        active = self.active
        for each, found in zip(active, self._tracker.find(frame, [each.query(None) for each in active]), strict=True):
            each.take(found)
            self.keep(each)
            self.tracks[each.number].put(frame.number, end, each.mask)

    def _fill(self, steps: Sequence[_Step], before: dict[int, _Known], after: dict[int, _Known]) -> None:
        """The frames of all steps but the last. `before` is of the frame before the first, and `after` of the last."""
        if len(steps) < 2:
            return
        middle, surprises = (len(steps) - 1) // 2, {}
        for number, start in before.items():
            end, moves = after[number], [number in step.moved for step in steps]
            if start.mask == end.mask:
                for step in steps[:-1]:
                    self._put(step, {number: start})
                continue
            onward, back = [start.depths], [end.depths]
            for step, has_moved in zip(steps, moves, strict=True):
                onward.append(carried(onward[-1], step.onward) if has_moved else onward[-1])
            for step, has_moved in zip(steps[:0:-1], moves[:0:-1], strict=True):
                back.insert(0, carried(back[0], step.back) if has_moved else back[0])
            if not start.mask.area or not end.mask.area or agreement(onward[-1], end.depths) < _LEAST_AGREEMENT:
                surprises[number] = self._box(np.maximum(onward[middle + 1], back[middle]), start.mask | end.mask)
                continue
            for step, count, from_start, from_end in zip(steps, accumulate(moves), onward[1:], back, strict=True):
                mask, share = start.mask, count / max(sum(moves), 1)
                if step is not steps[-1]:
                    if share:
                        mask = Mask.from_logits(from_start + share * (from_end - from_start), *self.frame.size)
                    self.tracks[number].put(step.frame.number, step.end, mask)
        if surprises:
            frame = steps[middle].frame
            queries = [self.followers[number].query(box) for number, box in surprises.items()]
            found = self._tracker.find(frame, queries, remembers=False)
            between = {number: self._known(each.mask, frame) for number, each in zip(surprises, found, strict=True)}
            self._put(steps[middle], between)
            self._fill(steps[: middle + 1], {number: before[number] for number in between}, between)
            self._fill(steps[middle + 1 :], between, after)

    def _put(self, step: _Step, objects: dict[int, _Known]) -> None:
        for number, known in objects.items():
            self.tracks[number].put(step.frame.number, step.end, known.mask)

    def _known(self, mask: Mask, frame: Frame) -> _Known:
        return _Known(mask, depths_of(mask, self._video.geometry.sketch_size), frame.sketch)

    def _box(self, depths: Depths, otherwise: Mask) -> Window | None:
        mask = Mask.from_logits(depths, *self.frame.size)
        mask = mask if mask.area else otherwise
        return box_of(mask) if mask.area else None


def _has_changed(known: _Known, frame: Frame) -> bool:
    around = known.depths > -2
    changed = changes(frame.sketch, known.sketch) & around
    return bool(np.count_nonzero(changed) > _LEAST_CHANGE * np.count_nonzero(around))
