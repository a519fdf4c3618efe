"""Fixation detection, one sample at a time, so that the result cannot depend on how samples were batched.

The velocity method is I-VT, with a threshold that rises with the tracker's noise. The dwell method, for gaze too
slow or too noisy to have a velocity, asks only that samples stay near their mean.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Method = Literal["auto", "velocity", "dwell"]

_LEAST_THRESHOLD_DEG_S = 30.0
_THRESHOLD_OVER_NOISE = 3.0
_LEAST_NOISE_DEG_S, _MOST_NOISE_DEG_S = 5.0, 60.0
_WINDOW_MS = 11.0
_SETTLING_MS = 6.0  # the eye wobbles after a saccade
_AFTER_BLINK_MS = 100.0  # the lid still covers part of the pupil
_WORTH_KEEPING_MS = 5.0  # a steady run this long outlives a spike of noise
_LEAST_DURATION_MS = 60.0
_LONGEST_GAP_MS = 75.0
_REJOIN_DEG = 0.3
_REJOIN_PURSUIT_DEG = 0.5  # from one sample and not a mean, of an eye that has moved on
_MOST_DRIFT_DEG = 1.0
# `auto` takes the dwell method below 25 Hz, and for trackers this inaccurate.
_SLOW_INTERVAL_MS = 40.0
_WEBCAM_ACCURACY_DEG = 2.0
_LEAST_DWELL_MS = 150.0
_LONGEST_INTERVAL_MS = 500.0
_NEW_CLOCK_MS = 10_000.0
_MOST_WINDOW_SAMPLES = 64


class Fixation(NamedTuple):
    start_ms: float
    duration_ms: float
    x: float
    y: float


class Notice(NamedTuple):
    """A fixation is first `established`, once it has lasted long enough to count, and later `ended`."""

    kind: Literal["established", "ended"]
    fixation: Fixation


@dataclass(slots=True)
class Run:
    start: float
    end: float
    x: float
    y: float
    count: int = 1
    interrupted: bool = False  # by a fast sample, since `end`
    latest: tuple[float, float] | None = None  # where a pursuit has come to

    @property
    def fixation(self) -> Fixation:
        return Fixation(self.start, self.end - self.start, self.x, self.y)

    def add(self, t: float, x: float, y: float, glides: bool) -> None:
        self.count += 1
        if glides:
            self.latest = x, y
        self.end, self.interrupted = t, False
        self.x += (x - self.x) / self.count
        self.y += (y - self.y) / self.count


@dataclass(slots=True)
class Detector:
    """All of its state is in these fields, so that it can be stored between messages."""

    pixels_per_degree: float
    accuracy_deg: float = 0.5
    method: Method = "auto"
    follows_pursuit: bool = False  # for video: gaze that glides along is one look, however far it goes
    late: int = 0  # samples dropped for a repeated or earlier time
    latest_ms: float | None = None
    interval_ms: float = 0
    noise_deg_s: float = _LEAST_THRESHOLD_DEG_S / _THRESHOLD_OVER_NOISE
    window: list[tuple[float, float, float]] = field(default_factory=list)
    unsettled_until: float | None = None
    lost: bool = False
    candidate: Run | None = None
    held: Run | None = None

    def add(self, t: float, x: float, y: float) -> list[Notice]:
        """Takes a sample at `t` ms, with NaN coordinates if it was lost."""
        notices: list[Notice] = []
        if self.latest_ms is not None:
            if t < self.latest_ms - _NEW_CLOCK_MS:
                notices, self.interval_ms = self.flush(), 0
            elif t <= self.latest_ms:
                self.late += 1
                return notices
            else:
                # A pause in the stream must not pass for a slow tracker, so one step can raise this only a little.
                step = t - self.latest_ms
                if not self.interval_ms:
                    self.interval_ms = min(step, _LONGEST_INTERVAL_MS)
                elif step != self.interval_ms:
                    step = min(step, _LONGEST_INTERVAL_MS, 4 * self.interval_ms)
                    self.interval_ms += (step - self.interval_ms) * 0.1
        self.latest_ms = t
        dwelling = self.method == "dwell" or (
            self.method == "auto"
            and (self.interval_ms > _SLOW_INTERVAL_MS or self.accuracy_deg >= _WEBCAM_ACCURACY_DEG)
        )
        # Room for one stray or lost sample, however slow the tracker.
        gap = _LEAST_DWELL_MS if dwelling else _LONGEST_GAP_MS
        if 2.5 * self.interval_ms > gap:
            gap = 2.5 * self.interval_ms
        if self.held and t - self.held.end > gap:
            notices.append(self._end(self.held))
        if not math.isfinite(x + y):
            self.lost = True
            return notices
        if self.window and t - self.window[-1][0] > gap:
            self.window, self.candidate = [], None
            if self.lost:
                self.unsettled_until = t + _AFTER_BLINK_MS
        self.lost = False

        if dwelling:
            self.window = [(t, x, y)]
            self._steady(t, x, y, max(1, self.accuracy_deg), _LEAST_DWELL_MS, notices)
        elif self._is_fast(t, x, y):
            self.unsettled_until = max(t + _SETTLING_MS, self.unsettled_until or -math.inf)
            if self.candidate and self.candidate.end - self.candidate.start < _WORTH_KEEPING_MS:
                self.candidate = None
            for run in filter(None, (self.held, self.candidate)):
                run.interrupted = True
        elif self.unsettled_until is None or t >= self.unsettled_until:
            # The speed is that of the window's middle, so that sample is the steady one.
            self._steady(*self.window[len(self.window) // 2], _MOST_DRIFT_DEG, _LEAST_DURATION_MS, notices)
        return notices

    def flush(self) -> list[Notice]:
        """Ends the open fixation, as at the end of a recording. The next sample may have any time."""
        notices = [self._end(self.held)] if self.held else []
        self.window, self.candidate, self.unsettled_until, self.latest_ms = [], None, None, None
        return notices

    def _is_fast(self, t: float, x: float, y: float) -> bool:
        window = self.window
        window.append((t, x, y))
        while len(window) > 2 and (t - window[1][0] >= _WINDOW_MS or len(window) > _MOST_WINDOW_SAMPLES):
            del window[0]
        if len(window) < 2:
            return False
        then, x_then, y_then = window[0]
        # Samples stamped on arrival come in bursts, whose tiny steps would pass for speed.
        elapsed = max(t - then, _WINDOW_MS, self.interval_ms / 2)
        speed = math.hypot(x - x_then, y - y_then) / self.pixels_per_degree / elapsed * 1000
        # Small steps up and down settle on the median speed, which is the noise within fixations.
        step = 1 + min(self.interval_ms / 150, 0.2)
        if speed > self.noise_deg_s:
            self.noise_deg_s = min(self.noise_deg_s * step, _MOST_NOISE_DEG_S)
        elif self.noise_deg_s > _LEAST_NOISE_DEG_S:
            self.noise_deg_s = max(self.noise_deg_s * (1 / step), _LEAST_NOISE_DEG_S)
        return speed > _LEAST_THRESHOLD_DEG_S and speed > _THRESHOLD_OVER_NOISE * self.noise_deg_s

    def _steady(self, t: float, x: float, y: float, reach_deg: float, least_ms: float, notices: list[Notice]) -> None:
        held, candidate = self.held, self.candidate
        # The dwell method has no speed by which to tell a glide from a jump.
        glides = self.follows_pursuit and least_ms == _LEAST_DURATION_MS
        if held and self._reaches(held, x, y, reach_deg):
            held.add(t, x, y, glides)
            self.candidate = None
        elif candidate and self._reaches(candidate, x, y, reach_deg):
            candidate.add(t, x, y, glides)
            if t - candidate.start + min(self.interval_ms, least_ms / 3) >= least_ms:
                if held:
                    notices.append(self._end(held))
                self.held, self.candidate = candidate, None
                notices.append(Notice("established", candidate.fixation))
        else:
            self.candidate = Run(t, t, x, y)

    def _reaches(self, run: Run, x: float, y: float, reach_deg: float) -> bool:
        if run.interrupted:
            reach_deg = _REJOIN_PURSUIT_DEG if run.latest else _REJOIN_DEG
        from_x, from_y = run.latest or (run.x, run.y)
        return math.hypot(x - from_x, y - from_y) <= reach_deg * self.pixels_per_degree

    def _end(self, run: Run) -> Notice:
        self.held = None
        return Notice("ended", run.fixation)
