"""Pupil Player's exports: gaze and fixations, in the scene camera or on a surface. They count from the bottom-left."""

from collections.abc import Iterator

import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.columns import first, fixations_in, groups, lost_where, ms_per_unit, samples_in
from gazeseg.recordings.formats.pupil_folders import export_of, surface_of
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Showing, Timeline

TITLE = "Pupil Core"
LEAST_CONFIDENCE = 0.6


def recognises(table: Table) -> bool:
    return table.has("normposx|xnorm", "normposy|ynorm", "gazetimestamp|starttimestamp")


def read(table: Table) -> Iterator[Timeline]:
    file, has_fixations = table.reading.file, table.has("starttimestamp", "duration")
    numbers = {
        "t": table.role("start", "starttimestamp") if has_fixations else table.role("time", "gazetimestamp"),
        **{axis: table.role(axis, f"normpos{axis}", f"{axis}norm") for axis in ("x", "y")},
        "duration": table.role("duration", "duration"),
        "confidence": table.find("confidence"),
    }
    frame = table.read(numbers, {role: table.role(role) for role in ("participant", "trial", "stimulus")})
    frame = frame.drop_nulls("t").with_columns(pl.col("t") * ms_per_unit(table, numbers["t"], "s"))
    frame = frame.sort("t", maintain_order=True)
    known = {"units": "normalized", "origin": _origin(table)}
    table.reading.note("times count from the start of the export, which marks no onset")
    for (participant, trial, stimulus), rows in groups(frame, "participant", "trial", "stimulus"):
        showing = Showing(trial or "1", stimulus or surface_of(file), first(rows, "t"), frame=dict(known))
        timeline = Timeline(participant, [showing], export=export_of(file))
        timeline.space = "surface" if table.has("onsurf|xnorm|xscaled") else "camera"
        if has_fixations:
            # On a surface, a fixation has a row for each frame of the scene camera that it spans.
            looks = rows.group_by("t", maintain_order=True).agg(pl.col("duration").first(), pl.col("x", "y").mean())
            timeline.fixations = fixations_in(looks)
        else:
            timeline.samples = samples_in(rows.with_columns(lost_where(pl.col("confidence") < LEAST_CONFIDENCE)))
        yield timeline


def _origin(table: Table) -> str:
    """Neon Player wrote these columns too at first, and its documents differ on which way y runs."""
    if "neon_player" not in table.reading.file.path.absolute().parts:
        return "bottom-left"
    if table.reading.options.origin is None:
        raise InvalidRecording(
            "Neon Player's surfaces do not say which way y runs: pass `origin`, top-left or bottom-left"
        )
    return table.reading.options.origin
