"""Tobii Pro Glasses 3, as on its card. Gaze and video share one clock."""

import math
from collections.abc import Iterator
from pathlib import Path

from gazeseg.gaze import lens
from gazeseg.gaze.frames import Frame
from gazeseg.recordings.glasses.recording import Part, Recording, blaming, json_in, video_called
from gazeseg.recordings.glasses.tobii_lines import lines_in
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import sample_rows
from gazeseg.recordings.timeline import Message

TITLE = "Tobii Glasses 3"


def recognises(folder: Path) -> bool:
    return (folder / "gazedata.gz").is_file()


def read(reading: Reading) -> Recording:
    folder = reading.file.path
    part = Part(video_called(folder, "scenevideo"))
    with blaming(path := folder / "gazedata.gz"):
        lost = math.nan, math.nan
        rows = [(1000 * each["timestamp"], *each["data"].get("gaze2d", lost)) for each in lines_in(path, b'"gaze"')]
        recording = Recording([part], _lens(folder), sample_rows(rows), coordinates=Frame(units="normalized"))
    with blaming(path := folder / "eventdata.gz"):
        recording.events = list(_events(path)) if path.exists() else []
    with blaming(path := folder / "meta/participant"):
        recording.wearer = json_in(path).get("name") if path.exists() else None
    return recording


def _events(path: Path) -> Iterator[Message]:
    for each in lines_in(path, b'"event"', b'"syncport"'):
        data = each["data"]
        text = f"sync {data['direction']} {data['value']}" if each["type"] == "syncport" else str(data["tag"])
        yield Message(1000 * each["timestamp"], text)


def _lens(folder: Path) -> lens.Lens:
    if not (path := folder / "recording.g3").exists():
        return lens.TOBII_GLASSES_3
    with blaming(path):
        camera = json_in(path)["scenecamera"]["camera-calibration"]
        (focal_x, focal_y), (centre_x, centre_y) = camera["focal-length"], camera["principal-point"]
        first, second, third = camera["radial-distortion"]
        calibration = lens.Calibration.of(
            [[focal_x, 0, centre_x], [0, focal_y, centre_y], [0, 0, 1]],
            [first, second, *camera["tangential-distortion"], third],
        )
        return lens.TOBII_GLASSES_3._replace(calibration=calibration, size=tuple(camera["resolution"]))
