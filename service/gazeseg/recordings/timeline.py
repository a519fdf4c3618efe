"""What a reader gives, and the one place where that is cut into trials. Times are ms on the recording's clock."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from gazeseg.recordings.rows import Rows, ends_of, in_force, points_of

# What coordinates are on. A `surface` is the image, unless the user says that it was a screen.
Space = Literal["screen", "surface", "image", "camera"]
_SHORTEST_GAP_MS = 50


class Anchor(NamedTuple):
    """The place of an image that was shown at its own size."""

    x: float
    y: float
    share: float  # of the image's sides that lies before the point: 0 for its corner, 0.5 for its centre


class Message(NamedTuple):
    t_ms: float
    text: str


@dataclass
class Showing:
    """A span in which one stimulus was shown. Showings overlap where pictures stood side by side."""

    trial: str
    stimulus: str | None = None
    onset_ms: float = 0
    end_ms: float = math.inf
    # Where the trial began before its stimulus. Fixations from then on are listed, though they are on nothing.
    lead_in_ms: float = math.inf
    frame: dict[str, Any] = field(default_factory=dict)  # fields of a `Frame`
    viewing: dict[str, float] = field(default_factory=dict)  # fields of a `Viewing`
    anchor: Anchor | None = None
    # For a picture that moved: `t_ms`, `left`, `top`, `width` and `height`. The first row is where it appeared.
    moves: Rows | None = None
    video_frames: Rows | None = None  # where the recording lists them: `t_ms` and `frame`, from 0
    words_before: str = ""  # in the message that names the stimulus. Some may be a part of its name
    messages: Sequence[Message] = ()  # of its trial
    aoi_file: str | None = None  # the interest areas that the experiment named for it
    variables: dict[str, str] = field(default_factory=dict)
    is_numbered_by_stimulus: bool = False  # for want of a trial's name: 2 is the stimulus's second showing


@dataclass
class Timeline:
    """One person's gaze on one clock. Outside the showings it is on nothing."""

    participant: str | None  # as the file says
    showings: list[Showing]
    fixations: Rows | None = None
    samples: Rows | None = None
    space: Space = "screen"
    eye: str | None = None  # where each eye has a file of its own
    recording: str = ""  # where a file holds several of one participant
    export: Path | None = None  # what several files of one recording have in common, such as their folder


@dataclass
class Trial:
    """One person's look at one stimulus."""

    participant: str
    name: str
    stimulus: str | None
    showing: Showing
    fixations: Rows | None
    samples: Rows | None
    lost_share: float | None
    space: Space
    eye: str | None
    recording: str
    export: Path | None
    file: str
    format: str
    last_sample_ms: float = -math.inf
    interval_ms: float = 0  # between samples, where our detector has found its fixations already
    is_mapped: bool = False  # by us, from a scene camera onto a reference picture
    order: int = 0  # among the participant's trials, from 1

    @property
    def gaze(self) -> Rows | None:
        return self.samples if self.fixations is None else self.fixations


def cut(timeline: Timeline, file: str, format: str) -> Iterator[Trial]:
    """Its gaze must be in order of time. A fixation that reaches into two showings is in both."""
    fixations, samples = timeline.fixations, timeline.samples
    # Searching a column of a table would copy it each time.
    times = None if samples is None else np.ascontiguousarray(samples["t_ms"])
    spans = None if fixations is None else _Spans(fixations)
    for showing in timeline.showings:
        own_samples, lost_share = None, None
        if samples is not None and times is not None:
            first, onset, end = np.searchsorted(times, [_listed_from(showing), showing.onset_ms, showing.end_ms])
            own_samples = _as_if_still(samples[first:end], showing)
            lost_share = _lost_share(samples[onset:end], showing) if end > onset else 1
        yield Trial(
            participant=timeline.participant or "",
            name=showing.trial,
            stimulus=showing.stimulus,
            showing=showing,
            fixations=_as_if_still(spans.within(showing), showing) if spans else None,
            samples=own_samples,
            lost_share=lost_share,
            space=timeline.space,
            eye=timeline.eye,
            recording=timeline.recording,
            export=timeline.export,
            file=file,
            format=format,
            last_sample_ms=own_samples["t_ms"][-1] if own_samples is not None and len(own_samples) else -math.inf,
        )


def _lost_share(samples: Rows, showing: Showing) -> float:
    """Some software leaves out the rows of lost samples, so a gap counts as the samples that would fill it."""
    end = [showing.end_ms] if showing.end_ms < math.inf else []
    steps, absent = np.diff(np.concatenate([[showing.onset_ms], samples["t_ms"], end])), 0.0
    if steps.max() > _SHORTEST_GAP_MS and (step := np.median(steps)) > 0:
        absent = (steps[steps > max(_SHORTEST_GAP_MS, 4 * step)] / step - 1).sum()
    return float((np.isnan(points_of(samples)).any(1).sum() + absent) / (len(samples) + absent))


class _Spans:
    def __init__(self, fixations: Rows) -> None:
        self._fixations = fixations
        self._starts = np.ascontiguousarray(fixations["start_ms"])
        self._ends = np.maximum.accumulate(ends_of(fixations))

    def within(self, showing: Showing) -> Rows:
        """Cut off at the showing's end. Fixations without times cannot be placed, so they all belong."""
        if np.isnan(self._starts[:1]).any():
            return self._fixations
        under_way = np.searchsorted(self._ends, showing.onset_ms, "right")
        listed, end = np.searchsorted(self._starts, [_listed_from(showing), showing.end_ms])
        own = self._fixations[min(under_way, listed) : end].copy()
        own["duration_ms"] = np.minimum(own["duration_ms"], showing.end_ms - own["start_ms"])
        return own


def _listed_from(showing: Showing) -> float:
    return min(showing.lead_in_ms, showing.onset_ms)


def _as_if_still(gaze: Rows, showing: Showing) -> Rows:
    """Gaze on a picture that moved, as it would be had the picture stayed where it appeared."""
    if showing.moves is None:
        return gaze
    first, now, moved = showing.moves[0], in_force(showing.moves, gaze), gaze.copy()
    moved["x"] = first["left"] + (gaze["x"] - now["left"]) * first["width"] / now["width"]
    moved["y"] = first["top"] + (gaze["y"] - now["top"]) * first["height"] / now["height"]
    return moved
