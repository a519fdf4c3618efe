"""From the readers' trials to fixations in an image's pixels."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.detector import Detector
from gazeseg.gaze.drift import Drift
from gazeseg.gaze.frames import Frame, Points, Size, lie_on
from gazeseg.gaze.viewing import Scale, Viewing, visual_scale
from gazeseg.recordings.trial import Rows, Trial, fixation_rows, points_of
from gazeseg.request import parse
from gazeseg.study.options import StudyOptions
from gazeseg.study.stimuli import options_for

_SAMPLES_AT_ONCE = 10_000


@dataclass
class Scanpath:
    trial: Trial
    image: Size
    scale: Scale
    fixations: Rows  # from the onset, and in the image's pixels as they were recorded
    detected: bool
    interval_ms: float  # between samples, where ours found the fixations
    drift: Drift | None = None
    points: Points = field(init=False)  # less the drift
    on_image: NDArray[np.bool_] = field(init=False)
    usable: NDArray[np.bool_] = field(init=False)  # on the image, and not over before it appeared
    aois: NDArray[np.int64] = field(init=False)  # each fixation's, or 0

    def __post_init__(self) -> None:
        self.aois = np.zeros(len(self.fixations), np.int64)
        self._place(points_of(self.fixations))

    def take_off(self, drift: Drift) -> None:
        self.drift = drift
        points, self.scale = drift.take_off(self.points, self.scale)
        self._place(points)

    def _place(self, points: Points) -> None:
        self.points, self.on_image = points, lie_on(points, self.image)
        self.usable = self.on_image & ~(self.fixations["start_ms"] < 0)


def pooled_points(scanpaths: Sequence[Scanpath]) -> Points:
    return np.concatenate([scanpath.points[scanpath.usable] for scanpath in scanpaths])


def typical_scale(scanpaths: Sequence[Scanpath]) -> Scale:
    return Scale(
        statistics.median(scanpath.scale.pixels_per_degree for scanpath in scanpaths),
        statistics.median(scanpath.scale.accuracy_deg for scanpath in scanpaths),
        assumed={},
    )


def scanpath_of(trial: Trial, stimulus: str, image: Size, options: StudyOptions, notes: list[str]) -> Scanpath:
    try:
        frame = _frame(trial, stimulus, image, options, notes)
        given = options.viewing.updated(options.per_participant.get(trial.participant, Viewing()))
        scale = visual_scale(image, _viewing(trial, given), frame)
    except InvalidRequest as error:
        raise InvalidRequest(f"{trial.file}: {error}") from None

    detector = None
    if trial.samples is not None and (options.detect or trial.fixations is None):
        detector = Detector(scale.pixels_per_degree, scale.accuracy_deg)
        fixations = _detect(_on_image(trial.samples, frame, image), detector)
    elif trial.fixations is not None:
        if options.detect:
            notes.append(f"{trial.file} has no samples, so its own fixations are used")
        fixations = _on_image(trial.fixations, frame, image)
    else:
        fixations = fixation_rows([])
    _clip_to_onset(fixations, trial.onset_ms)
    interval_ms = detector.interval_ms if detector else 0
    return Scanpath(replace(trial, samples=None), image, scale, fixations, detector is not None, interval_ms)


def _viewing(trial: Trial, given: Viewing) -> Viewing:
    """What the user gave replaces what the recording says, before that is checked."""
    merged = Viewing.model_construct(None, **trial.viewing).updated(given)
    return parse(Viewing, dict(merged))


def _on_image(rows: Rows, frame: Frame, image: Size) -> Rows:
    moved = rows.copy()
    moved["x"], moved["y"] = frame.to_image(points_of(rows), image).T
    return moved


def _detect(samples: Rows, detector: Detector) -> Rows:
    notices = []
    for start in range(0, len(samples), _SAMPLES_AT_ONCE):
        for t_ms, x, y in samples[start : start + _SAMPLES_AT_ONCE].tolist():
            notices += detector.add(t_ms, x, y)
    notices += detector.flush()
    return fixation_rows([notice.fixation for notice in notices if notice.kind == "ended"])


def _clip_to_onset(fixations: Rows, onset_ms: float) -> None:
    """Counts times from the onset. A fixation that was under way then keeps only its time on the stimulus."""
    fixations["start_ms"] -= onset_ms
    end_ms = fixations["start_ms"] + fixations["duration_ms"]
    under_way = (fixations["start_ms"] < 0) & (end_ms > 0)
    fixations["start_ms"][under_way] = 0
    fixations["duration_ms"][under_way] = end_ms[under_way]


def _frame(trial: Trial, stimulus: str, image: Size, options: StudyOptions, notes: list[str]) -> Frame:
    if trial.space == "camera" and not options.fixed_view:
        raise InvalidRequest(
            "its gaze is in a scene camera that moves with the head, so it fits no still image. "
            "Export gaze on a surface or a reference image, or pass `fixed_view` if the view did not move"
        )
    if trial.space == "image":
        return parse(Frame, trial.frame)
    flags = options.model_dump(include={"screen", "image_rect", "units", "origin"}, exclude_none=True)
    fields = flags | trial.frame
    if trial.image_anchor:
        x, y, share = trial.image_anchor
        fields["image_rect"] = (x - share * image[0], y - share * image[1], *image)
    for name in ("screen", "image_rect"):
        if name in flags and tuple(fields[name]) != flags[name]:
            notes.append(f"{trial.file} gives its own {name}, which is used in place of `{name}`")
    # The recording's own name comes first, since one image may be shown in several places under several names.
    entries = [entry for entry in options_for([trial.stimulus, stimulus], options) if entry.file or entry.image_rect]
    if entries and entries[0].image_rect:
        fields["image_rect"] = entries[0].image_rect

    is_normalised = fields.get("units", "pixels") != "pixels"
    if (
        "screen" not in fields
        and (is_normalised or fields.get("origin", "top-left") != "top-left")
        and (trial.space == "screen" or "image_rect" in fields)
    ):
        raise InvalidRequest(
            "its gaze is relative to a screen whose size it does not give: pass `screen`, its width and height"
        )
    if (
        "image_rect" not in fields
        and (trial.space == "screen" or "screen" in fields)
        and tuple(fields.get("screen", ())) != image
    ):
        raise InvalidRequest(
            f"it does not say where {stimulus} was on the screen: "
            f"pass `image_rect`, its x, y, width and height{_hint(fields, image)}"
        )
    rows = trial.fixations if trial.fixations is not None else trial.samples
    if (
        "units" not in fields
        and rows is not None
        and 0 < np.nan_to_num(np.abs(points_of(rows))).max(initial=0) <= 2 < min(image)
    ):
        raise InvalidRequest(
            "its coordinates are all below 2: say what they are with `units`: normalized, height or pixels"
        )
    return parse(Frame, fields)


def _hint(fields: dict[str, Any], image: Size) -> str:
    if "screen" not in fields:
        return ""
    left, top = ((screen - side) / 2 for screen, side in zip(fields["screen"], image, strict=True))
    return f". Centred at its own size, that is {left:g},{top:g},{image[0]},{image[1]}"
