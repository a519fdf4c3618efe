"""Pupil Cloud's "Timeseries data + scene video" of Neon and Invisible."""

from pathlib import Path

import numpy as np

from gazeseg.gaze import lens
from gazeseg.recordings.glasses.recording import (
    Recording,
    blaming,
    counted_from,
    events_in,
    fixations_beside,
    gaze_in,
    json_in,
    listed_in,
    only_video,
)
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.units import MS_PER_UNIT

TITLE = "Pupil Cloud"
_MS = MS_PER_UNIT["ns"]


def recognises(folder: Path) -> bool:
    return (folder / "gaze.csv").is_file() and (folder / "world_timestamps.csv").is_file()


def read(reading: Reading) -> Recording:
    folder = reading.file.path
    part = listed_in(folder / "world_timestamps.csv", "timestampns", _MS, only_video(folder))
    with blaming(path := folder / "info.json"):
        info = json_in(path) if path.exists() else {}
        zero_ms = int(info["start_time"]) * _MS if "start_time" in info else part.first_ms
    recording = Recording(
        [part],
        _lens(folder / "scene_camera.json", is_invisible="glasses_serial_number" in info),
        gaze_in(folder / "gaze.csv", reading),
        fixations_beside(folder / "fixations.csv", reading),
        events=events_in(folder / "events.csv", "timestampns", "name", _MS),
        wearer=info.get("wearer_name"),
    )
    return counted_from(zero_ms, recording)


def _lens(path: Path, is_invisible: bool) -> lens.Lens:
    model = lens.INVISIBLE if is_invisible else lens.NEON
    if not path.exists():
        return model
    with blaming(path):
        camera = json_in(path)
        distortion = np.ravel(camera.get("dist_coefs", camera.get("distortion_coefficients", []))).tolist()
        return model._replace(calibration=lens.Calibration.of(camera["camera_matrix"], distortion))
