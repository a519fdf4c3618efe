"""From the readers' trials to fixations in an image's pixels."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.detector import Detector, Fixation
from gazeseg.gaze.drift import Drift
from gazeseg.gaze.frames import Points, Size, lie_on
from gazeseg.gaze.viewing import Scale, Viewing, visual_scale
from gazeseg.recordings.rows import Rows, ends_of, fixation_rows, points_of, rows_of, span_of, with_columns
from gazeseg.recordings.timeline import Trial
from gazeseg.request import parse
from gazeseg.study.accounts import USED, Accounts
from gazeseg.study.options import StimulusOptions, StudyOptions
from gazeseg.study.placing import Placement, placement_of
from gazeseg.study.playback import STILL, Playback, divided

if TYPE_CHECKING:
    from gazeseg.video.media import Video

_SPARE_MS = 250  # that a program takes to notice a video's end
_SAMPLES_AT_ONCE = 10_000


@dataclass
class Scanpath:
    trial: Trial
    image: Size
    scale: Scale
    fixations: Rows  # from the onset, and in the image's pixels as they were recorded
    in_window: NDArray[np.bool_]  # false where a page's window did not show that part of it
    detected: bool
    interval_ms: float  # between samples, where ours found the fixations
    duration_ms: float  # of the trial; NaN if it has no times
    image_rect: tuple[float, float, float, float]  # in the recording's pixels, before any scrolling
    drift: Drift | None = None
    playback: Playback = STILL
    glances: Rows = field(default_factory=lambda: fixation_rows([]))  # on a video: each fixation in each frame
    details: dict[str, list[Any]] = field(default_factory=dict)  # further columns of fixations.csv
    points: Points = field(init=False)  # less the drift
    on_image: NDArray[np.bool_] = field(init=False)
    usable: NDArray[np.bool_] = field(init=False)  # on the image, and not over before it appeared
    aois: NDArray[np.int64] = field(init=False)  # each fixation's, or 0
    parts: NDArray[np.int64] = field(init=False)  # each fixation's deepest, or 0

    def __post_init__(self) -> None:
        self.aois, self.parts = np.zeros((2, len(self.fixations)), np.int64)
        self._place(points_of(self.fixations))

    def take_off(self, drift: Drift) -> None:
        self.drift = drift
        points, self.scale = drift.take_off(self.points, self.scale)
        self._place(points)

    def divide(self, times_ms: Iterable[float]) -> None:
        """On a video: each fixation that goes on over one of those times becomes two."""
        self.fixations = divided(self.fixations, times_ms)
        self.in_window = np.ones(len(self.fixations), bool)
        self.glances["look"] = np.searchsorted(self.fixations["start_ms"], self.glances["start_ms"], "right") - 1
        self._place(points_of(self.fixations) - (self.drift.in_pixels(self.scale) if self.drift else 0))

    def allowance_px(self, margin_deg: float) -> float:
        """A margin is a part of the allowance for the tracker's error, and not on top of it."""
        return max(self.scale.accuracy_deg - margin_deg, 0) * self.scale.pixels_per_degree

    def as_fixations(self) -> list[Fixation]:
        return list(map(Fixation._make, self.fixations[list(Fixation._fields)].tolist()))

    def enter_in(self, accounts: Accounts) -> None:
        is_early, is_lost = self.fixations["start_ms"] < 0, np.isnan(self.points).any(1)
        fates = {
            USED: self.usable,
            "before_onset": is_early,
            "without_position": is_lost & ~is_early,
            "off_image": ~self.on_image & ~is_lost & ~is_early,
        }
        enter = accounts.enter_detected if self.detected else accounts.enter
        for fate, has_it in fates.items():
            if has_it.any():
                enter(self.trial.file, self.fixations[has_it], fate)
        if self.detected:
            accounts.leave_out(self.trial, "replaced")

    def _place(self, points: Points) -> None:
        self.points, self.on_image = points, lie_on(points, self.image) & self.in_window
        self.usable = self.on_image & ~(self.fixations["start_ms"] < 0)


def pooled_points(scanpaths: Sequence[Scanpath]) -> Points:
    return np.concatenate([scanpath.points[scanpath.usable] for scanpath in scanpaths])


def typical_scale(scanpaths: Sequence[Scanpath]) -> Scale:
    return Scale(
        statistics.median(scanpath.scale.pixels_per_degree for scanpath in scanpaths),
        statistics.median(scanpath.scale.accuracy_deg for scanpath in scanpaths),
        assumed={},
    )


def scanpath_of(
    trial: Trial,
    stimulus: str,
    image: Size,
    options: StudyOptions,
    own: StimulusOptions,
    notes: list[str],
    video: Video | None = None,
) -> Scanpath:
    try:
        placement = placement_of(trial, stimulus, image, options, own, notes)
        playback = STILL if video is None else _playback_of(trial, video, placement, notes)
        given = options.viewing.updated(options.per_participant.get(trial.participant, Viewing()))
        scale = visual_scale(placement.view, _viewing(trial, given), placement.frame)
        if placement.scrolls and trial.gaze is not None:
            _check_scroll(trial.gaze, placement, stimulus, image)
    except InvalidRequest as error:
        raise InvalidRequest(f"{trial.file}: {error}") from None

    was_scrolled = "image_scrolls" in scale.assumed
    is_tall = placement.view[1] > 2 * placement.view[0]
    if "distance_in" in scale.assumed and (was_scrolled or (is_tall and "image_fills_screen" in scale.assumed)):
        shown = "been scrolled on a screen as wide as itself" if was_scrolled else "fitted on the screen"
        notes.append(
            f"{stimulus} is taken to have {shown}, so a degree is {scale.pixels_per_degree:.0f} of its pixels. "
            "If that is wrong, pass `viewing.pixels_per_degree`"
        )

    detector = None
    if trial.samples is not None and (options.detect or trial.fixations is None):
        detector = Detector(scale.pixels_per_degree, scale.accuracy_deg, follows_pursuit=video is not None)
        points, in_window = placement.on_image(trial.samples)
        points[~in_window] = np.nan
        fixations = _detect(np.column_stack([trial.samples["t_ms"], points]), detector)
        in_window = np.ones(len(fixations), bool)
    elif trial.fixations is not None:
        if options.detect:
            notes.append(f"{trial.file} has no samples, so its own fixations are used")
        points, in_window = placement.on_image(trial.fixations)
        fixations = with_columns(trial.fixations, x=points[:, 0], y=points[:, 1])
    else:
        fixations, in_window = fixation_rows([]), np.ones(0, bool)
    clip_to_onset(fixations, trial.showing.onset_ms)
    interval_ms = detector.interval_ms if detector else trial.interval_ms
    left, top, width, height = placement.frame.shown_rect(placement.view)
    rect = left, top, width * image[0] / placement.view[0], height * image[1] / placement.view[1]
    duration_ms, kept = _duration_of(trial, fixations), replace(trial, samples=None)
    is_detected = detector is not None or trial.interval_ms > 0
    if video is None:
        return Scanpath(kept, image, scale, fixations, in_window, is_detected, interval_ms, duration_ms, rect)

    if duration_ms >= playback.end_ms:
        duration_ms = playback.end_ms
        kept.showing = replace(trial.showing, end_ms=trial.showing.onset_ms + duration_ms)
    fixations, samples = playback.cut_looks(fixations, video.settings), trial.samples
    if samples is not None:
        points, _ = placement.on_image(samples)
        samples = rows_of(t_ms=samples["t_ms"] - trial.showing.onset_ms, x=points[:, 0], y=points[:, 1])
    in_window = np.ones(len(fixations), bool)
    scanpath = Scanpath(kept, image, scale, fixations, in_window, is_detected, interval_ms, duration_ms, rect)
    scanpath.playback, scanpath.glances = playback, playback.glances(fixations, samples)
    return scanpath


def _playback_of(trial: Trial, video: Video, placement: Placement, notes: list[str]) -> Playback:
    """A player that stalled leaves no trace in most recordings, except that the showing lasted too long."""
    if placement.scrolls:
        raise InvalidRequest(f"it has a scroll, but {video.name} is a video of the screen: pass `columns.scroll_y=`")
    if trial.samples is None and trial.fixations is not None and np.isnan(trial.fixations["start_ms"]).any():
        raise InvalidRequest(f"its fixations have no start times, so they cannot be placed in {video.name}")
    playback, showing = Playback.of(trial.showing, video), trial.showing
    end_ms = showing.end_ms
    if end_ms == math.inf and trial.gaze is not None and len(trial.gaze):
        end_ms = span_of(trial.gaze)[1]
    if playback.end_ms + _SPARE_MS < end_ms - showing.onset_ms < math.inf:
        notes.append(
            f"{trial.file}: {trial.participant}'s trial {trial.name} "
            f"goes on for {(end_ms - showing.onset_ms) / 1000:.1f} s, but {video.name} "
            f"ends at {playback.end_ms / 1000:.1f} s. Later gaze is left out. If the video stalled or "
            "began late, gaze meets the wrong frames"
        )
    return playback


def _duration_of(trial: Trial, fixations: Rows) -> float:
    """`fixations` count from the onset."""
    ends, showing = ends_of(fixations), trial.showing
    if np.isnan(ends[:1]).any():
        return math.nan
    if showing.end_ms < math.inf:
        return showing.end_ms - showing.onset_ms
    return float(max(ends.max(initial=0), trial.last_sample_ms - showing.onset_ms))


def _viewing(trial: Trial, given: Viewing) -> Viewing:
    """What the user gave replaces what the recording says, before that is checked."""
    merged = Viewing.model_construct(None, **trial.showing.viewing).updated(given)
    return parse(Viewing, dict(merged))


def _check_scroll(gaze: Rows, placement: Placement, stimulus: str, image: Size) -> None:
    points, in_window = placement.on_image(gaze)
    is_scrolled = (gaze["scroll_y"] > 0) & np.isfinite(points).all(1)
    is_beyond = (points[:, 1] >= image[1]) | (~in_window & (gaze["y"] >= gaze["scroll_y"]))
    if (gaze["scroll_y"] < -placement.view[1] / 4).sum() > (gaze["scroll_y"] > 0).sum():
        raise InvalidRequest("its scroll is negative: it should be how far down the page was, in pixels")
    if is_scrolled.any() and is_beyond[is_scrolled].mean() > 0.5:
        raise InvalidRequest(
            f"with its scroll added, most of its gaze lies beyond the window or the end of {stimulus}. That must be a "
            "picture of the whole page. If its coordinates are on the page already, pass `columns.scroll_y=`"
        )


def _detect(samples: NDArray[np.float64], detector: Detector) -> Rows:
    notices = []
    for start in range(0, len(samples), _SAMPLES_AT_ONCE):
        for t_ms, x, y in samples[start : start + _SAMPLES_AT_ONCE].tolist():
            notices += detector.add(t_ms, x, y)
    notices += detector.flush()
    return fixation_rows([notice.fixation for notice in notices if notice.kind == "ended"])


def clip_to_onset(fixations: Rows, onset_ms: float) -> None:
    """Counts times from the onset. A fixation that was under way then keeps only its time on the stimulus."""
    fixations["start_ms"] -= onset_ms
    end_ms = ends_of(fixations)
    under_way = (fixations["start_ms"] < 0) & (end_ms > 0)
    fixations["start_ms"][under_way] = 0
    fixations["duration_ms"][under_way] = end_ms[under_way]
