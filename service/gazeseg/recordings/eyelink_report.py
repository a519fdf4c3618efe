"""EyeLink Data Viewer's fixation report, whose columns its user picks."""

from collections.abc import Iterator

import polars as pl

from gazeseg.names import MEDIA_FILE
from gazeseg.recordings.columns import fixations_in, groups
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table, split
from gazeseg.recordings.trial import InvalidRecording, Trial

TITLE = "EyeLink fixation report"


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("currentfixx", "currentfixy")


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    numbers = {name: table.find(f"currentfix{name}") for name in ("start", "end", "duration", "x", "y")}
    if numbers["duration"] is None and None in (numbers["start"], numbers["end"]):
        raise InvalidRecording("add CURRENT_FIX_DURATION to the report")
    stimulus = table.role("stimulus", options, "stimulus(name|file)?", "(image|picture|img)(name|file)?")
    texts = {
        "participant": table.role("participant", options, "recordingsessionlabel", "datafile"),
        "trial": table.role("trial", options, "trialindex", "triallabel"),
        "stimulus": _column_of_images(table) if stimulus is None else stimulus,
    }
    frame = table.read(numbers, texts).with_columns(pl.col("duration").fill_null(pl.col("end") - pl.col("start")))
    notes = ["the report has no CURRENT_FIX_START, so the measures that need times are empty"] * (
        numbers["start"] is None
    )
    for (participant, trial, name), rows in groups(frame, *texts):
        fixations = fixations_in(rows, start="start")
        yield Trial(participant or table.file.participant, trial or "1", name, fixations=fixations, notes=list(notes))


def _column_of_images(table: Table) -> int | None:
    """A trial variable has whatever name the experiment gave it, so it is known by its values."""
    rows = (split(line, table.separator) for line in table.file.head[table.skipped :])
    places = {at for row in rows for at, cell in enumerate(row) if MEDIA_FILE.search(cell.strip())}
    if len(places) > 1:
        raise InvalidRecording("several columns name images: choose one with `columns.stimulus`")
    return next(iter(places), None)
