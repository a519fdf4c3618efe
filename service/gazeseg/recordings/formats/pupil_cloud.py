"""Pupil Cloud's and Neon Player's exports: gaze or fixations, in the scene camera, on a surface or on an image."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from gazeseg.recordings.columns import fixations_in, groups, is_false, lost_where, ms_per_unit, samples_in
from gazeseg.recordings.files import File
from gazeseg.recordings.formats.pupil_folders import export_of, surface_of
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Showing, Timeline
from gazeseg.recordings.units import MS_PER_UNIT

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
    sections = _sections(table.reading)
    for (participant, trial, stimulus), rows in groups(frame, "participant", "trial", "stimulus"):
        showing = Showing(trial or "1", stimulus or surface_of(file), rows["t"].to_numpy().min())
        if trial in sections:
            showing.onset_ms, showing.end_ms = sections[trial]
        else:
            table.reading.note("times count from the start of the export, which marks no onset")
        showing.frame = {"units": "normalized"} if is_normalised else {}
        yield Timeline(
            participant,
            [showing],
            fixations=fixations_in(rows) if has_fixations else None,
            samples=None if has_fixations else samples_in(rows),
            space="surface" if is_normalised else "image" if is_mapped else "camera",
            export=export_of(file),
        )


def _sections(reading: Reading) -> dict[str, tuple[float, float]]:
    """Each one's start and end in ms, from the list beside the gaze or, for a recording's folder, above it."""
    folder = reading.file.path.absolute().parent
    paths = [] if reading.file.data is not None else [folder / "sections.csv", folder.parent / "sections.csv"]
    for path in filter(Path.is_file, paths):
        for table in Table.candidates(Reading(File(path), ReadOptions())):
            if table.has("sectionid", "sectionstarttimens", "sectionendtimens"):
                numbers = {side: table.find(f"section{side}timens") for side in ("start", "end")}
                rows = table.read(numbers, {"id": table.find("sectionid")}).drop_nulls().rows(named=True)
                return {row["id"]: (row["start"] * MS_PER_UNIT["ns"], row["end"] * MS_PER_UNIT["ns"]) for row in rows}
    return {}
