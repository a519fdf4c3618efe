"""One pass through a trial's video, which gives its fixations, and a sharp frame of each with that frame's gaze."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gazeseg.gaze.detector import Detector, Fixation
from gazeseg.gaze.frames import Points, lie_on
from gazeseg.glasses.footage import Footage
from gazeseg.glasses.head import scene_shift
from gazeseg.glasses.shelf import Shelf
from gazeseg.glasses.stills import Still, is_blank, sharpness, still_size
from gazeseg.progress import Progress
from gazeseg.recordings.rows import Rows, ends_of, fixation_rows, points_of
from gazeseg.video.decoding import Frame

# A fixation's frame is from its first so many ms, and the frames of a little longer are kept.
_FIRST_MS, _KEPT_MS = 400, 900
_FRAMES_COMPARED = 3
_GAP_FRAMES = 4
# Is given a still and the gaze in it. Its answer must be fit for JSON.
Placer = Callable[[Still, Points], Any]


class Glimpse(NamedTuple):
    """One fixation in one frame."""

    frame: int
    x: float
    y: float
    placed: Any  # the placer's answer, or None if gaze was outside the picture


@dataclass
class Scan:
    footage: Footage
    shelf: Shelf
    placer: Placer
    progress: Progress

    def of_known(self, fixations: Rows, onset_ms: float) -> list[Glimpse | None]:
        """One that was under way at the onset is taken from there on."""
        starts_ms = np.maximum(fixations["start_ms"], onset_ms)
        clipped = starts_ms, ends_of(fixations) - starts_ms, fixations["x"], fixations["y"]
        known = list(map(Fixation._make, np.column_stack(clipped).tolist()))
        waiting = [each for each in known if self.shelf.get(self._key(each)) is None]
        reel = _Reel(self.footage, sorted({number for each in waiting for number in self._candidates(each)}))
        for fixation in waiting:
            self._take(fixation, reel)
            if self.shelf.is_due:
                self.shelf.save()
        return self._glimpses(known)

    def detecting(
        self, start_ms: float, end_ms: float, accuracy_deg: float
    ) -> tuple[Rows, list[Glimpse | None], float]:
        """The fixations in those samples, once the scene's motion is taken out. Also the time between samples."""
        footage, key = self.footage, f"motion {self.footage.key} {start_ms}"
        assert footage.samples is not None
        samples = footage.samples[slice(*np.searchsorted(footage.samples["t_ms"], [start_ms, end_ms]))]
        times_ms, degrees = np.ascontiguousarray(samples["t_ms"]), footage.camera.degrees(points_of(samples))
        numbers = footage.frames_within(start_ms - footage.frame_ms, end_ms + footage.frame_ms)
        # How far the scene has moved by each frame.
        moved: list[Points] = list(saved.arrays["moved"]) if (saved := self.shelf.get(key)) else []
        resumed_ms = footage.times_ms[numbers[len(moved) - 1]] if moved else -math.inf
        reel = _Reel(footage, [number for number in numbers if footage.times_ms[number] >= resumed_ms - _KEPT_MS])
        detector, fixations, done = Detector(1, accuracy_deg, follows_pursuit=True), [], 0

        def feed(until: int, frames_ms: Sequence[float], shifts: Sequence[Points]) -> Iterator[Fixation]:
            own = slice(done, until)
            shift = np.column_stack([np.interp(times_ms[own], frames_ms, axis) for axis in np.transpose(shifts)])
            for t_ms, (x, y) in zip(times_ms[own].tolist(), (degrees[own] - shift).tolist(), strict=True):
                yield from (notice.fixation for notice in detector.add(t_ms, x, y) if notice.kind == "ended")

        for place, number in enumerate(numbers):
            if place == len(moved):
                moved.append(moved[-1] + self._shift(reel, number) if moved else np.zeros(2))
            last = slice(max(place - 1, 0), place + 1)
            until = int(np.searchsorted(times_ms, footage.times_ms[number], "right"))
            ended = list(feed(until, footage.times_ms[numbers[last]].tolist(), moved[last]))
            fixations += ended
            done = until
            for fixation in ended:
                self._take(fixation, reel)
            if detector.held and detector.held.fixation.duration_ms >= _FIRST_MS:
                self._take(detector.held.fixation, reel)
            if self.shelf.is_due and place + 1 == len(moved):
                self.shelf.put(key, None, moved=np.array(moved))
                self.shelf.save()
        rest = list(feed(len(times_ms), [0], moved[-1:] or [np.zeros(2)]))
        rest += [notice.fixation for notice in detector.flush()]
        for fixation in rest:
            self._take(fixation, reel)
        self.shelf.put(key, None, moved=np.array(moved).reshape(-1, 2))
        return fixation_rows(fixations + rest), self._glimpses(fixations + rest), detector.interval_ms

    def _shift(self, reel: _Reel, number: int) -> Points:
        footage, before, after = self.footage, reel.frame(number - 1), reel.frame(number)
        self.progress("scanning", number + 1, len(footage.times_ms))
        earlier_ms, t_ms = footage.times_ms[number - 1 : number + 1]
        if before is None or after is None or t_ms - earlier_ms > _GAP_FRAMES * footage.frame_ms:
            return np.zeros(2)
        return scene_shift(before.sketch, after.sketch, footage.camera, footage.gaze_at(earlier_ms))

    def _key(self, fixation: Fixation) -> str:
        return f"fixation {self.footage.key} {fixation.start_ms}"

    def _glimpses(self, fixations: Sequence[Fixation]) -> list[Glimpse | None]:
        items = (self.shelf.get(self._key(fixation)) for fixation in fixations)
        return [Glimpse(*item.fields) if item and item.fields else None for item in items]

    def _candidates(self, fixation: Fixation) -> list[int]:
        """Its very first frames may still be blurred by the turn of the head that brought it."""
        frames = self.footage.frames_within(fixation.start_ms, fixation.start_ms + min(fixation.duration_ms, _FIRST_MS))
        shares = np.linspace(0.25, 0.85, _FRAMES_COMPARED)
        return sorted({frames[int(share * len(frames))] for share in shares}) if frames else []

    def _take(self, fixation: Fixation, reel: _Reel) -> None:
        if self.shelf.get(self._key(fixation)):
            return
        footage, glimpse, usable = self.footage, None, []
        for number in self._candidates(fixation):
            point = footage.gaze_at(
                footage.times_ms[number], fixation.start_ms, fixation.start_ms + fixation.duration_ms
            )
            if footage.samples is None:
                point = np.array([fixation.x, fixation.y])
            frame = reel.frame(number)
            if frame and point is not None and np.isfinite(point).all() and not is_blank(frame.sketch):
                usable.append((frame, point))
        if usable:
            frame, point = max(usable, key=lambda each: sharpness(each[0].sketch))
            placed = None
            if lie_on(point[None], footage.size)[0]:
                placed = self.placer(Still.of(frame.rgb(still_size(footage.size)), footage.camera), point)
            glimpse = Glimpse(frame.number, float(point[0]), float(point[1]), placed)
            self.progress("scanning", frame.number + 1, len(footage.times_ms))
        self.shelf.put(self._key(fixation), glimpse)


class _Reel:
    """Decodes those frames in order as they are asked for, and keeps the latest."""

    def __init__(self, footage: Footage, numbers: Sequence[int]) -> None:
        self._frames, self._times_ms = footage.frames(numbers), footage.times_ms
        self._kept: dict[int, Frame] = {}
        self._latest = -1

    def frame(self, number: int) -> Frame | None:
        while self._latest < number and (frame := next(self._frames, None)):
            self._kept[frame.number], self._latest = frame, frame.number
            while (
                self._times_ms[oldest := next(iter(self._kept))] < self._times_ms[min(number, frame.number)] - _KEPT_MS
            ):
                del self._kept[oldest]
        return self._kept.get(number)
