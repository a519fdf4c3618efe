"""From the readers' trials to fixations in an image's pixels."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.detector import Detector
from gazeseg.gaze.frames import Frame, Size, lie_on
from gazeseg.gaze.viewing import Scale, Viewing, visual_scale
from gazeseg.recordings.trial import Rows, Trial
from gazeseg.request import parse
from gazeseg.study.options import StudyOptions
from gazeseg.study.stimuli import options_for

_RIVALS = {
    "pixels_per_degree": ("monitor_diagonal_in", "monitor_diagonal_cm", "distance_in", "distance_cm"),
    "monitor_diagonal_in": ("monitor_diagonal_cm", "pixels_per_degree"),
    "monitor_diagonal_cm": ("monitor_diagonal_in", "pixels_per_degree"),
    "distance_in": ("distance_cm", "pixels_per_degree"),
    "distance_cm": ("distance_in", "pixels_per_degree"),
}


@dataclass
class Scanpath:
    trial: Trial
    scale: Scale
    fixations: Rows  # start from the onset, duration, and x and y in the image's pixels
    on_image: NDArray[np.bool_]
    detected: bool
    aois: NDArray[np.int64]  # each fixation's, or 0

    @property
    def usable(self) -> NDArray[np.bool_]:
        """On the image, and not over before it appeared."""
        return self.on_image & ~(self.fixations[:, 0] + self.fixations[:, 1] < 0)


def without_repeats(trials: Iterable[Trial], notes: list[str]) -> list[Trial]:
    """One recording can come as several files: samples and fixations, or each eye. It must count once."""

    def key(trial: Trial) -> tuple[str, str, str]:
        return trial.participant, trial.name, trial.stimulus or ""

    result = []
    for _, group in itertools.groupby(sorted(trials, key=lambda trial: (key(trial), trial.file)), key):
        kept: list[Trial] = []
        for trial in group:
            for at, other in enumerate(kept):
                if joined := _joined(other, trial):
                    notes.append(f"{other.file} and {trial.file} hold the same recording, which counts once")
                    kept[at] = joined
                    break
            else:
                kept.append(trial)
        result += [
            replace(trial, name=f"{trial.name} ({number})") if number > 1 else trial
            for number, trial in enumerate(kept, 1)
        ]
    return result


def _joined(first: Trial, second: Trial) -> Trial | None:
    def equal(one: Rows | None, other: Rows | None) -> bool:
        return (
            one is not None
            and other is not None
            and one.shape == other.shape
            and np.allclose(one, other, equal_nan=True)
        )

    if first.file == second.file and first is not second and not equal(first.fixations, second.fixations):
        return None
    if (
        (first.eye and second.eye and first.eye != second.eye)
        or equal(first.fixations, second.fixations)
        or equal(first.samples, second.samples)
    ):
        return min(first, second, key=lambda trial: 2 if trial.lost_share is None else trial.lost_share)
    for events, samples in ((first, second), (second, first)):
        if (
            samples.fixations is None
            and events.samples is None
            and (events.format, events.space) == (samples.format, samples.space)
        ):
            return replace(
                events,
                samples=samples.samples,
                lost_share=samples.lost_share,
                onset_ms=min(events.onset_ms, samples.onset_ms),
            )
    return None


def scanpath_of(trial: Trial, stimulus: str, image: Size, options: StudyOptions, notes: list[str]) -> Scanpath:
    try:
        frame = _frame(trial, stimulus, image, options, notes)
        viewing: dict[str, Any] = dict(trial.viewing)
        for given in (options.viewing, options.per_participant.get(trial.participant, Viewing())):
            for name, value in given.model_dump(exclude_none=True).items():
                viewing = {other: kept for other, kept in viewing.items() if other not in _RIVALS.get(name, ())} | {
                    name: value
                }
        scale = visual_scale(image, parse(Viewing, viewing), frame)
    except InvalidRequest as error:
        raise InvalidRequest(f"{trial.file}: {error}") from None

    fixations, detected = trial.fixations, trial.samples is not None and (options.detect or trial.fixations is None)
    if detected and trial.samples is not None:
        detector = Detector(scale.pixels_per_degree, scale.accuracy_deg)
        samples = np.column_stack([trial.samples[:, 0], frame.to_image(trial.samples[:, 1:].clip(-1e9, 1e9), image)])
        pieces = (piece.tolist() for piece in np.array_split(samples, len(samples) // 10_000 + 1))
        notices = [
            notice for piece in pieces for sample in piece for notice in detector.add(*sample)
        ] + detector.flush()
        fixations = np.array([notice.fixation for notice in notices if notice.kind == "ended"]).reshape(-1, 4)
    elif fixations is not None:
        if options.detect:
            notes.append(f"{trial.file} has no samples, so its own fixations are used")
        fixations = np.column_stack([fixations[:, :2], frame.to_image(fixations[:, 2:].clip(-1e9, 1e9), image)])
    else:
        fixations = np.zeros((0, 4))
    fixations[:, 0] -= trial.onset_ms
    on_image = lie_on(fixations[:, 2:], image)
    return Scanpath(
        replace(trial, samples=None), scale, fixations, on_image, detected, np.zeros(len(fixations), np.int64)
    )


def _frame(trial: Trial, stimulus: str, image: Size, options: StudyOptions, notes: list[str]) -> Frame:
    if trial.space == "camera" and not options.fixed_view:
        raise InvalidRequest(
            "its gaze is in a scene camera that moves with the head, so it fits no still image. "
            "Export gaze on a surface or a reference image, or pass --fixed-view if the view did not move"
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
            notes.append(f"{trial.file} gives its own {name}, which is used in place of --{name.replace('_', '-')}")
    if rect := options_for(stimulus, options).image_rect:
        fields["image_rect"] = rect

    is_normalised = fields.get("units", "pixels") != "pixels"
    if (
        "screen" not in fields
        and (is_normalised or fields.get("origin", "top-left") != "top-left")
        and (trial.space == "screen" or "image_rect" in fields)
    ):
        raise InvalidRequest("its gaze is relative to a screen whose size it does not give: pass --screen WxH")
    if (
        "image_rect" not in fields
        and (trial.space == "screen" or "screen" in fields)
        and tuple(fields.get("screen", ())) != image
    ):
        raise InvalidRequest(
            f"it does not say where {stimulus} was on the screen: pass --image-rect X,Y,W,H{_hint(fields, image)}"
        )
    points = trial.fixations if trial.fixations is not None else trial.samples
    if (
        "units" not in fields
        and points is not None
        and 0 < np.nan_to_num(np.abs(points[:, -2:])).max(initial=0) <= 2 < min(image)
    ):
        raise InvalidRequest(
            "its coordinates are all below 2: say what they are with --units normalized, height or pixels"
        )
    return parse(Frame, fields)


def _hint(fields: dict[str, Any], image: Size) -> str:
    if "screen" not in fields:
        return ""
    left, top = ((screen - side) / 2 for screen, side in zip(fields["screen"], image, strict=True))
    return f". Centred at its own size, that is {left:g},{top:g},{image[0]},{image[1]}"
