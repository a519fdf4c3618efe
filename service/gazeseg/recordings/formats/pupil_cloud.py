"""Pupil Cloud's and Neon Player's exports: gaze or fixations, in the scene camera, on a surface or on an image."""

from collections.abc import Iterator

import polars as pl

from gazeseg.recordings.columns import fixations_in, groups, is_false, lost_where, ms_per_unit, samples_in
from gazeseg.recordings.formats.pupil_folders import export_of, surface_of
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Showing, Timeline

TITLE = "Pupil Cloud or Neon Player"
_MAPPED = "(gaze|fixation)(position(onsurface|inreferenceimage){0}(px|normalized)|{0}normalized)"
_IN_CAMERA = "(gaze|fixation){}px"
_CLOCK = "(start)?timestampns"


def recognises(table: Table) -> bool:
    has_clock = table.has(_CLOCK) or "timestamp [s]" in table.header
    return has_clock and all(table.find(_MAPPED.format(axis), _IN_CAMERA.format(axis)) is not None for axis in "xy")


def read(table: Table) -> Iterator[Timeline]:
    file, has_fixations = table.reading.file, table.has("starttimestampns")
    numbers = {
        "t": table.role("start" if has_fixations else "time", _CLOCK, "timestamps"),
        "end": table.role("end", "endtimestampns"),
        "duration": table.role("duration", "durationms"),
        **{axis: table.role(axis, _MAPPED.format(axis), _IN_CAMERA.format(axis)) for axis in ("x", "y")},
    }
    texts = {
        "participant": table.role("participant", "recordingid"),
        "trial": table.role("trial", "sectionid"),
        "stimulus": table.role("stimulus"),
        "mapped": table.find("(gaze|fixation)detected(onsurface|inreferenceimage)"),
        "blink": table.find("blinkid"),
        "worn": table.find("worn"),
    }
    frame = table.read(numbers, texts).drop_nulls("t")
    frame = frame.with_columns(
        *(pl.col(name) * ms_per_unit(table, numbers[name], "ns") for name in ("t", "end")),
        pl.col("duration") * ms_per_unit(table, numbers["duration"], "ms"),
    )
    frame = frame.with_columns(pl.col("duration").fill_null(pl.col("end") - pl.col("t")))
    x_name = table.names[numbers["x"] or 0]
    is_normalised = x_name.endswith("normalized")
    # A file of mapped gaze may have the camera's too; one of mapped fixations has only the mapped, under the same name.
    is_mapped = "reference" in x_name or (texts["mapped"] is not None and not table.has(_MAPPED.format("x")))
    # Blinks keep their coordinates, and so does gaze that was not found on the surface.
    beyond = pl.any_horizontal(~pl.col(axis).is_between(0, 1) for axis in "xy") & is_normalised
    frame = frame.with_columns(
        lost_where(pl.col("blink").is_not_null() | is_false("worn") | (is_false("mapped") & ~beyond))
    )
    table.reading.note("times count from the start of the export, which marks no onset")
    for (participant, trial, stimulus), rows in groups(frame, "participant", "trial", "stimulus"):
        showing = Showing(trial or "1", stimulus or surface_of(file), rows["t"].to_numpy().min())
        showing.frame = {"units": "normalized"} if is_normalised else {}
        yield Timeline(
            participant,
            [showing],
            fixations=fixations_in(rows) if has_fixations else None,
            samples=None if has_fixations else samples_in(rows),
            space="surface" if is_normalised else "image" if is_mapped else "camera",
            export=export_of(file),
        )
