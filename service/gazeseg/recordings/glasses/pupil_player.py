"""Pupil Player's export, with its world video. Its `world_index` counts in the whole recording, and is not used."""

from pathlib import Path

import numpy as np

from gazeseg.recordings.glasses import pupil_capture
from gazeseg.recordings.glasses.pupil_capture import COORDINATES, lens_in, parts_in, zero_of
from gazeseg.recordings.glasses.recording import (
    Part,
    Recording,
    blaming,
    counted_from,
    events_in,
    fixations_beside,
    gaze_in,
    listed_in,
    video_called,
    videos_in,
)
from gazeseg.recordings.reading import Reading

TITLE = "Pupil Player"


def recognises(folder: Path) -> bool:
    return (folder / "gaze_positions.csv").is_file()


def read(reading: Reading) -> Recording:
    folder = reading.file.path
    above = folder.resolve().parent
    native = above.parent if above.name == "exports" else folder
    # The recording's own video has nothing drawn into it.
    has_original = native != folder and pupil_capture.recognises(native) and bool(videos_in(native))
    parts = parts_in(native) if has_original else [_exported(folder)]
    recording = Recording(
        parts,
        lens_in(native),
        gaze_in(folder / "gaze_positions.csv", reading),
        fixations_beside(folder / "fixations.csv", reading),
        COORDINATES,
        events_in(folder / "annotations.csv", "timestamp", "label", 1000),
        may_have_marker=not has_original,
    )
    return counted_from(zero_of(native, parts[0]), recording)


def _exported(folder: Path) -> Part:
    video = video_called(folder, "world")
    if (path := folder / "world_timestamps.npy").exists():
        with blaming(path):
            return Part(video, 1000 * np.load(path))
    return listed_in(folder / "world_timestamps.csv", "timestampsseconds", 1000, video)
