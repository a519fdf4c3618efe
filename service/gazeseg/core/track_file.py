"""A video's objects in an AOI file, and as label images."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.core.aoi_file import VIDEO_FORMAT, AoiFile, nested
from gazeseg.core.objects import SceneObject
from gazeseg.core.tracked import TrackedScene
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import Size
from gazeseg.images import to_png
from gazeseg.masks.mask import label_map
from gazeseg.masks.png import WHITE, labels_png
from gazeseg.masks.track import Span, Track
from gazeseg.progress import Progress


def add_tracks(
    content: dict[str, Any], image: dict[str, Any], tracked: TrackedScene, times_ms: NDArray[np.float64]
) -> None:
    """To what `to_coco` gave, which has each object as it is in one frame. `image` is the video's entry there."""
    content["gazeseg_format"], image["frames"] = VIDEO_FORMAT, tracked.frames
    image["times_ms"] = times_ms[: tracked.frames].round(3).tolist()
    for annotation in content["annotations"]:
        if annotation["image_id"] == image["id"]:
            annotation["frame"] = tracked.objects[annotation["aoi"]].frame
            annotation["track"] = [list(span) for span in tracked.tracks[annotation["aoi"]].spans]


def tracked_scene_of(file: AoiFile, stimulus: str | None, size: Size, frames: int) -> TrackedScene:
    """An AOI with no track stays where it is, in every frame."""
    image, tracked = file.image_for(stimulus, size), TrackedScene(size, frames)
    if image.frames not in (None, frames):
        raise InvalidRequest(f"aois: its {image.file_name} has {image.frames:,} frames, but the video has {frames:,}")
    objects = file.objects_of(stimulus, size)
    by_name = {each.name: each.id for each in objects if each.name}
    tracks: dict[int, Track] = {}
    for annotation in file.annotations:
        if str(annotation.image_id) == str(image.id) and annotation.track is not None:
            if not (number := by_name.get((annotation.name or "").strip()) or annotation.aoi):
                raise InvalidRequest("aois: an annotation with a track needs `aoi` or `name`")
            tracks.setdefault(number, Track(*size)).add(_checked(annotation.track, number, size, frames))
    # Shapes from different frames say nothing of what lies within what.
    nested(objects, moving=tracks)
    for each in objects:
        if each.id in tracks:
            tracked.put(each, tracks[each.id])
        else:
            tracked.put_still(each)
    return tracked


def label_image(objects: Iterable[SceneObject], size: Size) -> bytes:
    """A PNG with each whole object's number on its pixels."""
    masks = {each.id: each.mask for each in objects if each.parent is None}
    if max(masks, default=0) <= WHITE:
        return labels_png(masks, *size)
    return to_png(Image.fromarray(label_map(masks, *size)))


def label_frames(tracked: TrackedScene, folder: str, progress: Progress) -> Iterator[tuple[str, bytes]]:
    """Every frame's, with its file's path."""
    for stretch in tracked.stretches():
        data = label_image(stretch.scene.visible, tracked.size)
        for frame in range(stretch.first, stretch.end):
            yield f"{folder}/{frame:05}.png", data
        progress("writing", stretch.end, tracked.frames)


def _checked(spans: list[tuple[int, int, str]], number: int, size: Size, frames: int) -> Track:
    track, done = Track(*size), 0
    for span in map(Span._make, spans):
        if not done <= span.first < span.end <= frames:
            raise InvalidRequest(f"aois: AOI {number}'s track must run in order, within {frames:,} frames")
        try:
            track.mask_of(span)
        except ValueError:
            raise InvalidRequest(f"aois: AOI {number}'s mask in frame {span.first} does not fit the video") from None
        track.put_span(span)
        done = span.end
    return track
