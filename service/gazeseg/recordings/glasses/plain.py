"""Any video, with a table of the gaze in it. The table gives each sample's frame, or counts time as the video does."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.gaze.frames import Frame
from gazeseg.gaze.lens import Lens
from gazeseg.names import listed
from gazeseg.recordings import folders
from gazeseg.recordings.columns import LABELS, fixations_in, lost_where, samples_in
from gazeseg.recordings.files import File
from gazeseg.recordings.formats import plain_table
from gazeseg.recordings.formats.pupil_core import LEAST_CONFIDENCE
from gazeseg.recordings.glasses.recording import SCENE, Part, Recording, videos_in
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import rows_of
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Showing

TITLE = "video and table"
_TABLE = re.compile(r"[^.~].*\.(csv|tsv|txt|xlsx|dat)(\.gz)?", re.IGNORECASE)
_FRAME = "(video|scene|world)?frame(idx|index|id|nr|no|num|number)?"
_NORMALIZED = "(gaze)?(normpos{0}|norm{0}|{0}norm(ali[sz]ed)?)"
# The table of the program mobileGazeMapping, whose y runs down.
_FROM_THE_TOP = "gazedata_world"


def recognises(path: Path) -> bool:
    """A folder with one video, or a table beside a video of its name."""
    if path.is_dir():
        return len(videos_in(path)) == 1 and bool(_tables_in(path))
    return bool(_TABLE.fullmatch(path.name)) and _video_of(path) is not None


def read(reading: Reading) -> Recording:
    path = reading.file.path
    video = _video_of(path) if path.is_file() else videos_in(path)[0]
    assert video
    table = _table_of(path if path.is_file() else _gaze_file(path, video, reading), reading)
    frame = plain_table.read_rows(table)
    if any(frame[name].n_unique() > 1 for name in ("participant", "stimulus")):
        raise InvalidRecording("its table has several participants or stimuli, and there is one video")
    if frame["t"].is_null().all():
        raise InvalidRecording("its table has no times, so its gaze cannot be placed in the video")
    if (frame["t"].diff() < -1000).any() and any(frame[name].n_unique() > 1 for name in LABELS):
        raise InvalidRecording("its table's times start again in each trial, so its gaze cannot be placed in the video")
    others = {"frame": table.role("frame", _FRAME), "confidence": table.find("confidence")}
    if any(place is not None for place in others.values()):
        frame = frame.join(table.read(others, {}), "line", "left", maintain_order="left")
        full = pl.when(pl.col("confidence").max() > 10).then(100).otherwise(1)
        frame = frame.with_columns(lost_where(pl.col("confidence") < LEAST_CONFIDENCE * full))
    reading.roles, reading.columns, reading.units = table.reading.roles, table.reading.columns, table.reading.units
    reading.notes |= table.reading.notes

    part = Part(video)
    if others["frame"] is not None:
        frame = frame.with_columns(pl.col("t") - _start_of_video(frame.filter(pl.col("frame") >= 0)))
        numbered = frame.filter(pl.col("frame") >= 0)
        part = Part(video, numbered=rows_of(t_ms=numbered["t"].to_numpy(), frame=numbered["frame"].to_numpy()))
    recording = Recording([part], Lens(), None, None, _coordinates(table, frame), participant=frame["participant"][0])
    if "duration" in frame:
        recording.fixations = fixations_in(frame)
    else:
        recording.samples = samples_in(frame)
    if frame["trial"].is_not_null().any():
        end = pl.col("t") + (pl.col("duration") if "duration" in frame else 0)
        spans = frame.group_by("trial").agg(onset=pl.col("t").min(), end=end.max() + 1e-6).sort("onset")
        if (spans["onset"][1:] < spans["end"][:-1] - 1).any():
            raise InvalidRecording("its table's trials overlap in time: pass `columns.trial=` if those are no trials")
        recording.showings = [Showing(name, SCENE, onset_ms, end_ms) for name, onset_ms, end_ms in spans.rows()]
    return recording


def _start_of_video(numbered: pl.DataFrame) -> float:
    """On the table's clock, which may have any zero."""
    times_ms, frames = numbered["t"].to_numpy(), numbered["frame"].to_numpy()
    if not len(frames):
        return 0
    if frames.min() <= 1 or not np.ptp(frames):
        return float(times_ms.min())
    return float(np.polyfit(frames, times_ms, 1)[1])


def may_hold_gaze(path: Path) -> bool:
    others = (folders.is_never_gaze, folders.holds_other_points, folders.is_companion)
    return bool(_TABLE.fullmatch(path.name)) and not any(each(File(path, is_from_folder=True)) for each in others)


def _tables_in(folder: Path) -> list[Path]:
    return list(filter(may_hold_gaze, sorted(folder.iterdir())))


def _video_of(table: Path) -> Path | None:
    name = table.name.casefold()
    return next((video for video in videos_in(table.parent) if name.startswith(f"{video.stem.casefold()}.")), None)


def _gaze_file(folder: Path, video: Path, reading: Reading) -> Path:
    tables = _tables_in(folder)
    for likely in (tables, list(filter(_video_of, tables)), [each for each in tables if "gaze" in each.name.lower()]):
        if len(likely) == 1:
            if unread := [path.name for path in tables if path not in likely]:
                reading.note(f"its gaze is taken from {likely[0].name}, and {listed(unread, 5)} is not read")
            return likely[0]
    names = listed((path.name for path in tables), 5)
    raise InvalidRecording(f"it has {names}: call the one with the gaze {video.stem}, like the video")


def _table_of(path: Path, reading: Reading) -> Table:
    own = Reading(File(path), reading.options.model_copy(deep=True))
    for table in Table.candidates(own):
        places = {axis: table.find(_NORMALIZED.format(axis)) for axis in "xy"}
        if not plain_table.recognises(table) and places["x"] is not None and places["y"] is not None:
            own.options.columns |= {"x": table.header[places["x"]], "y": table.header[places["y"]]}
        if plain_table.recognises(table):
            table.list_columns()
            return table
    raise InvalidRecording(f"{path.name} has no gaze that is known: name its columns with `columns.x` and `columns.y`")


def _coordinates(table: Table, frame: pl.DataFrame) -> Frame:
    options, title = table.reading.options, table.reading.roles.get("y", "")
    if options.origin is None and "norm_pos" in title and not table.reading.file.path.stem.lower() == _FROM_THE_TOP:
        raise InvalidRecording(f"it does not say which way {title} runs: pass `origin`, top-left or bottom-left")
    sizes = np.abs(frame.select("x", "y").drop_nulls().drop_nans().to_numpy())
    is_normalized = len(sizes) > 0 and np.percentile(sizes, 90) <= 2
    return Frame(units="normalized" if is_normalized else "pixels", origin=options.origin or "top-left")
