"""Made-up videos: a striped ball in front of a photograph, and where it really is."""

import io
import json
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from gazeseg import Mask
from gazeseg.progress import unreported
from gazeseg.video.media import read_video
from helpers import photo

SIZE = WIDTH, HEIGHT = 320, 240
RADIUS = 28
_YS, _XS = np.mgrid[:HEIGHT, :WIDTH]


def backdrop(number=0):
    """Each number is another scene."""
    turned = photo().rotate(90 * number).resize(SIZE).convert("L").convert("RGB")
    return np.array(turned) // 2 + 40


def disc(x, y, radius=RADIUS):
    return np.hypot(_XS - x, _YS - y) <= radius


def with_ball(picture, x, y=170):
    picture = picture.copy()
    stripes = ((_XS - x) // 7 % 2 == 0)[..., None]
    picture[disc(x, y)] = np.where(stripes, (255, 230, 20), (200, 20, 20))[disc(x, y)]
    return picture


def numbered(count, size=(96, 64)):
    """Frames whose grey says which they are, with a white corner at the top left."""
    frames = [np.full((size[1], size[0], 3), 10 + 3 * number, np.uint8) for number in range(count)]
    for frame in frames:
        frame[:16, :16] = 255
    return frames


def number_of(frame):
    return round((frame.rgb()[24:-4, 24:-4].mean() - 10) / 3)


def write(path, frames, times_ms=None, codec="libx264", prepare=None, container_options=None, **options):
    """At 25 frames a second, unless their times are given."""
    tick = Fraction(1, 25 if times_ms is None else 1000)
    with av.open(path, "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, 25, options={name: str(value) for name, value in options.items()})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.time_base = tick
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = number if times_ms is None else times_ms[number], tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read(path):
    return read_video(path, path.name, unreported)


def box(x, y, width, height):
    return Mask.from_array((x <= _XS) & (x + width > _XS) & (y <= _YS) & (y + height > _YS))


def aoi_file(path, video, frames, tracks, categories=None):
    """`tracks` has each name's spans: a first frame, an end and a mask."""
    categories = categories or {}
    annotations = [
        {"image_id": 1, "aoi": number, "name": name, "category_id": categories.get(name), "bbox": spans[0][2].bbox}
        | {"track": [[first, end, mask.counts] for first, end, mask in spans]}
        for number, (name, spans) in enumerate(tracks.items(), 1)
    ]
    image = {"id": 1, "file_name": video, "width": WIDTH, "height": HEIGHT, "frames": frames}
    listed = [{"id": name, "name": name} for name in set(categories.values())]
    path.write_text(json.dumps({"images": [image], "annotations": annotations, "categories": listed}))
    return path


def labels_in(data):
    return np.asarray(Image.open(io.BytesIO(data)))
