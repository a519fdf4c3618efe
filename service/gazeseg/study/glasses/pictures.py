"""A recording's review video, and a thumbnail of each of its fixations. They share one pass through its frames."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from gazeseg.core.faces import Blur
from gazeseg.gaze.frames import Points
from gazeseg.glasses.footage import Footage
from gazeseg.overlay import colour_of
from gazeseg.progress import Progress
from gazeseg.study.glasses.coding import Look
from gazeseg.study.glasses.world import World
from gazeseg.video.decoding import Frame
from gazeseg.video.review import ReviewVideo, write
from gazeseg.video.views import picture_of

_LONGEST_SIDE = 640
_STEP_MS = 90
_THUMBNAIL_SIDE, _THUMBNAILS_FROM = 160, 1280
_LEAST_THUMBNAIL_DEG = 10


def thumbnail_path(look: Look) -> str:
    """Within the gallery."""
    return f"fixations/{look.id}.jpg"


def review_files(world: World, footage: Footage, blur: Blur | None, progress: Progress) -> Iterator[tuple[str, bytes]]:
    """The video has about ten frames a second of the trials, and each fixation's own."""
    trials = [each.coded for each in world.trials if each.footage is footage]
    looks = sorted((look for trial in trials for look in trial.fixations), key=lambda look: look.start_ms)
    starts_ms, by_frame = [look.start_ms for look in looks], defaultdict(list)
    for look in looks:
        if look.frame is not None:
            by_frame[look.frame].append(look)
    stride = max(round(_STEP_MS / footage.frame_ms), 1)
    regular = (number for trial in trials for number in footage.frames_within(trial.onset_ms, trial.end_ms)[::stride])
    with ReviewVideo(footage.size, _LONGEST_SIDE, is_rough=True) as review:
        for frame in footage.frames(sorted({*regular, *by_frame}) or [0]):
            picture, t_ms = Image.fromarray(frame.rgb(review.size)), footage.times_ms[frame.number]
            picture, gaze = blur(picture) if blur else picture, footage.gaze_at(t_ms)
            for look in by_frame.get(frame.number, []):
                yield f"gallery/{thumbnail_path(look)}", _thumbnail(frame, picture, look, footage, blur)
            latest = looks[max(bisect_right(starts_ms, t_ms) - 1, 0)] if looks else None
            caption, aoi = f"{t_ms / 1000:.2f} s", 0
            if latest and latest.start_ms <= t_ms <= latest.end_ms:
                caption, aoi = f"{caption}, fixation {latest.id}", latest.aoi
                if gaze is None and latest.x is not None:
                    gaze = np.array([latest.x, latest.y])
                if aoi and gaze is not None:
                    _draw_object(picture, latest, gaze, review.scale, world)
            review.add(picture, t_ms, caption, [] if gaze is None else [(gaze[0], gaze[1], aoi)])
            progress("drawing", frame.number + 1, len(footage.times_ms))
        yield world.review_paths[footage.name], review.finish()


def _draw_object(picture: Image.Image, look: Look, gaze: Points, scale: float, world: World) -> None:
    """Gaze stays on its object, and so shows where that has moved to."""
    if look.x is not None and look.y is not None:
        _draw_outline(picture, look, (look.x, look.y) - gaze, scale)
    aoi = world.coding.aois[look.aoi]
    write(picture, (6, 24), f"AOI {look.aoi} {(aoi.name or aoi.category or '')[:40]}".strip(), colour_of(look.aoi))


def _draw_outline(picture: Image.Image, look: Look, corner: Points, scale: float) -> None:
    for ring in look.outline if look.aoi else []:
        points = ((np.reshape(ring, (-1, 2)) - corner) * scale).ravel().tolist()
        ImageDraw.Draw(picture).line(points + points[:2], colour_of(look.aoi), 2)


def _thumbnail(frame: Frame, rgb: Image.Image, look: Look, footage: Footage, blur: Blur | None) -> bytes:
    """`rgb` is the frame as the review video has it, which will do for all but small things."""
    gaze = np.array([look.x, look.y], float)
    points = np.concatenate([[gaze], *(np.reshape(ring, (-1, 2)) for ring in look.outline)]).clip(0, frame.size)
    side = max(1.2 * np.ptp(points, axis=0).max(), _LEAST_THUMBNAIL_DEG * footage.camera.pixels_per_degree, 2)
    corner = (points.min(0) + points.max(0) - side) / 2
    if side * rgb.width / frame.size[0] < _THUMBNAIL_SIDE * 0.75:
        rgb = picture_of(frame, _THUMBNAILS_FROM).rgb
        rgb = blur(rgb) if blur else rgb  # before cutting, since a part of a face is not found
    shrink = rgb.width / frame.size[0]
    left, top, right, bottom = (np.r_[corner, corner + side] * shrink).round().tolist()
    picture = rgb.crop((left, top, right, bottom)).resize(
        (_THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR, reducing_gap=1.5
    )
    scale = _THUMBNAIL_SIDE / side
    _draw_outline(picture, look, corner, scale)
    ImageDraw.Draw(picture).circle(((gaze - corner) * scale).tolist(), 4, "white", "black", 2)
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()
