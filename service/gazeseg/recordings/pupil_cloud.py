"""Pupil Cloud's exports: gaze or fixations, in the scene camera, on a surface or on a reference image."""

from collections.abc import Iterator

import polars as pl

from gazeseg.recordings.columns import first, fixations_in, groups, is_false, lost_where, samples_in
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table
from gazeseg.recordings.trial import Trial

TITLE = "Pupil Cloud"
_POSITION = "(gaze|fixation)(positiononsurface|positioninreferenceimage)?{}(px|normalized)"


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("(start)?timestampns", _POSITION.format("x"), _POSITION.format("y"))


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    places = {axis: table.find(_POSITION.format(axis)) for axis in "xy"}
    numbers = {
        "t": table.find("(start)?timestampns"),
        "end": table.find("endtimestampns"),
        "duration": table.find("durationms"),
        **places,
    }
    texts = {
        "recording": table.role("participant", options, "recordingid"),
        "section": table.role("trial", options, "sectionid"),
        "mapped": table.find("(gaze|fixation)detected(onsurface|inreferenceimage)"),
        "blink": table.find("blinkid"),
        "worn": table.find("worn"),
    }
    frame = table.read(numbers, texts).drop_nulls("t").with_columns(pl.col("t", "end") / 1e6)
    frame = frame.with_columns(pl.col("duration").fill_null(pl.col("end") - pl.col("t")))
    x_name = table.names[places["x"] or 0]
    is_normalised, has_fixations = x_name.endswith("normalized"), table.has("starttimestampns")
    is_mapped = texts["mapped"] is not None or "reference" in x_name
    # Blinks keep their coordinates, and so does gaze that was not found on the surface.
    beyond = pl.any_horizontal(~pl.col(axis).is_between(0, 1) for axis in "xy") & is_normalised
    frame = frame.with_columns(
        lost_where(pl.col("blink").is_not_null() | is_false("worn") | (is_false("mapped") & ~beyond))
    )
    for (recording, section), rows in groups(frame, "recording", "section"):
        yield Trial(
            recording or table.file.participant,
            section or "1",
            onset_ms=first(rows, "t"),
            fixations=fixations_in(rows) if has_fixations else None,
            samples=None if has_fixations else samples_in(rows),
            space="surface" if is_normalised else "image" if is_mapped else "camera",
            frame={"units": "normalized"} if is_normalised else {},
            notes=["times count from the start of the export, which marks no onset"],
        )
