"""Follows objects through frames, in either direction.

The network runs on key frames. Between two of them, masks are carried along the optical flow from both ends and
averaged. How well a carried mask matched the network's says how far off an object's next key frame can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import cv2
import numpy as np

from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Track
from gazeseg.video.decoding import Frame
from gazeseg.video.media import Video
from gazeseg.video.motion import Depths, Flow, Origins, agreement, carried, changes, depths_of
from gazeseg.video.tracker import Found, Memory, Query, Tracker
from gazeseg.video.sights import box_of
from gazeseg.windows import Window

# Times count only frames in which the object's part of the picture changes.
_SHORTEST_STEP_MS, _FIRST_STEP_MS, _LONGEST_STEP_MS = 75, 120, 400
# The IoU that a carried mask should have with the network's. Below the second, a frame between them is a key frame too.
_WANTED_AGREEMENT, _LEAST_AGREEMENT = 0.8, 0.5
# An object joins another's key frame once this share of its own step has passed.
_JOINING_SHARE = 0.5
_SEARCH_STEP_MS = 300
_LONGEST_FRAME_MS = 100
_MOST_WAITING_FRAMES = 32


@dataclass
class Follower:
    number: int
    first: Memory
    latest: Memory | None
    mask: Mask  # in the latest key frame
    settings: list[int]  # in which it has been seen. It is looked for in no others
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
        self.lost_ms = self.lost_ms if self.is_lost else 0


@dataclass
class _Step:
    """A frame, with the flow between it and the one before."""

    frame: Frame
    previous: Frame
    flow: Flow
    end: int  # just after the last frame that repeats it
    moved: set[int] = field(default_factory=set)  # the objects around which it differs from the one before

    @cached_property
    def onward(self) -> Origins:
        return self.flow.origins(self.frame.sketch, self.previous.sketch)

    @cached_property
    def back(self) -> Origins:
        return self.flow.origins(self.previous.sketch, self.frame.sketch)


@dataclass
class _Known:
    """An object in a frame where it needs no more work."""

    mask: Mask
    depths: Depths


class Sweep:
    """Give it frames in order, and it fills in the `tracks`. One lost for `patience_ms` is no longer looked for."""

    def __init__(self, video: Video, tracker: Tracker, tracks: dict[int, Track], patience_ms: float) -> None:
        self.followers: dict[int, Follower] = {}
        self._video, self._tracker, self._tracks, self._patience_ms = video, tracker, tracks, patience_ms
        self._flow, self._sketch_size = Flow(), video.geometry.sketch_size
        self._frame: Frame | None = None
        self._steps: list[_Step] = []  # since the latest key frame
        self._at_key: dict[int, _Known] = {}
        self._carried: dict[int, Depths] = {}  # to the latest frame

    @property
    def is_settled(self) -> bool:
        """Whether the tracks are complete up to the latest frame."""
        return not self._steps

    @property
    def active(self) -> list[Follower]:
        setting = self._video.settings[self._frame.number] if self._frame else None
        return [each for each in self.followers.values() if setting in each.settings and each.lost_ms <= self._patience_ms]

    def add(self, frame: Frame, end: int) -> None:
        """The frames from it until `end` are all alike."""
        previous, settings = self._frame, self._video.settings
        if previous is None or settings[previous.number] != settings[frame.number]:
            self._begin_shot(frame, end)
            return
        step, self._frame = _Step(frame, previous, self._flow, end), frame
        self._steps.append(step)
        elapsed_ms = min(abs(self._video.times_ms[frame.number] - self._video.times_ms[previous.number]), _LONGEST_FRAME_MS)
        changed = changes(frame.sketch, previous.sketch) if self.active else None
        for each in self.active:
            if each.is_lost:
                each.waited_ms, each.lost_ms = each.waited_ms + elapsed_ms, each.lost_ms + elapsed_ms
            elif (changed & (self._carried[each.number] > -2)).any():
                step.moved.add(each.number)
                each.waited_ms += elapsed_ms
                self._carried[each.number] = carried(self._carried[each.number], step.onward)
        if len(self._steps) >= _MOST_WAITING_FRAMES or any(each.urgency >= 1 for each in self.active):
            self.settle()

    def resume(self, frame: Frame, followers: Sequence[Follower]) -> None:
        """At a frame up to which an earlier sweep had settled."""
        self._frame = frame
        for each in followers:
            self._keep(each)

    def start(self, masks: dict[int, Mask], end: int) -> None:
        """Follows these from the latest frame on, in place of what was known of them. An empty one ends there."""
        frame = self._latest_frame()
        self.settle()
        for number, mask in masks.items():
            self._tracks.setdefault(number, Track(*frame.size)).put(frame.number, end, mask)
            self.drop(number)
        if shown := {number: mask for number, mask in masks.items() if mask.area}:
            memories = self._tracker.learn(frame, list(shown.values()))
            for (number, mask), memory in zip(shown.items(), memories, strict=True):
                self._keep(Follower(number, memory, None, mask, [int(self._video.settings[frame.number])]))

    def drop(self, number: int) -> None:
        for known in (self.followers, self._at_key, self._carried):
            known.pop(number, None)

    def settle(self, is_last: bool = False) -> None:
        """Makes the latest frame a key frame. If it `is_last` of its shot, it is one for all that have moved."""
        if not self._steps:
            return
        steps, self._steps, active = self._steps, [], self.active
        due = [each for each in active if each.urgency >= _JOINING_SHARE or (is_last and each.urgency > 0)]
        queries = [each.query(self._box(self._carried[each.number], each.mask)) for each in due]
        before = {each.number: self._at_key[each.number] for each in active}
        for each, found in zip(due, self._tracker.find(steps[-1].frame, queries), strict=True):
            waited_ms, was_lost, expected = each.waited_ms, each.is_lost, self._carried[each.number]
            each.take(found)
            self._keep(each)
            error = 1 - agreement(expected, self._at_key[each.number].depths)
            fitting_ms = _FIRST_STEP_MS if was_lost else waited_ms * (1 - _WANTED_AGREEMENT) / max(error, 0.01)
            each.step_ms = float(np.clip(fitting_ms, _SHORTEST_STEP_MS, min(2 * each.step_ms, _LONGEST_STEP_MS)))
        for each in active:
            if each.number in steps_moved(steps) and all(each is not other for other in due):
                each.mask = Mask.from_logits(self._carried[each.number], *self._video.size)
                self._keep(each)
        after = {each.number: self._at_key[each.number] for each in active}
        self._put(steps[-1], {number: known.mask for number, known in after.items()})
        self._fill(steps, before, after)

    def _begin_shot(self, frame: Frame, end: int) -> None:
        """Nothing is carried over a cut. Objects of this setting are looked for afresh."""
        self.settle(is_last=True)
        self._frame = frame
        for each in self.followers.values():
            each.mask, each.lost_ms = Mask(*frame.size), 0 if each.mask.area else each.lost_ms
            self._keep(each)
        active = self.active
        for each, found in zip(active, self._tracker.find(frame, [each.query(None) for each in active]), strict=True):
            each.take(found)
            self._keep(each)
            self._tracks[each.number].put(frame.number, end, each.mask)

    def _fill(self, steps: Sequence[_Step], before: dict[int, _Known], after: dict[int, _Known]) -> None:
        """The frames of all steps but the last. `before` is of the frame before the first, and `after` of the last."""
        if len(steps) < 2:
            return
        middle, surprises = (len(steps) - 1) // 2, {}
        for number, start in before.items():
            end, moves = after[number], [number in step.moved for step in steps]
            if start.mask == end.mask:
                for step in steps[:-1]:
                    self._put(step, {number: start.mask})
                continue
            onward = [start.depths]
            for step, has_moved in zip(steps, moves, strict=True):
                onward.append(carried(onward[-1], step.onward) if has_moved else onward[-1])
            back = [end.depths]
            for step, has_moved in zip(steps[:0:-1], moves[:0:-1], strict=True):
                back.insert(0, carried(back[0], step.back) if has_moved else back[0])
            if not start.mask.area or not end.mask.area or agreement(onward[-1], end.depths) < _LEAST_AGREEMENT:
                either = np.maximum(onward[middle + 1], back[middle])
                surprises[number] = self._box(either, start.mask | end.mask)
                continue
            for step, count, forth, fro in zip(steps[:-1], accumulate(moves), onward[1:], back, strict=False):
                share = count / max(sum(moves), 1)
                mask = start.mask if share == 0 else end.mask
                if 0 < share < 1:
                    mask = Mask.from_logits(cv2.addWeighted(forth, 1 - share, fro, share, 0), *self._video.size)
                self._put(step, {number: mask})
        if surprises:
            queries = [self.followers[number].query(box) for number, box in surprises.items()]
            found = self._tracker.find(steps[middle].frame, queries, remembers=False)
            between = {number: self._known(each.mask) for number, each in zip(surprises, found, strict=True)}
            self._put(steps[middle], {number: known.mask for number, known in between.items()})
            self._fill(steps[: middle + 1], {number: before[number] for number in between}, between)
            self._fill(steps[middle + 1 :], between, after)

    def _put(self, step: _Step, masks: dict[int, Mask]) -> None:
        for number, mask in masks.items():
            self._tracks[number].put(step.frame.number, step.end, mask)

    def _keep(self, follower: Follower) -> None:
        self.followers[follower.number] = follower
        known = self._at_key.get(follower.number)
        if known is None or known.mask != follower.mask:
            known = self._at_key[follower.number] = self._known(follower.mask)
        self._carried[follower.number] = known.depths

    def _known(self, mask: Mask) -> _Known:
        return _Known(mask, depths_of(mask, self._sketch_size))

    def _box(self, depths: Depths, otherwise: Mask) -> Window | None:
        mask = Mask.from_logits(depths, *self._video.size)
        mask = mask if mask.area else otherwise
        return box_of(mask) if mask.area else None

    def _latest_frame(self) -> Frame:
        if self._frame is None:
            raise RuntimeError("a sweep needs a frame first")
        return self._frame


def steps_moved(steps: Sequence[_Step]) -> set[int]:
    return {number for step in steps for number in step.moved}
