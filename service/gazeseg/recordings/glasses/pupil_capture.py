"""Pupil Core's native recordings."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.gaze import lens
from gazeseg.gaze.frames import Frame
from gazeseg.recordings.formats.pupil_core import LEAST_CONFIDENCE
from gazeseg.recordings.glasses.recording import (
    Part,
    Recording,
    blaming,
    counted_from,
    json_in,
    video_called,
)
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Rows, fixation_rows, sample_rows
from gazeseg.recordings.timeline import Message

TITLE = "Pupil Core, native"
COORDINATES = Frame(units="normalized", origin="bottom-left")


def recognises(folder: Path) -> bool:
    return (folder / "world_timestamps.npy").is_file() and not (folder / "gaze_positions.csv").exists()


def read(reading: Reading) -> Recording:
    folder = reading.file.path
    parts = parts_in(folder)
    with blaming(path := folder / "annotation.pldata"):
        events = [Message(1000 * each["timestamp"], str(each["label"])) for each in _data_in(path)]
    recording = Recording(parts, lens_in(folder), _samples(reading), _fixations(folder), COORDINATES, events)
    return counted_from(zero_of(folder, parts[0]), recording)


def parts_in(folder: Path) -> list[Part]:
    parts = []
    for path in [folder / "world_timestamps.npy", *sorted(folder.glob("world_[0-9]*_timestamps.npy"))]:
        with blaming(path):
            times_ms = 1000 * np.load(path)
        if len(times_ms):
            parts.append(Part(video_called(folder, path.stem.removesuffix("_timestamps")), times_ms))
    if not parts:
        raise InvalidRecording("its scene video has no frames")
    return parts


def zero_of(folder: Path, first: Part) -> float:
    """The clock's own is arbitrary."""
    with blaming(path := folder / "info.player.json"):
        if path.exists():
            return 1000 * float(json_in(path)["start_time_synced_s"])
    return first.first_ms


def lens_in(folder: Path) -> lens.Lens:
    if not (path := folder / "world.intrinsics").exists():
        return lens.PUPIL_CORE
    with blaming(path):
        cameras = [each for each in msgpack.unpackb(path.read_bytes()).values() if isinstance(each, dict)]
        # With one for each of several resolutions, it does not say which was used.
        if len(cameras) != 1 or cameras[0]["cam_type"] == "dummy":
            return lens.PUPIL_CORE
        (camera,) = cameras
        distortion, is_fisheye = np.ravel(camera["dist_coefs"]).tolist(), camera["cam_type"] == "fisheye"
        calibration = lens.Calibration.of(camera["camera_matrix"], distortion, is_fisheye)
        return lens.PUPIL_CORE._replace(calibration=calibration, size=tuple(camera["resolution"]))


def _samples(reading: Reading) -> Rows:
    """Whoever calibrated again in Pupil Player wants that gaze."""
    folder = reading.file.path
    mappings = map(_gaze_in, sorted(folder.glob("offline_data/gaze-mappings/*.pldata")))
    later = sorted((each for each in mappings if len(each)), key=lambda each: each["t_ms"][0])
    if not later:
        return _gaze_in(folder / "gaze.pldata")
    if any(one["t_ms"][-1] > other["t_ms"][0] + 1000 for one, other in pairwise(later)):
        raise InvalidRecording("it has several gaze mappings of the same time: export the right one from Pupil Player")
    reading.note("its gaze is that which was mapped afterwards, in Pupil Player")
    return np.concatenate(later)


def _gaze_in(path: Path) -> Rows:
    with blaming(path):
        rows = [
            (1000 * each["timestamp"], *(each["norm_pos"] if _is_good(each) else (math.nan, math.nan)))
            for each in _data_in(path)
        ]
        return np.sort(sample_rows(rows), order="t_ms")


def _is_good(gaze: dict[str, Any]) -> bool:
    return gaze["confidence"] >= LEAST_CONFIDENCE


def _fixations(folder: Path) -> Rows | None:
    """Pupil Player's. Those that Capture finds are the same few samples again and again."""
    with blaming(path := folder / "offline_data/fixations.pldata"):
        rows = [(1000 * each["timestamp"], each["duration"], *each["norm_pos"]) for each in _data_in(path)]
        return fixation_rows(rows) if rows else None


def _data_in(path: Path) -> Iterator[dict[str, Any]]:
    if path.exists():
        with path.open("rb") as file:
            for _topic, packed in msgpack.Unpacker(file):
                yield msgpack.unpackb(packed, strict_map_key=False)
