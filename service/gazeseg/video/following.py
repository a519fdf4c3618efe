"""Follows objects through frames, in either direction.

The network runs on key frames. Between two of them, masks are carried along the optical flow from both ends and
averaged. How well a carried mask matched the network's says how far off an object's next key frame can be.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Track
from gazeseg.video.decoding import Frame, Pixels
from gazeseg.video.follower import LONGEST_STEP_MS, Follower, Known
from gazeseg.video.media import Video
from gazeseg.video.motion import Depths, Flow, Origins, agreement, carried, has_changed
from gazeseg.video.sights import box_of
from gazeseg.video.tracker import Found, Tracker

# With a lower IoU between a carried mask and the network's, that is checked, and a frame between is a key frame too.
_LEAST_AGREEMENT = 0.5
# An object joins another's key frame once this share of its own step has passed.
_JOINING_SHARE = 0.5
_SLIGHT_SHARE = 0.02
_MOST_WAITING_FRAMES = 24


@dataclass
class _Step:
    """A frame, with the flow between it and the one before."""

    frame: Frame
    previous: Frame
    flow: Flow
    end: int  # just after the last frame that repeats it
    moved: set[int] = field(default_factory=set)  # the objects whose masks are carried

    @cached_property
    def change(self) -> Pixels:
        return cv2.absdiff(self.frame.sketch, self.previous.sketch)

    @cached_property
    def onward(self) -> Origins:
        return self.flow.origins(self.frame.sketch, self.previous.sketch)

    @cached_property
    def back(self) -> Origins:
        return self.flow.origins(self.previous.sketch, self.frame.sketch)


class Sweep:
    """Give it frames in order, and it fills in the `tracks`. One lost for `patience_ms` is no longer looked for."""

    def __init__(self, video: Video, tracker: Tracker, tracks: dict[int, Track], patience_ms: float, frame: Frame):
        self.followers: dict[int, Follower] = {}
        self.tracks, self.frame = tracks, frame  # the latest
        self._video, self._tracker, self._patience_ms = video, tracker, patience_ms
        self._flow = Flow()
        self._steps: list[_Step] = []  # since the latest key frame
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
        lasts_ms = min(float(self._video.times_ms[end] - self._video.times_ms[frame.number]), LONGEST_STEP_MS)
        for each in self.active:
            if each.is_lost:
                each.waited_ms, each.lost_ms = each.waited_ms + lasts_ms, each.lost_ms + lasts_ms
            elif each.waited_ms or has_changed(each.known.depths, frame.sketch, each.known.sketch):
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
            known = Known.of(mask, self.frame.sketch)
            self.keep(Follower(number, self.setting, memory, None, known, known))

    def keep(self, follower: Follower) -> None:
        """What is known of it is of the latest frame."""
        self.followers[follower.number], self._carried[follower.number] = follower, follower.known.depths

    def drop(self, number: int) -> None:
        del self.followers[number], self._carried[number]

    def settle(self, is_last: bool = False) -> None:
        """Makes the latest frame a key frame. If it `is_last` of its shot, it is one for all that have moved."""
        if not self._steps:
            return
        steps, self._steps, active = self._steps, [], self.active
        before = {each.number: each.known for each in active}
        self._look_for([each for each in active if each.urgency >= _JOINING_SHARE or (is_last and each.urgency > 0)])
        for each in active:
            if each.waited_ms and not each.is_lost:
                each.known = Known.of(self._mask(self._carried[each.number]), self.frame.sketch)
                self.keep(each)
        after = {each.number: each.known for each in active}
        self._put(steps[-1], after)
        self._fill(steps, before, after)

    def found_anew(self, lost: Sequence[Follower]) -> list[Mask]:
        """Where they are in the latest frame, if anywhere."""
        return [known.mask for known, _ in self._found(self.frame, lost, [each.known.depths for each in lost], False)]

    def _look_for(self, followers: Sequence[Follower]) -> None:
        expected = [self._carried[each.number] for each in followers]
        for at, each in enumerate(followers):
            if each.is_lost and (place := each.place_if_unmoved(self.frame.sketch, self._flow)) is not None:
                expected[at] = place
        for each, depths, (known, found) in zip(
            followers, expected, self._found(self.frame, followers, expected), strict=True
        ):
            each.take(known, found, agreement(depths, known.depths))
            self.keep(each)

    def _found(
        self, frame: Frame, followers: Sequence[Follower], expected: Sequence[Depths], remembers: bool = True
    ) -> Iterator[tuple[Known, Found | None]]:
        """Each in that frame, and the network's answer if that is believed."""
        masks = [self._mask(depths) for depths in expected]
        queries = [each.query(box_of(mask) if mask.area else None) for each, mask in zip(followers, masks, strict=True)]
        answers = self._tracker.find(frame, queries, remembers)
        for each, mask, depths, found in zip(followers, masks, expected, answers, strict=True):
            known = Known.of(found.mask, frame.sketch)
            has_jumped = found.mask.area and agreement(depths, known.depths) < _LEAST_AGREEMENT
            if has_jumped and each.cannot_be(known, self._flow):
                stays = Known.of(mask, frame.sketch)
                yield stays if each.still_is(stays, self._flow) else Known.of(Mask(*frame.size), frame.sketch), None
            else:
                yield known, found

    def _begin_shot(self, frame: Frame, end: int) -> None:
        """Nothing is carried over a cut. Objects of the new setting are looked for afresh."""
        self.settle(is_last=True)
        for each in self.active:
            each.known = Known.of(Mask(*frame.size), frame.sketch)
            self.keep(each)
        self.frame = frame
        self._look_for(self.active)
        for each in self.active:
            self.tracks[each.number].put(frame.number, end, each.known.mask)

    def _fill(self, steps: Sequence[_Step], before: dict[int, Known], after: dict[int, Known]) -> None:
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
            is_far_off = len(steps) > 2 and agreement(onward[-1], end.depths) < _LEAST_AGREEMENT
            if is_far_off or not start.mask.area or not end.mask.area:
                surprises[number] = np.maximum(onward[middle + 1], back[middle])
                continue
            # Each frame is as far from the start to the end as the changes so far have taken it.
            around = np.maximum(start.depths, end.depths) > 0
            changed = np.cumsum([step.change[around].sum() for step in steps])
            for step, share, from_start, from_end in zip(
                steps[:-1], changed / max(int(changed[-1]), 1), onward[1:], back, strict=False
            ):
                mask = start.mask if share < _SLIGHT_SHARE else end.mask
                if _SLIGHT_SHARE <= share <= 1 - _SLIGHT_SHARE:
                    mask = self._mask(from_start + np.float32(share) * (from_end - from_start))
                self.tracks[number].put(step.frame.number, step.end, mask)
        if surprises:
            followers = [self.followers[number] for number in surprises]
            answers = self._found(steps[middle].frame, followers, list(surprises.values()), remembers=False)
            between = {number: known for number, (known, _) in zip(surprises, answers, strict=True)}
            self._put(steps[middle], between)
            self._fill(steps[: middle + 1], {number: before[number] for number in between}, between)
            self._fill(steps[middle + 1 :], between, after)

    def _put(self, step: _Step, objects: dict[int, Known]) -> None:
        for number, known in objects.items():
            self.tracks[number].put(step.frame.number, step.end, known.mask)

    def _mask(self, depths: Depths) -> Mask:
        return Mask.from_logits(depths, *self.frame.size)
