"""Takes objects through a whole video: forwards from where each starts, and then backwards from there."""

import logging
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Track
from gazeseg.progress import Progress
from gazeseg.video.checkpoints import Checkpoints, Start, State
from gazeseg.video.decoding import Frame
from gazeseg.video.following import Sweep
from gazeseg.video.media import Video
from gazeseg.video.tracker import Tracker

logger = logging.getLogger(__name__)

# Gives the objects that start in a sweep's latest frame.
Starter = Callable[[Sweep], dict[int, Mask]]
_MOST_REMEMBERED = 200  # lost objects
_NEAR = 60  # frames that are quicker read than leapt over


@dataclass(frozen=True)
class Passes:
    video: Video
    tracker: Tracker
    progress: Progress
    checkpoint_folder: Path | None = None

    def from_starts(self, starts: Sequence[Start], backwards: bool = True) -> dict[int, Track]:
        """A later start of an object corrects it from there on."""
        by_frame = _by_frame(starts)
        work = [str([(start.number, start.frame, start.mask.counts) for start in starts]).encode()]
        return self.run(by_frame, lambda sweep: by_frame[sweep.frame.number], work, backwards=backwards)

    def run(
        self,
        stops: Collection[int],
        starter: Starter,
        work: Iterable[bytes],
        patience_ms: float = math.inf,
        backwards: bool = True,
    ) -> dict[int, Track]:
        """The starter is asked at each of the `stops`. `work` is what its answers depend on."""
        video = self.video
        if self.checkpoint_folder:
            work = [*work, f"{video.digest} {self.tracker.bundle.version} {backwards}".encode()]
        checkpoints = Checkpoints(self.checkpoint_folder, video.size, work)
        state = checkpoints.load()
        if state.starts:
            logger.info("%s: going on from where an earlier run stopped", video.name)
        numbers = sorted({*video.moments, *stops})
        ends = video.spans_from(numbers)
        if not state.is_backwards:
            _Pass(self, state, checkpoints, ends, patience_ms).run(numbers, stops, starter)
            state.is_backwards, state.frame, state.followers = True, None, []
        if backwards and not state.is_finished:
            unfinished = [each for each in state.starts if each.frame and not _has(state, each.number, each.frame - 1)]
            by_frame = _by_frame(unfinished)
            back = _Pass(self, state, checkpoints, ends, patience_ms)
            back.run(numbers[::-1], by_frame, lambda sweep: by_frame[sweep.frame.number])
        state.is_finished, state.followers = True, []
        checkpoints.save(state, 0, 0)
        return state.tracks


class _Pass:
    """In one direction."""

    def __init__(
        self, passes: Passes, state: State, checkpoints: Checkpoints, ends: dict[int, int], patience_ms: float
    ) -> None:
        self._passes, self._state, self._checkpoints = passes, state, checkpoints
        self._ends, self._patience_ms = ends, patience_ms
        self._saved_frame = state.frame

    def run(self, numbers: Sequence[int], stops: Collection[int], starter: Starter) -> None:
        """Where there is nothing to follow, it leaps to the next stop."""
        state, video = self._state, self._passes.video
        stop_places = [place for place, number in enumerate(numbers) if number in stops]
        place, sweep = 0, None
        if state.frame is not None:
            place, sweep = numbers.index(state.frame) + 1, self._sweep(video.frame(state.frame))
            for follower in state.followers:
                sweep.keep(follower)
        while place < len(numbers):
            if sweep is None or not sweep.followers:
                if (next_stop := bisect_left(stop_places, place)) == len(stop_places):
                    break
                place, sweep = stop_places[next_stop], None
            with closing(video.frames(numbers[place:])) as frames:
                for frame in frames:
                    if sweep:
                        self._advance(sweep, frame)
                    else:
                        sweep = self._sweep(frame)
                    if frame.number in stops:
                        self._start(sweep, starter)
                    place += 1
                    self._report(sweep)
                    if not sweep.followers and not any(number in stops for number in numbers[place : place + _NEAR]):
                        break
        if sweep:
            sweep.settle(is_last=True)
            self._save(sweep)

    def _sweep(self, frame: Frame) -> Sweep:
        return Sweep(self._passes.video, self._passes.tracker, self._state.tracks, self._patience_ms, frame)

    def _advance(self, sweep: Sweep, frame: Frame) -> None:
        if self._state.is_backwards:
            # It has come to frames that the first pass did, or it is not to be found before this.
            followers = sweep.followers.values()
            done = [
                each for each in followers if _has(self._state, each.number, frame.number) or not sweep.is_sought(each)
            ]
            if done:
                sweep.settle(is_last=any(not each.is_lost for each in done))
            for each in done:
                sweep.drop(each.number)
        sweep.add(frame, self._ends[frame.number])

    def _start(self, sweep: Sweep, starter: Starter) -> None:
        sweep.settle()
        masks, frame = starter(sweep), sweep.frame.number
        sweep.start(masks, self._ends[frame])
        if not self._state.is_backwards:
            self._state.starts += [Start(number, frame, mask) for number, mask in masks.items()]
        lost = [each.number for each in sweep.followers.values() if each.is_lost]
        for number in lost[:-_MOST_REMEMBERED]:
            sweep.drop(number)

    def _report(self, sweep: Sweep) -> None:
        if sweep.is_settled and self._checkpoints.is_due:
            self._save(sweep)
        frame, total = sweep.frame.number, len(self._passes.video)
        if self._state.is_backwards:
            self._passes.progress("following backwards", total - frame, total)
        else:
            self._passes.progress("following", self._ends[frame], total)

    def _save(self, sweep: Sweep) -> None:
        state, saved, frame = self._state, self._saved_frame, sweep.frame.number
        state.frame, state.followers = frame, list(sweep.followers.values())
        if state.is_backwards:
            self._checkpoints.save(state, frame, len(self._passes.video) if saved is None else saved)
        else:
            self._checkpoints.save(state, saved or 0, self._ends[frame])
        self._saved_frame = frame


def _has(state: State, number: int, frame: int) -> bool:
    return state.tracks[number].span_at(frame) is not None


def _by_frame(starts: Iterable[Start]) -> dict[int, dict[int, Mask]]:
    by_frame: dict[int, dict[int, Mask]] = defaultdict(dict)
    for start in starts:
        by_frame[start.frame][start.number] = start.mask
    return dict(by_frame)
