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
from gazeseg.recordings.glasses.recording import Part, Recording, videos_in
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import rows_of
from gazeseg.recordings.table import Table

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
    table = _table_of(path if path.is_file() else _gaze_file(path, video), reading)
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
        frame = frame.with_columns(lost_where(pl.col("confidence") < LEAST_CONFIDENCE))
    reading.roles, reading.columns, reading.units = table.reading.roles, table.reading.columns, table.reading.units
    reading.notes |= table.reading.notes

    part = Part(video)
    if others["frame"] is not None:
        # The table's clock may have any zero, so its first row is taken for that.
        frame = frame.with_columns(pl.col("t") - pl.col("t").min())
        numbered = frame.filter(pl.col("frame") >= 0)
        part = Part(video, numbered=rows_of(t_ms=numbered["t"].to_numpy(), frame=numbered["frame"].to_numpy()))
    if "duration" in frame:
        return Recording([part], Lens(), None, fixations_in(frame), _coordinates(table, frame))
    return Recording([part], Lens(), samples_in(frame), None, _coordinates(table, frame))


def _tables_in(folder: Path) -> list[Path]:
    files = (File(path, is_from_folder=True) for path in sorted(folder.iterdir()) if _TABLE.fullmatch(path.name))
    others = (folders.is_never_gaze, folders.holds_other_points, folders.is_companion)
    return [file.path for file in files if not any(is_other(file) for is_other in others)]


def _video_of(table: Path) -> Path | None:
    name = table.name.casefold()
    return next((video for video in videos_in(table.parent) if name.startswith(f"{video.stem.casefold()}.")), None)


def _gaze_file(folder: Path, video: Path) -> Path:
    tables = _tables_in(folder)
    for likely in (tables, list(filter(_video_of, tables)), [each for each in tables if "gaze" in each.name.lower()]):
        if len(likely) == 1:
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
