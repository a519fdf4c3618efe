"""A recording's scene video and its gaze, on one clock and in the same pixels."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRecording
from gazeseg.gaze.frames import Frame as Coordinates
from gazeseg.gaze.frames import Points, Size
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.markers import Cleaned, Marker, marker_in
from gazeseg.progress import Progress
from gazeseg.recordings.glasses.recording import Part, Recording
from gazeseg.recordings.rows import Column, Rows, points_of, span_of, starts_of, with_columns
from gazeseg.video.decoding import Frame
from gazeseg.video.media import Video, index_video

# A tracker that stops may write a few frames more than times, or fewer.
_SPARE_FRAMES = 3
_FARTHEST_SAMPLE_MS = 60
_FRAMES_ASKED = 12


@dataclass
class Footage:
    """Frames are numbered from 0, through all of the video's parts."""

    name: str
    key: str  # stands for the recording, whatever its folder is called
    videos: list[Video]
    first_frames: NDArray[np.int64]  # of each of those
    times_ms: Column
    camera: Camera
    coordinates: Coordinates  # of the tracker's gaze
    samples: Rows | None = None
    marker: Marker | None = None  # of the gaze, which its frames are then given without

    @classmethod
    def of(cls, recording: Recording, name: str, pixels_per_degree: float | None, progress: Progress) -> Footage:
        videos = [index_video(part.path, part.path.name, progress) for part in recording.parts]
        if len({video.size for video in videos}) > 1:
            raise InvalidRecording("the parts of its scene video differ in size")
        size, times = videos[0].size, list(map(_times_of, recording.parts, videos, strict=True))
        # The first frame of a recording is sometimes stamped later than the next.
        times_ms = np.minimum.accumulate(np.concatenate(times)[::-1])[::-1]
        coordinates = recording.coordinates
        if coordinates.units == "pixels":
            coordinates = coordinates.model_copy(update={"screen": recording.lens.own_size(size)})

        camera, first_frames = Camera.of(recording.lens, size, pixels_per_degree), np.cumsum([0, *map(len, times)])
        gaze = recording.gaze
        assert gaze is not None
        _check_clocks(gaze, times_ms)
        content = b"".join(each.round(1).tobytes() for each in (starts_of(gaze), np.nan_to_num(1000 * gaze["x"])))
        footage = cls(
            name, hashlib.sha256(content).hexdigest()[:16], videos, first_frames, times_ms, camera, coordinates
        )
        if recording.samples is not None:
            footage.samples = footage.in_pixels(recording.samples)
        if recording.may_have_marker:
            footage.marker = footage._find_marker()
        return footage

    def in_pixels(self, gaze: Rows) -> Rows:
        """For gaze as its tracker gave it."""
        points = self.coordinates.to_image(points_of(gaze), self.size)
        points[np.isnan(points).any(1)] = np.nan
        return with_columns(gaze, x=points[:, 0], y=points[:, 1])

    @property
    def size(self) -> Size:
        return self.camera.size

    @cached_property
    def frame_ms(self) -> float:
        """The usual time from one frame to the next."""
        return float(np.median(np.diff(self.times_ms))) if len(self.times_ms) > 1 else 40

    def frames(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """`numbers` rise. A damaged frame is left out."""
        for part, own in groupby(numbers, lambda number: int(np.searchsorted(self.first_frames, number, "right")) - 1):
            first = int(self.first_frames[part])
            for frame in self.videos[part].frames([number - first for number in own]):
                yield self._cleaned(replace(frame, number=first + frame.number))

    def frames_within(self, start_ms: float, end_ms: float) -> range:
        """Those of that time, or else the nearest. In a gap there is none."""
        first, end = np.searchsorted(self.times_ms, [start_ms, end_ms]).tolist()
        if first < end:
            return range(first, end)
        near = [number for number in (first - 1, first) if 0 <= number < len(self.times_ms)]
        nearest = min(near, key=lambda number: abs(self.times_ms[number] - (start_ms + end_ms) / 2))
        is_near = start_ms - self.frame_ms <= self.times_ms[nearest] <= end_ms + self.frame_ms
        return range(nearest, nearest + is_near)

    def gaze_at(self, t_ms: float, start_ms: float = -np.inf, end_ms: float = np.inf) -> Points | None:
        """Where it was then, from the samples around that time that lie between the other two."""
        times_ms, points = self._valid_samples
        for reach_ms in (0.6 * self.frame_ms, _FARTHEST_SAMPLE_MS):
            first = np.searchsorted(times_ms, max(t_ms - reach_ms, start_ms))
            end = np.searchsorted(times_ms, min(t_ms + reach_ms, end_ms), "right")
            if first < end:
                # While the head turns, gaze sweeps through the picture, and a mean would lag or lead.
                own_ms, own = times_ms[first:end] - t_ms, points[first:end]
                slope = (own[-1] - own[0]) / max(own_ms[-1] - own_ms[0], 1e-6)
                return np.median(own - (own_ms - np.clip(0, own_ms[0], own_ms[-1]))[:, None] * slope, 0)
        return None

    def _find_marker(self) -> Marker | None:
        numbers = np.unique(np.linspace(0, len(self.times_ms) - 1, _FRAMES_ASKED).astype(int)).tolist()
        frames = ((frame, self.gaze_at(self.times_ms[frame.number])) for frame in self.frames(numbers))
        answers = [marker_in(frame, gaze) for frame, gaze in frames if gaze is not None]
        marker = Marker(*(np.mean(answers or [Marker()], 0) > 0.5).tolist())
        return marker if any(marker) else None

    def _cleaned(self, frame: Frame) -> Frame:
        """A marker was drawn for each sample that is nearer to this frame than to another."""
        if self.marker is None:
            return frame
        (times_ms, points), t_ms = self._valid_samples, self.times_ms[frame.number]
        beside_ms = self.times_ms[np.clip([frame.number - 1, frame.number + 1], 0, len(self.times_ms) - 1)]
        drawn = points[slice(*np.searchsorted(times_ms, (t_ms + beside_ms) / 2))]
        return Cleaned(frame.number, frame.decoded, frame.converter, self.marker, drawn) if len(drawn) else frame

    @cached_property
    def _valid_samples(self) -> tuple[Column, Points]:
        if self.samples is None:
            return np.zeros(0), np.zeros((0, 2))
        valid = self.samples[np.isfinite(self.samples["x"])]
        return np.ascontiguousarray(valid["t_ms"]), points_of(valid)


def _check_clocks(gaze: Rows, frames_ms: Column) -> None:
    (first_ms, last_ms), (start_ms, end_ms) = span_of(gaze), frames_ms[[0, -1]]
    if min(last_ms, end_ms) - max(first_ms, start_ms) < min(last_ms - first_ms, end_ms - start_ms) / 4:
        raise InvalidRecording(
            f"its gaze runs from {first_ms / 1000:,.1f} to {last_ms / 1000:,.1f} s, and its video from "
            f"{start_ms / 1000:,.1f} to {end_ms / 1000:,.1f} s. A table must count time as its video does, or give "
            "each sample's frame: see `columns.frame`"
        )


def _times_of(part: Part, video: Video) -> Column:
    own_ms = video.times_ms[:-1]
    if part.numbered is not None:
        return _times_by_table(part.numbered, video)
    if part.times_ms is None:
        return own_ms + part.offset_ms
    if abs(len(part.times_ms) - len(video)) > (0 if part.has_gaps else _SPARE_FRAMES):
        raise InvalidRecording(
            f"it lists {len(part.times_ms):,} frames, but {video.name} has {len(video):,}, so gaze would meet the "
            "wrong ones. Use the video as the tracker saved it"
        )
    if len(video) > 1 and not np.median(np.diff(part.times_ms)) > 0:
        raise InvalidRecording(f"the frames of {video.name} all have one time. A spreadsheet may have rounded them")
    return part.times_ms[: len(video)]


def _times_by_table(numbered: Rows, video: Video) -> Column:
    """A frame's time is that of its samples. Between those that have any, it follows the video's own clock."""
    frames, own_ms = numbered["frame"].astype(np.int64), video.times_ms[:-1]
    if not len(frames) or (frames != numbered["frame"]).any():
        raise InvalidRecording("its frames are not whole numbers: name their column with `columns.frame`, or none")
    if frames.min() == 1 and frames.max() == len(video):
        frames -= 1
    if frames.max() >= len(video) + _SPARE_FRAMES:
        raise InvalidRecording(f"its table goes on to frame {frames.max():,}, but {video.name} has {len(video):,}")
    listed, which = np.unique(frames.clip(max=len(video) - 1), return_inverse=True)
    offsets_ms = np.bincount(which, numbered["t_ms"]) / np.bincount(which) - own_ms[listed]
    return own_ms + np.interp(np.arange(len(video)), listed, offsets_ms)
