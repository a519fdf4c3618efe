"""Any other table, with a row per fixation or per sample. The user can name its columns."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gazeseg.recordings.columns import first, fixations_in, groups, samples_in, unit_in
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.table import Table, plain
from gazeseg.recordings.trial import MS_PER_UNIT, InvalidRecording, Trial

TITLE = "table"
_UNIT = "(s|secs?|seconds|ms|msec|milliseconds|us|ns)?"
_NUMBERS: dict[Role, str] = {
    "x": "(fix|fixation|gaze|pos|position)?x(px|pix|pixels?|pos|position)?",
    "y": "(fix|fixation|gaze|pos|position)?y(px|pix|pixels?|pos|position)?",
    "time": f"(t|time|timestamp){_UNIT}",
    "start": f"((fix|fixation)?start|(fix|fixation)onset)(time)?{_UNIT}",
    "end": f"(fix|fixation)?(end|offset)(time)?{_UNIT}",
    "duration": f"(fix|fixation)?(duration|dur){_UNIT}",
    "onset": f"(stimulus|trial)(onset|start)(time)?{_UNIT}",
}
_TEXTS: dict[Role, str] = {
    "participant": "(participant|subject|subj|observer|viewer)(id|name|nr|number)?",
    "trial": "trial(id|index|name|nr|number)?",
    "stimulus": "(stimulus|stim|image|img|picture|media)(id|name|file|filename)?",
}
_LATEST_FIRST_ROW_MS = 60_000


def recognises(table: Table, options: ReadOptions) -> bool:
    axes: tuple[Role, Role] = ("x", "y")
    return table.has(
        *(re.escape(plain(options.columns[axis])) if axis in options.columns else _NUMBERS[axis] for axis in axes)
    )


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    places = {role: table.role(role, options, pattern) for role, pattern in _NUMBERS.items()}
    has_fixations = places["duration"] is not None or places["end"] is not None
    # A bare `onset` is the stimulus's where another column has the times, and otherwise each fixation's.
    if (bare := table.find(f"onset(time)?{_UNIT}")) is not None and bare not in places.values():
        has_clock = places["start"] is not None or (places["time"] is not None and not has_fixations)
        role: Role = "onset" if has_clock else "start"
        if places[role] is None:
            places[role] = bare
    clock = next((place for place in (places["start"], places["time"]) if place is not None), None)
    if clock is None and places["duration"] is None:
        raise InvalidRecording(
            "it needs durations for fixations or times for samples: name one with `columns.duration` or `columns.time`"
        )
    numbers = {"t": clock, **{role: places[role] for role in ("x", "y", "end", "duration", "onset")}}
    frame = table.read(numbers, {role: table.role(role, options, pattern) for role, pattern in _TEXTS.items()})
    for role in _TEXTS:
        if 0 < frame[role].null_count() < len(frame):
            raise InvalidRecording(
                f"its {role} column is empty in {frame[role].null_count():,} rows: fill them in, or remove them"
            )

    def stated(place: int | None) -> str | None:
        return (None if place is None else unit_in(table.names[place])) or options.time_unit

    # A fixation lasts 20 ms to 20 s, and samples come every 0.3 to 300 ms. Units are a thousand apart, so one fits.
    steps = pl.col("t").sort().diff().over(*_TEXTS)
    clock_unit = stated(clock) or _unit_that_fits(frame.select(steps).to_series(), 20 if has_fixations else 0.3)
    if places["duration"] is not None:
        duration_unit = stated(places["duration"]) or _unit_that_fits(frame["duration"], 20) or "ms"
        frame = frame.with_columns(pl.col("duration") * MS_PER_UNIT[duration_unit])
        clock_unit = clock_unit or duration_unit
    clock_unit = clock_unit or _unit_that_fits(frame["end"] - frame["t"], 20) or "ms"
    frame = frame.with_columns(pl.col("t", "end", "onset") * MS_PER_UNIT[clock_unit])
    frame = frame.with_columns(pl.col("duration").fill_null(pl.col("end") - pl.col("t")))

    table.file.check_size("trials", frame.select(*_TEXTS).n_unique())
    parts = [(key, rows.sort("t", maintain_order=True)) for key, rows in groups(frame, *_TEXTS)]
    clock_runs_on = _clock_runs_on([(key[0], first(rows, "t"), rows["t"].max()) for key, rows in parts])
    for (participant, name, stimulus), rows in parts:
        trial = Trial(participant or table.file.participant, name or "1", stimulus, space="surface")
        if first(rows, "onset") is not None:
            trial.onset_ms = first(rows, "onset")
        elif clock_runs_on:
            trial.onset_ms = first(rows, "t") or 0
            trial.notes.append(
                "its clock runs on across trials, so times count from each trial's first row (see `columns.onset`)"
            )
        if clock is None:
            trial.notes.append("it has no start times, so dwell and the time to first fixation are unknown")
        if has_fixations:
            trial.fixations = fixations_in(rows)
        else:
            trial.samples = samples_in(rows)
        yield trial


def _unit_that_fits(values: pl.Series, least_ms: float) -> str | None:
    positive = values.filter(values > 0).to_numpy()
    if not len(positive):
        return None
    for unit, ms in MS_PER_UNIT.items():
        if least_ms <= np.median(positive) * ms < 1000 * least_ms:
            return unit
    raise InvalidRecording("the unit of its times is unclear: pass `time_unit`")


def _clock_runs_on(spans: list[tuple[str, float, Any]]) -> bool:
    """Times from stimulus onset are small, and overlap between one person's trials."""
    timed = sorted((who or "", start, end) for who, start, end in spans if start is not None)
    follow = [later[1] > earlier[2] for earlier, later in itertools.pairwise(timed) if earlier[0] == later[0]]
    return any(start > _LATEST_FIRST_ROW_MS for _, start, _ in timed) or (bool(follow) and all(follow))
