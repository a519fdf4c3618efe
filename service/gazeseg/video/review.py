"""A copy of a video with its objects and any gaze drawn on it, for people to check."""

import io
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageDraw, ImageFont

from gazeseg.core.faces import Blur
from gazeseg.core.scene import Scene
from gazeseg.core.tracked import TrackedScene
from gazeseg.gaze.frames import Size
from gazeseg.overlay import colour_of, draw_objects
from gazeseg.progress import Progress
from gazeseg.video.media import Video

_LONGEST_SIDE = 960
_TICK = Fraction(1, 1000)
_DOT_RADIUS = 5
# For a frame's number: each look's x, its y, and its object or 0.
GazeAt = Callable[[int], Iterable[tuple[float, float, int]]]


def review_video(
    video: Video, tracked: TrackedScene, progress: Progress, gaze_at: GazeAt = lambda _: (), blur: Blur | None = None
) -> bytes:
    """An MP4 whose frames have their numbers on them, and the times that they have in the video."""
    frames, moments = video.frames(range(len(video))), set(video.moments)
    with ReviewVideo(video.size, _LONGEST_SIDE) as review:
        for stretch in tracked.stretches():
            for number in range(stretch.first, stretch.end):
                frame = next(frames)
                if number == stretch.first or number in moments:
                    rgb = Image.fromarray(frame.rgb(review.size))
                    outlined = draw_scene(blur(rgb) if blur else rgb, video, stretch.scene)
                review.add(outlined.copy(), video.times_ms[number], f"frame {number}", gaze_at(number))
                progress("drawing", number + 1, len(video))
        return review.finish()


class ReviewVideo:
    """An MP4 in memory. Give it pictures of its `size`, which is the original's times its `scale`."""

    def __init__(self, original: Size, longest_side: int, is_rough: bool = False) -> None:
        """A rough one is quicker to make and smaller, for hours of video."""
        options = {"preset": "ultrafast", "crf": "31"} if is_rough else {"preset": "superfast", "crf": "24"}
        self.scale = min(longest_side / max(original), 1)
        width, height = (max(round(side * self.scale / 2), 1) * 2 for side in original)
        self.size, self._file, self._latest_ms = (width, height), io.BytesIO(), -1
        self._container = av.open(self._file, "w", "mp4")
        self._stream = self._container.add_stream("libx264", options=options, time_base=_TICK)
        self._stream.cctx.width, self._stream.cctx.height = self.size
        self._converter = VideoReformatter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def add(self, picture: Image.Image, t_ms: float, caption: str, gaze: Iterable[tuple[float, float, int]]) -> None:
        """It draws on the picture."""
        draw = ImageDraw.Draw(picture)
        for x, y, looked_at in gaze:
            fill = colour_of(looked_at) if looked_at else "white"
            draw.circle((x * self.scale, y * self.scale), _DOT_RADIUS, fill, "black", 2)
        write(picture, (6, 4), caption, "white")
        shown = self._converter.reformat(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24"), format="yuv420p")
        self._latest_ms = max(round(t_ms), self._latest_ms + 1)
        shown.pts, shown.time_base = self._latest_ms, _TICK
        self._container.mux(self._stream.encode(shown))

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode(None))
        self._container.close()
        return self._file.getvalue()


def write(picture: Image.Image, corner: tuple[int, int], text: str, colour: str) -> None:
    """On black, so that it can be read on any scene."""
    draw = ImageDraw.Draw(picture)
    draw.rectangle((corner[0] - 3, corner[1], corner[0] + _font().getlength(text) + 3, corner[1] + 19), "black")
    draw.text(corner, text, colour, _font())


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(16)


def draw_scene(rgb: Image.Image, video: Video, scene: Scene) -> Image.Image:
    named = [
        (each.id, f"{each.id} {each.name or each.category or ''}".strip(), each.mask)
        for each in scene.visible
        if not each.part_kind
    ]
    # Words would hide a face.
    faces = [(each.id, "", each.mask) for each in scene.visible if each.part_kind]
    return draw_objects(draw_objects(rgb, video.size, named, tint=50), video.size, faces, tint=0)
