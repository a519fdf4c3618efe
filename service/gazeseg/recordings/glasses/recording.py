"""What a reader of head-worn recordings gives, and the steps that the readers share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.gaze.frames import Frame
from gazeseg.gaze.lens import Lens
from gazeseg.names import is_video, listed
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.read import read_recording
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Column, Rows, rows_of
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Message, Showing

# What the tables call the stimulus.
SCENE = "scene"


class Part(NamedTuple):
    """One file of a scene video."""

    path: Path
    times_ms: Column | None = None  # of each frame, where the tracker lists them
    offset_ms: float = 0  # otherwise, what is added to the file's own times
    numbered: Rows | None = None  # or else a table's `t_ms` and `frame` for each sample
    has_gaps: bool = False  # its list of times has rows with none, which may have been frames

    @property
    def first_ms(self) -> float:
        return float(self.times_ms[0]) if self.times_ms is not None and len(self.times_ms) else 0


@dataclass
class Recording:
    """Times are ms from the recording's own zero. Gaze is in the scene camera's picture."""

    parts: list[Part]
    lens: Lens
    samples: Rows | None
    fixations: Rows | None = None
    coordinates: Frame = field(default_factory=Frame)
    events: list[Message] = field(default_factory=list)
    wearer: str | None = None  # as the tracker has it
    participant: str | None = None  # as the user's own table has it
    showings: list[Showing] = field(default_factory=list)  # where that table has trials
    may_have_marker: bool = False  # of the gaze, drawn into its video

    @property
    def gaze(self) -> Rows | None:
        """Its samples, or its fixations if it has only those."""
        return self.fixations if self.samples is None else self.samples


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """For reading a file whose layout is a vendor's."""
    try:
        yield
    except FileNotFoundError:
        raise InvalidRecording(f"{path.name} is missing") from None
    except (ValueError, KeyError, TypeError, IndexError, EOFError, OSError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InvalidRecording(f"{path.name} is damaged, or not as its tracker wrote it ({problem})") from None


def json_in(path: Path) -> Any:
    return json.loads(path.read_bytes())


def videos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if is_video(path.name) and not path.name.startswith("."))


def video_called(folder: Path, stem: str) -> Path:
    """Of any kind, since people convert them."""
    for path in sorted(videos_in(folder), key=lambda path: path.suffix != ".mp4"):
        if path.stem == stem:
            return path
    raise InvalidRecording(f"its scene video, {stem}.mp4, is missing")


def only_video(folder: Path) -> Path:
    videos = videos_in(folder)
    if not videos:
        raise InvalidRecording("its scene video is missing: export the recording with it")
    if len(videos) > 1:
        raise InvalidRecording(f"it has {listed((path.name for path in videos), 5)}: keep only the scene video there")
    return videos[0]


def gaze_in(path: Path, reading: Reading) -> Rows:
    """The samples or fixations of a table that one of the usual readers knows."""
    options = ReadOptions(time_unit=reading.options.time_unit)
    with blaming(path):
        own = read_recording(Reading(File(path), options))
    if len(own.participants) > 1:
        raise InvalidRecording(f"{path.name} holds several recordings, and there is one scene video")
    parts = [trial.gaze for trial in own.trials if trial.gaze is not None]
    if not parts:
        raise InvalidRecording(f"{path.name} holds no gaze")
    return np.concatenate(parts)


def fixations_beside(path: Path, reading: Reading) -> Rows | None:
    """Software that looked for no fixations still writes their file, with only its header."""
    if not path.is_file() or sum(bool(line.strip()) for line in File(path).head) < 2:
        return None
    return gaze_in(path, reading)


def table_in(path: Path, *columns: str) -> Table:
    """`columns` are patterns for the plain names that it must have."""
    with blaming(path):
        for table in Table.candidates(Reading(File(path), ReadOptions())):
            if table.has(*columns):
                return table
    raise InvalidRecording(f"{path.name} does not have the columns that its tracker writes")


def listed_in(path: Path, column: str, ms_per_unit: float, video: Path) -> Part:
    """The video, with its frames' times from a table."""
    table = table_in(path, column)
    rows = table.read({"t": table.find(column)}, {}).drop_nulls().drop_nans()
    has_gaps = len(rows) > 0 and rows["line"][-1] - table.skipped > len(rows)
    return Part(video, rows["t"].to_numpy() * ms_per_unit, has_gaps=has_gaps)


def events_in(path: Path, time: str, name: str, ms_per_unit: float) -> list[Message]:
    if not path.is_file() or not (table := table_in(path, time, name)).first_rows:
        return []
    rows = table.read({"t": table.find(time)}, {"name": table.find(name)}, as_typed=True).drop_nulls()
    return [Message(t * ms_per_unit, " ".join(text.split())) for t, text in rows.select("t", "name").rows()]


def counted_from(zero_ms: float, recording: Recording) -> Recording:
    """For one whose times are still on the tracker's clock."""
    samples, fixations = recording.samples, recording.fixations
    if samples is not None:
        samples = rows_of(t_ms=samples["t_ms"] - zero_ms, x=samples["x"], y=samples["y"])
    if fixations is not None:
        kept = {name: fixations[name] for name in ("duration_ms", "x", "y")}
        fixations = rows_of(start_ms=fixations["start_ms"] - zero_ms, **kept)
    parts = [
        part._replace(offset_ms=part.offset_ms - zero_ms)
        if part.times_ms is None
        else part._replace(times_ms=part.times_ms - zero_ms)
        for part in recording.parts
    ]
    events = [event._replace(t_ms=event.t_ms - zero_ms) for event in recording.events]
    return replace(recording, parts=parts, samples=samples, fixations=fixations, events=events)
