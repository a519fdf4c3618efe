"""Exports with a row for each sample of a whole recording, on which the stimulus and the fixation are repeated.

A reader gives a frame with `t` and any of the columns of `_DEFAULTS`.
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.columns import SCROLL, groups, ms_per_unit, samples_in, scroll_columns
from gazeseg.recordings.positions import Positions
from gazeseg.recordings.sample_runs import RECT, Runs, has_row_per_event
from gazeseg.recordings.showing_rows import clock_restarts
from gazeseg.recordings.table import Places, Table
from gazeseg.recordings.timeline import Timeline
from gazeseg.recordings.units import MS_PER_UNIT, SHORTEST_FIXATION_MS, SHORTEST_STEP_MS, unit_in, unit_that_fits

_NO_NUMBER, _NO_TEXT = pl.lit(None, pl.Float64), pl.lit(None, pl.String)
_DEFAULTS: dict[str, pl.Expr] = {
    **dict.fromkeys(("participant", "recording", "trial", "stimulus", "event"), _NO_TEXT),
    **dict.fromkeys(("x", "y", *SCROLL), _NO_NUMBER),
    # Of the event that the row is a part of.
    "kind": _NO_TEXT,
    **dict.fromkeys(("index", "start", "duration", "fixation_x", "fixation_y"), _NO_NUMBER),
    # Of the stimulus.
    **dict.fromkeys(("onset", *RECT, "screen_width", "screen_height", "accuracy"), _NO_NUMBER),
    **dict.fromkeys(("is_start", "is_end", "is_blank"), pl.lit(False)),
    "is_gaze": pl.lit(True),  # not an event's row, or another sensor's
}
_RECORDING = ("participant", "recording")


def common_columns(table: Table) -> tuple[Places, Places]:
    """The numbers and texts that no maker exports, but that a lab may add."""
    return {"onset": table.role("onset"), **scroll_columns(table)}, {"trial": table.role("trial")}


def named_by_events(frame: pl.DataFrame) -> pl.DataFrame:
    """For an export with no stimulus column: a row's stimulus is the `event_value` of the last start before it."""
    stimulus = pl.when("is_start").then(pl.col("event_value").cast(pl.String)).forward_fill()
    return frame.with_columns(stimulus=stimulus.over(_RECORDING))


def in_ms(frame: pl.DataFrame, table: Table, numbers: Places) -> pl.DataFrame:
    """With every column that a reader may leave out."""
    frame = frame.with_columns(**{name: value for name, value in _DEFAULTS.items() if name not in frame})
    frame = frame.with_columns(pl.col("is_gaze", "is_start", "is_end", "is_blank").fill_null(False))
    frame = frame.with_columns(pl.col("duration") * ms_per_unit(table, numbers.get("duration"), "ms"))
    if numbers["t"] is None:
        return frame
    frame = frame.drop_nulls("t")
    unit = unit_in(table.header[numbers["t"]]) or table.reading.options.time_unit or _unit_of(frame)
    table.reading.units[table.header[numbers["t"]].strip()] = unit
    return frame.with_columns(pl.col("t", "start", "onset") * MS_PER_UNIT[unit])


def timelines(frame: pl.DataFrame, table: Table, positions: Positions, places: Places) -> Iterator[Timeline]:
    """`frame` is from `in_ms`. `places` say whether it has samples, in `x`, and fixations, in `fixation_x`."""
    if frame["stimulus"].is_not_null().any():
        frame = frame.with_columns(pl.col("is_blank") | pl.col("stimulus").is_null())
    if frame["t"].is_null().all():
        yield from _untimed(frame, table, positions)
        return
    for (participant, recording), own in groups(frame, *_RECORDING):
        restarts = np.flatnonzero(clock_restarts(own["t"].to_numpy())) + 1
        shown = 0
        for first, after in zip([0, *restarts], [*restarts, len(own)], strict=True):
            runs = Runs(own[first:after], positions, table)
            showings = runs.showings(recording, shown)
            shown += len(showings)
            fixations = None if places["fixation_x"] is None else runs.fixations()
            samples = None if places["x"] is None or runs.has_row_per_event else samples_in(runs.gaze)
            yield Timeline(participant, showings, fixations, samples, positions.space, recording=recording or "")


def _unit_of(frame: pl.DataFrame) -> str:
    """By the steps between samples or, where there is a row per fixation, between those."""
    gaze = frame.head(100_000).filter("is_gaze").sort(*_RECORDING, maintain_order=True)
    least_ms = SHORTEST_FIXATION_MS if has_row_per_event(gaze) else SHORTEST_STEP_MS
    return unit_that_fits(gaze.select(pl.col("t").diff().over(_RECORDING)).to_series(), least_ms) or "ms"


def _untimed(frame: pl.DataFrame, table: Table, positions: Positions) -> Iterator[Timeline]:
    """With no clock, the rows still give each fixation's place and duration. Their order stands in for time."""
    if frame["duration"].is_null().all() or frame["fixation_x"].is_null().all():
        raise InvalidRecording("it has no times: export a timestamp too, or name one with `columns.time`")
    table.reading.note("it has no start times, so dwell and the time to first fixation are unknown")
    for (participant, recording), own in groups(frame.filter("is_gaze"), *_RECORDING):
        own = own.with_columns(t=pl.int_range(pl.len()).cast(float), is_start=False, is_end=False)
        runs = Runs(own, positions, table, is_timed=False)
        fixations = runs.fixations()
        table.reading.left_out["no_stimulus"] += len(fixations)
        for showing in runs.showings(recording, 0):
            if showing.moves is not None:
                raise InvalidRecording("its picture moves, but it has no times: export a timestamp too")
            first, after = np.searchsorted(fixations["start_ms"], [showing.onset_ms, showing.end_ms])
            shown = fixations[first:after].copy()
            shown["start_ms"], showing.onset_ms, showing.end_ms = math.nan, 0, math.inf
            table.reading.left_out["no_stimulus"] -= len(shown)
            yield Timeline(participant, [showing], shown, space=positions.space, recording=recording or "")
