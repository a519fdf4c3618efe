"""Made-up head-worn recordings: a moving camera in front of flat pictures, saved as Pupil Cloud exports a Neon's."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float64]
START_NS = 1_700_000_000_000_000_000
# About those of a real Neon.
_FOCAL, _DISTORTION = 888 / 1600, np.array([-0.13, 0.108, 0, 0, 0, 0.17, 0.052, 0.025])
_PICTURE_WIDTH = 1.9  # at a distance of 1, so that it about fills the view
_GRID = 8


class Fixation(NamedTuple):
    start_ms: float
    duration_ms: float
    x: float  # in the picture
    y: float


@dataclass
class Head:
    """It turns, nods, rolls, leans and steps aside, each in two slow waves. With a `sway` of 1, by up to 12°."""

    seed: int
    size: tuple[int, int] = (1600, 1200)
    sway: float = 1
    turn_deg: Callable[[float], float] = lambda t_ms: 0

    @cached_property
    def matrix(self) -> Floats:
        width, height = self.size
        return np.array([[_FOCAL * width, 0, width / 2], [0, _FOCAL * width, height / 2], [0, 0, 1]])

    def to_rays(self, t_ms: float, picture: Pixels) -> Floats:
        """The homography from the picture's pixels."""
        random = np.random.default_rng(self.seed)
        hertz, phases = random.uniform(0.05, 0.4, (2, 6)), random.uniform(0, 7, (2, 6))
        waves = self.sway * np.sin(2 * np.pi * hertz * t_ms / 1000 + phases).mean(0)
        angles = waves[:3] * (8, 12, 8) + (0, self.turn_deg(t_ms), 0)
        rotation, _ = cv2.Rodrigues(np.radians(angles))
        height, width = picture.shape[:2]
        x, y, distance = waves[3:] * (0.25, 0.12, 0.2) + (0, 0, 1)
        unit = _PICTURE_WIDTH / width
        return rotation @ [[unit, 0, x - unit * width / 2], [0, unit, y - unit * height / 2], [0, 0, distance]]

    def sees(self, t_ms: float, picture: Pixels, point: Sequence[float]) -> Floats:
        ray = self.to_rays(t_ms, picture) @ (*point, 1)
        return cv2.projectPoints(ray[None], np.zeros(3), np.zeros(3), self.matrix, _DISTORTION)[0].ravel()

    def frame(self, t_ms: float, picture: Pixels) -> Pixels:
        places = cv2.perspectiveTransform(self._rays, np.linalg.inv(self.to_rays(t_ms, picture))) - 0.5
        places = cv2.resize(places.astype(np.float32), self.size)
        return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderValue=(120, 120, 120))

    @cached_property
    def _rays(self) -> Floats:
        grid = np.stack(np.meshgrid(*((np.arange(side // _GRID) + 0.5) * _GRID for side in self.size)), -1)
        exactly = (cv2.TERM_CRITERIA_COUNT, 40, 0)
        rays = cv2.undistortPoints(grid.reshape(-1, 1, 2), self.matrix, _DISTORTION, criteria=exactly)
        return rays.reshape(grid.shape)


def write_video(path: Path, frames: Iterable[Pixels], times_ms: Sequence[float] | Floats, **options: str) -> None:
    with av.open(path, "w") as container:
        settings = {"preset": "veryfast", "bf": "0", "g": "30"} | options
        stream = container.add_stream("libx264", 30, options=settings)
        stream.cctx.time_base = tick = Fraction(1, 10_000)
        for number, (pixels, t_ms) in enumerate(zip(frames, times_ms, strict=True)):
            if not number:
                stream.cctx.height, stream.cctx.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = round(10 * t_ms), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def record(
    folder: Path,
    head: Head,
    picture_at: Callable[[float], Pixels],
    fixations: Sequence[Fixation],
    events: Sequence[tuple[float, str]] = (),
    lists_fixations: bool = True,
    fps: float = 30,
) -> Path:
    folder.mkdir(parents=True)
    end_ms = fixations[-1].start_ms + fixations[-1].duration_ms
    frames_ms, samples_ms = np.arange(0, end_ms + 1000 / fps, 1000 / fps), np.arange(0, end_ms + 1, 5.0)
    write_video(folder / "scene.mp4", (head.frame(t, picture_at(t)) for t in frames_ms), frames_ms)
    edges_ms = [t for each in fixations for t in (each.start_ms, each.start_ms + each.duration_ms)]
    xs, ys = (np.interp(samples_ms, edges_ms, np.repeat([each[axis] for each in fixations], 2)) for axis in (2, 3))
    gaze = np.array([head.sees(t, picture_at(t), (x, y)) for t, x, y in zip(samples_ms, xs, ys, strict=True)])
    gaze += np.random.default_rng(head.seed).normal(0, 0.05 * head.size[0] / 103, gaze.shape)

    def table(name: str, columns: dict[str, Any]) -> None:
        in_ns = {title: START_NS + np.int64(np.multiply(ms, 1e6)) for title, ms in columns.items() if "[ns]" in title}
        pl.DataFrame(columns | in_ns).write_csv(folder / name)

    table("world_timestamps.csv", {"recording id": folder.name, "timestamp [ns]": frames_ms})
    table("gaze.csv", {"timestamp [ns]": samples_ms, "gaze x [px]": gaze[:, 0], "gaze y [px]": gaze[:, 1]})
    if events:
        table("events.csv", {"timestamp [ns]": [t for t, _ in events], "name": [name for _, name in events]})
    if lists_fixations:
        starts, durations = np.array(fixations)[:, :2].T
        means = np.array(
            [gaze[(samples_ms >= each[0]) & (samples_ms <= each[0] + each[1])].mean(0) for each in fixations]
        )
        times = {"start timestamp [ns]": starts, "end timestamp [ns]": starts + durations, "duration [ms]": durations}
        table("fixations.csv", times | {"fixation x [px]": means[:, 0], "fixation y [px]": means[:, 1]})
    (folder / "info.json").write_text(json.dumps({"start_time": START_NS, "wearer_name": "W"}))
    camera = {"camera_matrix": head.matrix.tolist(), "distortion_coefficients": [_DISTORTION.tolist()]}
    (folder / "scene_camera.json").write_text(json.dumps(camera))
    return folder
