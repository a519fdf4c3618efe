"""Tobii Pro Glasses 2, as on its card. Each segment has a video, and lines that tie that to the gaze's clock."""

import math
import statistics
from pathlib import Path

from gazeseg.errors import InvalidRecording
from gazeseg.gaze import lens
from gazeseg.gaze.frames import Frame
from gazeseg.recordings.glasses.recording import (
    Part,
    Recording,
    blaming,
    counted_from,
    json_in,
    video_called,
)
from gazeseg.recordings.glasses.tobii_lines import lines_in
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import sample_rows
from gazeseg.recordings.timeline import Message

TITLE = "Tobii Glasses 2"
_DATA = "livedata.json.gz"


def recognises(folder: Path) -> bool:
    return bool(_segments(folder))


def read(reading: Reading) -> Recording:
    folder = reading.file.path
    parts, rows, events = [], [], []
    for segment in _segments(folder):
        offsets_ms = []
        with blaming(path := segment / _DATA):
            for line in lines_in(path, b'"gp"', b'"vts"', b'"sig"', b'"tag"'):
                t_ms, is_valid = line["ts"] / 1000, line["s"] == 0
                if "gp" in line:
                    rows.append((t_ms, *(line["gp"] if is_valid else (math.nan, math.nan))))
                elif "vts" in line and is_valid:
                    offsets_ms.append(t_ms - line["vts"] / 1000)
                elif "sig" in line:
                    events.append(Message(t_ms, f"sync {line['dir']} {line['sig']}"))
                elif "tag" in line:
                    events.append(Message(t_ms, f"{line.get('type', '')} {line['tag']}".strip()))
        if not offsets_ms:
            raise InvalidRecording(f"segment {segment.name} has no line that ties its gaze to its video")
        parts.append(Part(video_called(segment, "fullstream"), offset_ms=statistics.median(offsets_ms)))
    recording = Recording(parts, lens.TOBII_GLASSES_2, sample_rows(rows), None, Frame(units="normalized"), events)
    with blaming(path := folder / "participant.json"):
        recording.wearer = json_in(path)["pa_info"].get("Name") if path.exists() else None
    return counted_from(parts[0].offset_ms, recording)


def _segments(folder: Path) -> list[Path]:
    segments = [path.parent for path in folder.glob(f"segments/*/{_DATA}")]
    return sorted(segments, key=lambda path: (len(path.name), path.name))
