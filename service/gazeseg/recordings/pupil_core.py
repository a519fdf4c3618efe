"""Pupil Player's exports: gaze and fixations, in the scene camera or on a surface. They count from the bottom-left."""

import re
from collections.abc import Iterator

import polars as pl

from gazeseg.recordings.columns import first, fixations_in, lost_where, samples_in
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table
from gazeseg.recordings.trial import Trial

TITLE = "Pupil Core"
_LEAST_CONFIDENCE = 0.6


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("normposx|xnorm", "normposy|ynorm", "gazetimestamp|starttimestamp")


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    has_fixations = table.has("starttimestamp", "duration")
    numbers = {
        "t": table.find("starttimestamp", "gazetimestamp"),
        **{axis: table.find(f"normpos{axis}", f"{axis}norm") for axis in "xy"},
        **{name: table.find(name) for name in ("duration", "confidence")},
    }
    frame = table.read(numbers, {}).drop_nulls("t").with_columns(pl.col("t") * 1000).sort("t", maintain_order=True)
    on_surface = table.has("onsurf|xnorm|xscaled")
    surface = re.search(r"_on_surface_(.+)\.\w+$", table.file.path.name)
    trial = Trial(
        _participant(table.file),
        "1",
        surface[1] if surface else None,
        first(frame, "t") or 0,
        space="surface" if on_surface else "camera",
        frame={"units": "normalized", "origin": "bottom-left"},
        notes=["times count from the start of the export, which marks no onset"],
    )
    if has_fixations:
        # On a surface, a fixation has a row for each frame of the scene camera that it spans.
        fixations = frame.group_by("t", maintain_order=True).agg(pl.col("duration").first(), pl.col("x", "y").mean())
        trial.fixations = fixations_in(fixations)
    else:
        trial.samples = samples_in(frame.with_columns(lost_where(pl.col("confidence") < _LEAST_CONFIDENCE)))
    yield trial


def _participant(file: File) -> str:
    """Exports lie in <recording>/exports/000/, and recordings are often only numbered, within a named folder."""
    if file.data is not None or not re.match(r"(fixations|gaze_positions)(_on_surface_.+)?\.", file.path.name):
        return file.participant
    folders = list(file.path.resolve().parent.parts)
    if "exports" in folders[-3:-1]:
        folders = folders[: len(folders) - 1 - folders[::-1].index("exports")]
    return "/".join(folders[-2:]) if folders[-1].isdecimal() else folders[-1]
