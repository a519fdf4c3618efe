"""Neon's and Invisible's native recordings, as the phone writes them: arrays of numbers, each with its times."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRecording
from gazeseg.gaze import lens
from gazeseg.recordings.glasses.recording import Part, Recording, blaming, counted_from, json_in, video_called
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Column, Rows, rows_of
from gazeseg.recordings.timeline import Message
from gazeseg.recordings.units import MS_PER_UNIT

TITLE = "Neon or Invisible, native"
_MS = MS_PER_UNIT["ns"]
_FIXATION = 1  # among the types of event
_CALIBRATION = np.dtype([("version", "u1"), ("serial", "S6"), ("matrix", "<f8", (3, 3)), ("distortion", "<f8", 8)])


def recognises(folder: Path) -> bool:
    # Pupil Player converts an Invisible recording in place, and leaves these.
    return bool(_parts(folder, "gaze", "raw")) and not (folder / "info.player.json").exists()


def read(reading: Reading) -> Recording:
    folder = reading.file.path
    invisible = _parts(folder, "PI world v1", "time")
    clocks = {path: _times(path) for path in invisible or _parts(folder, "Neon Scene Camera v1", "time")}
    if not clocks:
        raise InvalidRecording("it has no scene video: was the scene camera connected?")
    recording = Recording(
        [Part(video_called(folder, path.stem), times) for path, times in clocks.items() if len(times)],
        lens.INVISIBLE if invisible else _neon(folder / "calibration.bin"),
        _samples(folder),
        _fixations(folder),
        events=_events(folder),
    )
    with blaming(path := folder / "wearer.json"):
        recording.wearer = json_in(path).get("name") if path.exists() else None
    with blaming(path := folder / "info.json"):
        return counted_from(int(json_in(path)["start_time"]) * _MS, recording)


def _parts(folder: Path, stream: str, extension: str) -> list[Path]:
    matches = (re.fullmatch(rf"{stream} ps(\d+)\.{extension}", path.name) for path in folder.iterdir())
    return [folder / match[0] for match in sorted(filter(None, matches), key=lambda match: int(match[1]))]


def _times(path: Path) -> Column:
    with blaming(path):
        return np.fromfile(path, "<i8") * _MS


def _samples(folder: Path) -> Rows:
    """Pupil Cloud works gaze out again at the full rate, and that replaces the phone's."""
    full_rate = folder / "gaze_200hz.raw"
    parts = []
    for path in [full_rate] if full_rate.exists() else _parts(folder, "gaze", "raw"):
        times_ms, values = _times(path.with_suffix(".time")), np.fromfile(path, "<f4")
        # A phone that was cut off may have written the end of one file and not of the other.
        count = min(len(times_ms), len(values) // 2)
        part = rows_of(t_ms=times_ms[:count], x=values[0 : 2 * count : 2], y=values[1 : 2 * count : 2])
        if (worn := path.with_name(path.name.replace("gaze", "worn"))).exists():
            part["x"][np.flatnonzero(np.fromfile(worn, "u1")[:count] == 0)] = np.nan
        parts.append(part)
    samples = np.sort(np.concatenate(parts), order="t_ms")
    times_ms = np.ascontiguousarray(samples["t_ms"])
    for blink in _records(folder, "blinks"):
        first, end = np.searchsorted(times_ms, [blink["start_timestamp_ns"] * _MS, blink["end_timestamp_ns"] * _MS])
        samples["x"][first:end] = np.nan
    return samples


def _fixations(folder: Path) -> Rows | None:
    events = _records(folder, "fixations")
    if not len(events) or not len(events := events[events["event_type"] == _FIXATION]):
        return None
    starts, ends = events["start_timestamp_ns"], events["end_timestamp_ns"]
    return rows_of(start_ms=starts * _MS, duration_ms=(ends - starts) * _MS, x=np.nan, y=np.nan)


def _records(folder: Path, stream: str) -> NDArray[Any]:
    if not (paths := _parts(folder, stream, "raw")):
        return np.zeros(0)
    with blaming(layout := folder / f"{stream}.dtype"):
        # It is Python source, and so is never run.
        fields = re.findall(r'"(\w+)",\s*"(u?int\d+|float\d+)"', layout.read_text("utf-8"))
        records = np.concatenate([np.fromfile(path, np.dtype(fields)) for path in paths])
        return records[["event_type", "start_timestamp_ns", "end_timestamp_ns"]]


def _events(folder: Path) -> list[Message]:
    if not (path := folder / "event.txt").exists():
        return []
    with blaming(path):
        times_ms, names = _times(path.with_suffix(".time")).tolist(), path.read_text("utf-8").splitlines()
        return list(map(Message, times_ms, names, strict=False))


def _neon(path: Path) -> lens.Lens:
    if not path.exists():
        return lens.NEON
    with blaming(path):
        (stored,) = np.fromfile(path, _CALIBRATION, count=1)
        calibration = lens.Calibration.of(stored["matrix"].tolist(), stored["distortion"].tolist())
        return lens.NEON._replace(calibration=calibration)
