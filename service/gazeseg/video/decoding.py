"""Frames out of a video file, through FFmpeg, as a player shows them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from gazeseg.errors import InvalidVideo
from gazeseg.gaze.frames import Size

Source = Path | bytes
Pixels = NDArray[np.uint8]
# FFmpeg also reads playlists, which name other files and addresses.
_CONTAINERS = "mov,matroska,avi,asf,mpeg,mpegvideo"
# Motion is measured on a grey copy of about this many pixels.
_SKETCH_PIXELS = 100_000
_LEAST_SKETCH_SIDE = 32


@dataclass(frozen=True)
class Geometry:
    """From a frame as it is stored to the picture that was shown."""

    size: Size
    quarter_turns: int  # anticlockwise
    is_mirrored: bool  # after turning

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> Geometry:
        if abs(pixel_aspect - 1) < 0.01:  # what is left over when a size is rounded to even numbers
            pixel_aspect = 1
        size, turns, is_mirrored = (round(frame.width * pixel_aspect), frame.height), 0, False
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            # Where the stored picture's x axis and y axis point on the screen.
            x_axis, y_axis = np.sign(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2])
            is_mirrored = bool(x_axis[0] * y_axis[1] < x_axis[1] * y_axis[0])
            across = -x_axis[0] if is_mirrored else x_axis[0]
            turns = round(np.arctan2(-x_axis[1], across) / (np.pi / 2)) % 4
        return cls(size[::-1] if turns % 2 else size, turns, is_mirrored)

    @cached_property
    def sketch_size(self) -> Size:
        scale = min((_SKETCH_PIXELS / (self.size[0] * self.size[1])) ** 0.5, 1)
        width, height = (max(round(side * scale / 8) * 8, _LEAST_SKETCH_SIDE) for side in self.size)
        return width, height


class Converter:
    """For one pass through a video. It keeps FFmpeg's scalers, which take longer to set up than to run."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self._scalers = {"gray": VideoReformatter(), "rgb24": VideoReformatter()}

    def convert(self, frame: av.VideoFrame, size: Size, kind: Literal["gray", "rgb24"]) -> Pixels:
        turns = self.geometry.quarter_turns
        width, height = size[::-1] if turns % 2 else size
        scaled = self._scalers[kind].reformat(frame, width, height, kind, interpolation="AREA")
        upright = np.rot90(scaled.to_ndarray(), turns)
        return np.ascontiguousarray(upright[:, ::-1] if self.geometry.is_mirrored else upright, np.uint8)


@dataclass
class Frame:
    """Its pixels are converted only when they are asked for."""

    number: int
    decoded: av.VideoFrame
    converter: Converter

    @property
    def size(self) -> Size:
        return self.converter.geometry.size

    def rgb(self, size: Size | None = None) -> Pixels:
        return self.converter.convert(self.decoded, size or self.size, "rgb24")

    @cached_property
    def sketch(self) -> Pixels:
        return self.converter.convert(self.decoded, self.converter.geometry.sketch_size, "gray")


@contextmanager
def opened(source: Source, name: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        try:
            container = av.open(file, "r", container_options={"format_whitelist": _CONTAINERS})
        except av.FFmpegError, OSError:
            raise InvalidVideo(f"{name}: {_why_unreadable(file)}") from None
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise InvalidVideo(f"{name}: it holds no video")
            if stream.cctx is None:
                raise InvalidVideo(f"{name}: its codec is not known: save it as H.264")
            stream.cctx.thread_type = "AUTO"
            yield container, stream


def _why_unreadable(file: io.BufferedIOBase) -> str:
    length = file.seek(0, io.SEEK_END)
    file.seek(0)
    if not length:
        return "the file is empty"
    if file.read(8)[4:] == b"ftyp":
        return (
            f"it ends after {length:,} bytes, without its index of frames: it was cut short, or is still being written"
        )
    return "not an MP4, MOV, MKV, WebM, AVI, WMV or MPEG file, or its header is damaged"
