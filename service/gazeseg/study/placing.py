"""Where a trial's picture was, by its file and the options, and so where its gaze lies on the picture."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import Frame, Points, Size, lie_on
from gazeseg.recordings.rows import Rows, has_column, points_of
from gazeseg.recordings.timeline import Trial
from gazeseg.request import parse
from gazeseg.study.options import Rect, StimulusOptions, StudyOptions

_FLAGS = {"screen", "image_rect", "units", "origin"}
_USUAL_WINDOW = 9 / 16  # height over width
# Fewer points than this may all lie in the image's corner.
_TELLING_POINTS = 5


@dataclass
class Placement:
    frame: Frame  # to the part of the image that was in view
    view: Size  # that part's size, which is the image's unless it scrolls
    scrolls: bool = False
    knows_window: bool = True
    fixed_regions: Sequence[Rect] = ()

    def on_image(self, gaze: Rows) -> tuple[Points, NDArray[np.bool_]]:
        """In the image's pixels, and whether each was within the window through which the page was seen."""
        points = self.frame.to_image(points_of(gaze), self.view)
        if not self.scrolls:
            return points, np.ones(len(points), bool)
        in_window = lie_on(points, self.view) if self.knows_window else np.asarray((points >= 0).all(1))
        left, top, width, _ = self.frame.shown_rect(self.view)
        zoom = self.view[0] / width
        moves = in_window.copy()
        for region in self.fixed_regions:
            corner = (np.array(region[:2]) - (left, top)) * zoom
            moves &= ~((points >= corner) & (points < corner + np.array(region[2:]) * zoom)).all(1)
        scroll = np.column_stack([gaze["scroll_x"], gaze["scroll_y"]]) * zoom
        return points + scroll * moves[:, None], in_window


def placement_of(
    trial: Trial, stimulus: str, image: Size, options: StudyOptions, own: StimulusOptions, notes: list[str]
) -> Placement:
    fields = frame_fields(trial, options, own, notes)
    if trial.showing.video_frames is not None and "image_rect" not in fields:
        _check_centred(trial, stimulus, fields, image)
    if trial.showing.anchor and not own.image_rect and not _overrules_corner(trial, options):
        x, y, share = trial.showing.anchor
        fields["image_rect"] = (x - share * image[0], y - share * image[1], *image)
    for question in questions(trial, fields, options):
        raise InvalidRequest(question)
    if _scrolls(trial, fields, image):
        regions = options.fixed_regions if own.fixed_regions is None else own.fixed_regions
        return _through_window(trial, stimulus, fields, image, regions)
    if needs_rect(trial, fields) and tuple(fields.get("screen", ())) != image:
        raise InvalidRequest(
            f"it does not say where {stimulus} was on the screen: "
            f"pass `image_rect`, its x, y, width and height{_hint(fields, image)}"
        )
    frame = parse(Frame, fields)
    width, height = frame.shown_rect(image)[2:]
    if not 0.5 <= (height / width) / (image[1] / image[0]) <= 2:
        notes.append(
            f"{stimulus} is taken to have been stretched to {width:g}×{height:g}. "
            "If it is a page that was scrolled, add its scroll as a column or a log"
        )
    return Placement(frame, image)


def frame_fields(trial: Trial, options: StudyOptions, own: StimulusOptions, notes: list[str]) -> dict[str, Any]:
    """What the file says, and the options where it does not."""
    flags, stated = options.model_dump(include=_FLAGS, exclude_none=True), trial.showing.frame
    if trial.space == "image":
        if "image_rect" in flags:
            notes.append(f"{trial.file}: its gaze is on the image already, so `image_rect` is not used")
        return dict(stated)
    is_anchored = trial.showing.anchor and not _overrules_corner(trial, options)
    for name in ("screen", "image_rect"):
        is_overruled = name in stated and tuple(stated[name]) != flags.get(name)
        if name in flags and (is_overruled or (name == "image_rect" and is_anchored)):
            notes.append(f"{trial.file} gives its own {name}, which is used in place of `{name}`")
    return flags | stated | ({"image_rect": own.image_rect} if own.image_rect else {})


def questions(trial: Trial, fields: dict[str, Any], options: StudyOptions) -> Iterator[str]:
    """What must be passed, whatever the image."""
    if trial.space == "camera" and not options.fixed_view:
        yield (
            "its gaze is in a scene camera that moves with the head, so it fits no still image. "
            "Pass its folder with the scene video and no `stimuli`, or `fixed_view` if the view did not move"
        )
    is_relative = fields.get("units", "pixels") != "pixels" or fields.get("origin", "top-left") != "top-left"
    is_on_screen = trial.space == "screen" or "image_rect" in fields or _has_scroll(trial)
    if is_relative and is_on_screen and "screen" not in fields:
        yield "its gaze is relative to a screen whose size it does not give: pass `screen`, its width and height"


def needs_rect(trial: Trial, fields: dict[str, Any]) -> bool:
    """Unless the image has the screen's size."""
    is_placed = "image_rect" in fields or trial.showing.anchor is not None
    return not is_placed and (trial.space == "screen" or "screen" in fields)


def check_units(trials: Sequence[Trial], options: StudyOptions) -> None:
    """Numbers from 0 to 1 would all land in the image's corner."""
    sizes: dict[str, dict[str, list[NDArray[np.float64]]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if not options.units and "units" not in trial.showing.frame and trial.gaze is not None:
            sizes[trial.file][trial.participant].append(np.abs(points_of(trial.gaze[:1000])).max(1, initial=0))
    for file, by_participant in sizes.items():
        people = [np.concatenate(own) for own in by_participant.values()]
        for own in [np.concatenate(people), *(own for own in people if len(own) >= _TELLING_POINTS)]:
            if (own > 0).any() and np.median(own[own > 0]) <= 2:
                raise InvalidRequest(
                    f"{file}: its coordinates are mostly below 2: say what they are with `units`: "
                    "normalized, height or pixels"
                )


def _overrules_corner(trial: Trial, options: StudyOptions) -> bool:
    """The messages of a video's frames give its corner, and not the size at which it was played."""
    return trial.showing.video_frames is not None and options.image_rect is not None


def _check_centred(trial: Trial, stimulus: str, fields: dict[str, Any], image: Size) -> None:
    """Only then does its corner show that a video was played at its own size."""
    if (corner := trial.showing.anchor) and (screen := fields.get("screen")):
        width, height = screen[0] - 2 * corner.x, screen[1] - 2 * corner.y
        if max(abs(width - image[0]), abs(height - image[1])) > 2:
            start = f"{corner.x:g},{corner.y:g}"
            raise InvalidRequest(
                f"it does not say how large {stimulus} was played: pass `image_rect`. At its own size, that is "
                f"{start},{image[0]},{image[1]}; if centred, {start},{width:g},{height:g}"
            )


def _has_scroll(trial: Trial) -> bool:
    return trial.gaze is not None and has_column(trial.gaze, "scroll_y") and trial.space != "image"


def _scrolls(trial: Trial, fields: dict[str, Any], image: Size) -> bool:
    """Also where nobody scrolled a page that is longer than its window, which must not be squeezed into that."""
    if trial.gaze is None or not _has_scroll(trial):
        return False
    width, height = fields.get("image_rect", (0, 0, *fields.get("screen", image)))[2:]
    is_longer = image[1] / image[0] > 1.01 * height / width
    return bool(is_longer or trial.gaze["scroll_x"].any() or trial.gaze["scroll_y"].any())


def _through_window(
    trial: Trial, stimulus: str, fields: dict[str, Any], image: Size, fixed_regions: Sequence[Rect]
) -> Placement:
    """The page is as wide as its window. One that scrolls sideways is at its own size."""
    screen, scrolls_sideways = fields.get("screen"), trial.gaze is not None and trial.gaze["scroll_x"].any()
    if needs_rect(trial, fields) and not (screen and (screen[0] == image[0] or scrolls_sideways)):
        raise InvalidRequest(
            f"it does not say where the window with {stimulus} was on the screen: "
            "pass `image_rect`, the x, y, width and height of the part of the screen that showed the page"
        )
    knows_window = bool(screen or "image_rect" in fields)
    left, top, width, height = fields.get("image_rect") or (0, 0, *(screen or (image[0], image[0] * _USUAL_WINDOW)))
    if screen and top < screen[1]:
        height = min(height, screen[1] - top)
    zoom = 1 if scrolls_sideways else image[0] / width
    view = (max(round(width * zoom), 1), max(math.ceil(height * zoom), 1))
    frame = parse(Frame, fields | {"image_rect": (left, top, view[0] / zoom, view[1] / zoom)})
    return Placement(frame, view, True, knows_window, fixed_regions)


def _hint(fields: dict[str, Any], image: Size) -> str:
    if "screen" not in fields:
        return ""
    left, top = ((screen - side) / 2 for screen, side in zip(fields["screen"], image, strict=True))
    return f". Centred at its own size, that is {left:g},{top:g},{image[0]},{image[1]}"
