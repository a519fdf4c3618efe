"""A copy of a video with its objects and any gaze drawn on it, for people to check."""

import io
from collections.abc import Callable, Iterable
from fractions import Fraction

import av
from PIL import Image, ImageDraw, ImageFont

from gazeseg.core.scene import Scene
from gazeseg.core.tracked import TrackedScene
from gazeseg.overlay import colour_of, draw_objects
from gazeseg.progress import Progress
from gazeseg.video.media import Video

_LONGEST_SIDE = 960
_TICK = Fraction(1, 1000)
_DOT_RADIUS = 5
# For a frame's number: each look's x, its y, and its object or 0.
GazeAt = Callable[[int], Iterable[tuple[float, float, int]]]


def review_video(video: Video, tracked: TrackedScene, progress: Progress, gaze_at: GazeAt = lambda _: ()) -> bytes:
    """An MP4 whose frames have their numbers on them, and the times that they have in the video."""
    scale = min(_LONGEST_SIDE / max(video.size), 1)
    width, height = (max(round(side * scale / 2), 1) * 2 for side in video.size)
    file, font, moments = io.BytesIO(), ImageFont.load_default(16), set(video.moments)
    frames, latest_ms = video.frames(range(len(video))), -1
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", options={"preset": "superfast", "crf": "24"}, time_base=_TICK)
        stream.cctx.width, stream.cctx.height = width, height
        for stretch in tracked.stretches():
            for number in range(stretch.first, stretch.end):
                frame = next(frames)
                if number == stretch.first or number in moments:
                    outlined = draw_scene(Image.fromarray(frame.rgb((width, height))), video, stretch.scene)
                picture = outlined.copy()
                draw = ImageDraw.Draw(picture)
                for x, y, looked_at in gaze_at(number):
                    fill = colour_of(looked_at) if looked_at else "white"
                    draw.circle((x * scale, y * scale), _DOT_RADIUS, fill, "black", 2)
                draw.text((6, 4), f"frame {number}", "white", font, stroke_width=2, stroke_fill="black")
                shown = av.VideoFrame.from_image(picture)
                latest_ms = max(round(video.times_ms[number]), latest_ms + 1)
                shown.pts, shown.time_base = latest_ms, _TICK
                container.mux(stream.encode(shown))
                progress("drawing", number + 1, len(video))
        container.mux(stream.encode(None))
    return file.getvalue()


def draw_scene(rgb: Image.Image, video: Video, scene: Scene) -> Image.Image:
    named = [
        (each.id, f"{each.id} {each.name or each.category or ''}".strip(), each.mask)
        for each in scene.visible
        if not each.part_kind
    ]
    # Words would hide a face.
    faces = [(each.id, "", each.mask) for each in scene.visible if each.part_kind]
    return draw_objects(draw_objects(rgb, video.size, named, tint=50), video.size, faces, tint=0)
