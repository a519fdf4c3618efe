"""A video: its size, the time of each frame, and any of its frames. They are streamed, and never all in memory."""

import hashlib
import io
import math
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched, chain, islice, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest, InvalidVideo, TooLarge
from gazeseg.gaze.frames import Size
from gazeseg.progress import Progress
from gazeseg.video.decoding import Converter, Frame, Geometry, Source, opened
from gazeseg.video.motion import changes
from gazeseg.video.shots import Shots

MOST_PIXELS = 8192 * 4320
MOST_FRAMES = 1_000_000
_WORTH_SEEKING = 30  # frames
_HELD_BYTES = 250_000_000  # of frames that wait while a video is read backwards
# Containers round their stated length, and count their sound's padding in it.
_MISSING_S = 0.3
_USUAL_FRAME_MS = 40


@dataclass
class Video:
    source: Source = field(repr=False)
    name: str
    geometry: Geometry
    times_ms: NDArray[np.float64]  # at which each frame begins and the last one ends, on the file's own clock
    # The frames that differ from the one before. All others repeat it, as most of a screen recording does.
    moments: list[int] = field(repr=False)
    settings: NDArray[np.int32] = field(repr=False)  # each frame's, which changes at a cut
    entry_points: dict[int, int] = field(repr=False)  # frames from which decoding can start, with their timestamps
    # For one that was only indexed: each frame's number, by its timestamp. A damaged frame is then passed over.
    numbers: dict[int, int] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> Size:
        return self.geometry.size

    def __len__(self) -> int:
        return len(self.settings)

    @cached_property
    def digest(self) -> str:
        with self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def cuts(self) -> NDArray[np.int64]:
        """The first frame of each shot but the first."""
        return np.flatnonzero(np.diff(self.settings)) + 1

    def spans_from(self, firsts: Iterable[int]) -> dict[int, int]:
        """Each of those rising frames, with the next one or else the video's end."""
        return dict(pairwise([*firsts, len(self)]))

    def check_frame(self, number: int, field: str) -> None:
        if not 0 <= number < len(self):
            raise InvalidRequest(f"{field}: there is no frame {number}: {self.name} has frames 0 to {len(self) - 1}")

    def frame(self, number: int) -> Frame:
        with closing(self.frames([number])) as frames:
            return next(frames)

    def frames(self, numbers: Sequence[int]) -> Generator[Frame]:
        """`numbers` rise, or they fall."""
        if len(numbers) < 2 or numbers[0] < numbers[1]:
            yield from self._rising(numbers)
            return
        for some in batched(numbers, max(_HELD_BYTES // (2 * self.size[0] * self.size[1]), 1), strict=False):
            held = list(self._rising(some[::-1]))
            while held:
                yield held.pop()

    def _rising(self, numbers: Sequence[int]) -> Iterator[Frame]:
        converter, place = Converter(self.geometry), 0
        while place < len(numbers):
            with closing(self._decoded_from(numbers[place])) as decoded:
                for number, frame in decoded:
                    if number < numbers[place]:
                        continue
                    place = bisect_right(numbers, number, place)
                    if numbers[place - 1] == number:
                        yield Frame(number, frame, converter)
                    if place == len(numbers) or self._entry_before(numbers[place]) > number + _WORTH_SEEKING:
                        break
                else:
                    if self.numbers:
                        return
                    raise InvalidVideo(f"{self.name}: it has changed since it was first read")

    @cached_property
    def _entries(self) -> list[int]:
        return sorted({0, *self.entry_points})

    def _entry_before(self, number: int) -> int:
        return self._entries[bisect_right(self._entries, number) - 1]

    def _decoded_from(self, wanted: int) -> Generator[tuple[int, av.VideoFrame]]:
        """From that frame or an earlier one. Where a seek lands is known by the first entry point that comes."""
        entry = self._entry_before(wanted)
        numbers = {timestamp: number for number, timestamp in self.entry_points.items()}
        while entry:
            with opened(self.source, self.name) as (container, stream), suppress(av.FFmpegError):
                container.seek(self.entry_points[entry], stream=stream)
                frames = _decoded(container, stream)
                first = next((frame for frame in frames if frame.key_frame), None)
                if first and first.pts in numbers and numbers[first.pts] <= wanted:
                    yield from self._numbered(chain([first], frames), numbers[first.pts])
                    return
            entry = self._entry_before(entry - 1)
        with opened(self.source, self.name) as (container, stream):
            yield from self._numbered(_decoded(container, stream), 0)

    def _numbered(self, frames: Iterable[av.VideoFrame], first: int) -> Iterator[tuple[int, av.VideoFrame]]:
        if not self.numbers:
            return enumerate(frames, first)
        return ((self.numbers[each.pts], each) for each in frames if each.pts in self.numbers and not each.is_corrupt)


def _decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in container.demux(stream):
        with suppress(av.InvalidDataError):
            yield from stream.decode(packet)


def read_video(source: Source, name: str, progress: Progress, most_frames: int | None = None) -> Video:
    """Decodes all of it once, since only that shows which frames there are, and whether they are whole."""
    timestamps: list[int | None] = []
    moments, settings, entry_points = [], [], {}
    shots, latest, most_frames = Shots(), None, most_frames or MOST_FRAMES
    with opened(source, name) as (container, stream):
        _check_size(stream, name)
        expected = stream.frames or round((container.duration or 0) / av.time_base * (stream.average_rate or 0))
        for number, decoded in enumerate(_checked_frames(container, stream, name)):
            if number == 0:
                converter = Converter(_geometry_of(decoded, stream, name))
            if number >= most_frames:
                raise TooLarge(f"{name}: it has over {most_frames:,} frames")
            timestamps.append(decoded.pts)
            if decoded.key_frame and decoded.pts is not None:
                entry_points[number] = decoded.pts
            sketch = Frame(number, decoded, converter).sketch
            if latest is None or changes(sketch, latest).any():
                moments.append(number)
                latest, setting = sketch, shots.setting_of(sketch)
            settings.append(setting)
            progress("reading", number + 1, max(expected, number + 1))
        if not timestamps:
            raise InvalidVideo(f"{name}: it has no frames")
        times_ms = _times_ms(timestamps, decoded.duration, stream)
    if len(set(entry_points.values())) < len(entry_points):
        entry_points = {}
    return Video(source, name, converter.geometry, times_ms, moments, np.array(settings, np.int32), entry_points)


def index_video(path: Path, name: str, progress: Progress) -> Video:
    """Takes the frames from the container's list, with no search for cuts or repeats, and so at once."""
    with opened(path, name) as (container, stream):
        _check_size(stream, name)
        is_stamped = container.format.name.startswith(("mov", "matroska"))
        packets = (each for each in container.demux(stream) if each.size and not each.is_discard)
        try:
            is_entry = {each.pts: each.is_keyframe for each in islice(packets, MOST_FRAMES + 1)} if is_stamped else {}
            container.seek(0)
            first = next(_decoded(container, stream), None)
        except av.FFmpegError:
            first = None
        # Decoding all of it is the way to say what is wrong, or to count frames that have no times of their own.
        if first is None or None in is_entry or not 0.99 * stream.frames < len(is_entry) <= MOST_FRAMES:
            return read_video(path, name, progress)
        timestamps = sorted(each for each in is_entry if each is not None)
        numbers = {timestamp: number for number, timestamp in enumerate(timestamps)}
        entry_points = {number: timestamp for timestamp, number in numbers.items() if is_entry[timestamp]}
        geometry, times_ms = _geometry_of(first, stream, name), _times_ms(timestamps, 0, stream)
    count = len(timestamps)
    return Video(path, name, geometry, times_ms, list(range(count)), np.zeros(count, np.int32), entry_points, numbers)


def _check_size(stream: av.VideoStream, name: str) -> None:
    if stream.cctx.width * stream.cctx.height > MOST_PIXELS:
        raise TooLarge(f"{name}: {stream.cctx.width}×{stream.cctx.height} is over the limit of 8192×4320")


def _geometry_of(frame: av.VideoFrame, stream: av.VideoStream, name: str) -> Geometry:
    geometry = Geometry.of(frame, float(stream.sample_aspect_ratio or 1))
    if math.prod(geometry.size) > MOST_PIXELS or not min(geometry.size):
        raise InvalidVideo(f"{name}: its pixels are said to be {stream.sample_aspect_ratio} as wide as high")
    return geometry


def _checked_frames(container: InputContainer, stream: av.VideoStream, name: str) -> Iterator[av.VideoFrame]:
    count, seconds, end_s = 0, 0.0, 0.0

    def refusal(problem: str) -> InvalidVideo:
        return InvalidVideo(f"{name}: it is {problem} after frame {max(count - 1, 0):,}, at {seconds:.2f} s")

    try:
        for packet in container.demux():
            if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                end_s = max(end_s, float((timestamp + (packet.duration or 0)) * packet.time_base))
            for frame in stream.decode(packet) if packet.stream is stream else ():
                if frame.is_corrupt:
                    raise refusal("damaged or cut short")
                yield frame
                count, seconds = count + 1, frame.time or 0
    except av.FFmpegError:
        raise refusal("damaged or cut short") from None
    stated_s = (container.duration or 0) / av.time_base
    if container.format.name == "avi" and stream.time_base:  # whose length FFmpeg would guess from the file's size
        stated_s = float(stream.frames * stream.time_base)
    if end_s < stated_s - _MISSING_S:
        raise refusal(f"said to last {stated_s:.2f} s, but is cut short")


def _times_ms(timestamps: Sequence[int | None], last_duration: int, stream: av.VideoStream) -> NDArray[np.float64]:
    """An AVI may stamp its frames in the order in which they are stored, and an MPEG file only some of them."""
    tick_ms = 1000 * float(stream.time_base or 0)
    if None in timestamps or not tick_ms or stream.container.format.name.startswith("mpeg"):
        return np.arange(len(timestamps) + 1) * 1000 / float(stream.guessed_rate or 25)
    starts = np.sort(np.array(timestamps, np.float64)) * tick_ms
    if stream.container.format.name == "avi":  # whose first time is only the codec's delay
        starts -= starts[0]
    usual_ms = np.median(np.diff(starts)) if len(starts) > 1 else _USUAL_FRAME_MS
    # A last frame that is said to be shorter than usual has most often been given one tick.
    return np.append(starts, starts[-1] + max(last_duration * tick_ms, usual_ms))
