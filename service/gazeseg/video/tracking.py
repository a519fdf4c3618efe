"""Follows the objects that a user points out."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.core.aoi_file import to_coco
from gazeseg.core.objects import Click, SceneObject
from gazeseg.core.track_file import add_tracks, label_frames
from gazeseg.core.tracked import TrackedScene
from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest, TooLarge
from gazeseg.folder import AOIS, check_tracking_folder, replace_results, with_record
from gazeseg.gaze.frames import Frame, lie_on
from gazeseg.gaze.viewing import Viewing, visual_scale
from gazeseg.masks.formats import decode_rle
from gazeseg.masks.mask import Mask, label_map
from gazeseg.models.bundle import Catalogue
from gazeseg.models.families import check_clicks
from gazeseg.progress import Progress, unreported
from gazeseg.request import to_pixels
from gazeseg.track_request import MOST_OBJECTS, Prompt, TrackRequest
from gazeseg.video.checkpoints import Start
from gazeseg.video.media import Video
from gazeseg.video.passes import Passes
from gazeseg.video.review import review_video
from gazeseg.video.tracker import Tracker
from gazeseg.video.views import FrameViews


@dataclass
class Tracking:
    """Objects' masks in every frame of a video. No two overlap: the smaller is in front."""

    video: Video
    tracked: TrackedScene = field(repr=False)
    model: str

    def __len__(self) -> int:
        return len(self.video)

    @property
    def times_ms(self) -> NDArray[np.float64]:
        """At which each frame begins."""
        return self.video.times_ms[:-1]

    @property
    def names(self) -> dict[int, str | None]:
        """By each object's number."""
        return {each.id: each.name for each in self.tracked.objects.values()}

    def masks(self, frame: int) -> dict[int, Mask]:
        """Of the objects that are in that frame, by their numbers."""
        self.video.check_frame(frame, "frame")
        return {each.id: each.mask for each in self.tracked.scene_at(frame).visible}

    def labels(self, frame: int) -> NDArray[Any]:
        """(height, width), with each object's number on its pixels."""
        return label_map(self.masks(frame), *self.video.size)

    def coco(self) -> dict[str, Any]:
        """The AOI file's content."""
        objects = list(self.tracked.objects.values())
        content = to_coco({self.video.name: (self.video.size, objects)}, f"AOIs followed by the model {self.model}")
        (image,) = content["images"]
        image |= {"tracker": self.model}
        add_tracks(content, image, self.tracked, self.times_ms)
        return content

    def write(
        self,
        folder: str | os.PathLike[str],
        overwrite: bool = False,
        review: bool = False,
        progress: Progress = unreported,
    ) -> Path | None:
        """Gives the new path of an earlier AOI file that differs."""
        sources = {self.video.name: self.video.source} if isinstance(self.video.source, Path) else {}
        check_tracking_folder(Path(folder), overwrite)
        files = with_record(self._files(review, progress), self.model, {})
        return replace_results(Path(folder), files, sources, list(sources.values()), overwrite)

    def _files(self, review: bool, progress: Progress) -> Iterator[tuple[str, bytes]]:
        yield AOIS, json.dumps(self.coco()).encode()
        yield from label_frames(self.tracked, "labels", progress)
        if review:
            yield "review.mp4", review_video(self.video, self.tracked, progress)


def track(
    video: Video,
    request: TrackRequest,
    engine: Engine,
    catalogue: Catalogue,
    progress: Progress,
    checkpoint_folder: Path | None = None,
) -> Tracking:
    numbers = _numbers(request.objects)
    scale = visual_scale(video.size, Viewing(), Frame())
    views = FrameViews(engine, catalogue.find(request.model), scale, request.detail)
    for prompt in request.objects:
        _check(prompt, video)
    shapes: dict[tuple[int, int], Mask] = {}
    for number, prompt in zip(numbers, request.objects, strict=True):
        shape = _shape_of(prompt, video, views)
        shapes[number, prompt.frame] = shapes.get((number, prompt.frame), shape) | shape
    passes = Passes(video, Tracker(engine, catalogue.tracker), progress, checkpoint_folder)
    tracks = passes.from_starts([Start(number, frame, shape) for (number, frame), shape in shapes.items()])
    names = {number: prompt.name for number, prompt in zip(numbers, request.objects, strict=True) if prompt.name}
    tracked = TrackedScene(video.size, len(video))
    for number in sorted(tracks):
        tracked.put(SceneObject(number, Mask(*video.size), name=names.get(number)), tracks[number])
    settled = tracked.settled()
    for number in tracked.objects.keys() - settled.objects.keys():
        raise InvalidRequest(f"objects: number {number} is the same as others. To make them one, give them one name")
    return Tracking(video, settled, catalogue.tracker.title)


def _numbers(prompts: Sequence[Prompt]) -> list[int]:
    by_name = {prompt.name: prompt.id for prompt in prompts if prompt.name and prompt.id}
    if any(prompt.name and prompt.id and by_name[prompt.name] != prompt.id for prompt in prompts):
        raise InvalidRequest("objects: one name has two ids")
    taken = {prompt.id for prompt in prompts}
    free, numbers = (number for number in count(1) if number not in taken), []
    for prompt in prompts:
        numbers.append(prompt.id or by_name.get(prompt.name or "") or next(free))
        if prompt.name:
            by_name[prompt.name] = numbers[-1]
    if len(set(numbers)) > MOST_OBJECTS:
        raise TooLarge(f"objects: {len(set(numbers))} is over the limit of {MOST_OBJECTS}")
    return numbers


def _check(prompt: Prompt, video: Video) -> None:
    (width, height), kind = video.size, "mask" if prompt.mask else "click"
    video.check_frame(prompt.frame, kind)
    if not lie_on(to_pixels(prompt.clicks, Frame(), video.size), video.size).all():
        raise InvalidRequest(f"click: one in frame {prompt.frame} is off the {width}×{height} video")
    if prompt.mask and prompt.mask.size != (height, width):
        raise InvalidRequest(
            f"mask: the one for frame {prompt.frame} is {prompt.mask.size[1]}×{prompt.mask.size[0]}, "
            f"but the video is {width}×{height}"
        )


def _shape_of(prompt: Prompt, video: Video, views: FrameViews) -> Mask:
    if prompt.mask:
        try:
            shape = decode_rle(prompt.mask.size, prompt.mask.counts)
        except ValueError as error:
            raise InvalidRequest(f"mask: {error}") from None
        if not shape.area:
            raise InvalidRequest(f"mask: the one for frame {prompt.frame} is empty")
        return shape
    check_clicks(views.bundle, [click.positive for click in prompt.clicks])
    with views.of(video.frame(prompt.frame)) as view:
        found = view.object_from([Click(click.x or 0, click.y or 0, click.positive) for click in prompt.clicks])
    if found is None or not found.shape.area:
        raise InvalidRequest(f"click: the model finds no object there in frame {prompt.frame}")
    return found.shape
