"""A table's times in ms. Each column has the unit in its name, or the one given, or the only one that fits."""

import itertools
import re

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.columns import LABELS
from gazeseg.recordings.sense import ends_agree
from gazeseg.recordings.table import Places, Table
from gazeseg.recordings.units import MS_PER_UNIT, SHORTEST_FIXATION_MS, SHORTEST_STEP_MS, unit_in, unit_that_fits

_TIMES = ("t", "end", "onset", "stimulus_end")
_SOON_MS = 2000


def in_ms(frame: pl.DataFrame, table: Table, numbers: Places, usual_unit: str | None) -> pl.DataFrame:
    named = {name: unit_in(table.header[at]) for name in (*_TIMES, "duration") if (at := numbers[name]) is not None}
    given = table.reading.options.time_unit or usual_unit
    duration_unit = None
    if "duration" in named:
        duration_unit = named["duration"] or _duration_unit(frame["duration"], given)
        frame = frame.with_columns(pl.col("duration") * MS_PER_UNIT[duration_unit])
    has_fixations = "duration" in named or "end" in named
    clock_unit = named.get("t") or given or _clock_unit(frame, has_fixations)
    clock_unit = clock_unit or named.get("end") or named.get("onset") or duration_unit or "ms"
    frame = frame.with_columns(pl.col(name) * MS_PER_UNIT[named.get(name) or clock_unit] for name in _TIMES)
    units = {name: unit or clock_unit for name, unit in named.items()} | (
        {"duration": duration_unit} if duration_unit else {}
    )
    table.reading.units |= {table.header[numbers[name] or 0].strip(): unit for name, unit in units.items()}
    if "onset" in named and not named["onset"] and "onset" not in table.reading.options.columns:
        _check_onset_unit(frame, table)
    if "duration" in named and not _agree(frame) and not {"start", "end"} & table.reading.options.columns.keys():
        frame = _with_other_times(frame, table)
    if "t" not in named:
        frame = frame.with_columns(t=pl.col("end") - pl.col("duration"))
    return frame.with_columns(pl.col("duration").fill_null(pl.col("end") - pl.col("t")))


def _duration_unit(durations: pl.Series, given: str | None) -> str:
    """Tables often have times in seconds and durations in ms, so a given unit holds only if it can."""
    positive = durations.filter(durations > 0).to_numpy()
    if given and (not len(positive) or 1 <= np.median(positive) * MS_PER_UNIT[given] <= 60_000):
        return given
    return unit_that_fits(durations, SHORTEST_FIXATION_MS) or "ms"


def _clock_unit(frame: pl.DataFrame, has_fixations: bool) -> str | None:
    if not has_fixations:
        return unit_that_fits(_sample_steps(frame), SHORTEST_STEP_MS)
    if unit := unit_that_fits(frame["end"] - frame["t"], SHORTEST_FIXATION_MS):
        return unit
    # A fixation may be repeated on each of its samples' rows.
    for same in (["duration"], ["duration", "x", "y"]):
        firsts = frame.filter(pl.struct(same).rle_id().diff().fill_null(1) > 0)
        steps = firsts.select(pl.col("t").diff().abs().over(*LABELS)).to_series()
        if (steps > 0).sum() > 1:
            break
    unit = unit_that_fits(steps, SHORTEST_FIXATION_MS)
    if unit != "s":
        return unit
    # Steps of a few units may also be milliseconds between samples, or between rows that do not belong together.
    is_whole = (frame["t"] % 1 == 0).all()
    is_sparse = 1000 * np.median(steps.drop_nulls().to_numpy()) > 10 * np.median(
        frame["duration"].fill_null(0).to_numpy()
    )
    return "ms" if is_whole or is_sparse else "s"


def _sample_steps(frame: pl.DataFrame) -> pl.Series:
    """In the order of the file, since sorting would mix trials that no column marks; unless it is in no order."""
    steps = frame.select(pl.col("t").diff().over(*LABELS)).to_series()
    if (steps < 0).sum() > len(steps) / 10:
        return frame.select(pl.col("t").sort().diff().over(*LABELS)).to_series()
    return steps


def _check_onset_unit(frame: pl.DataFrame, table: Table) -> None:
    trials = frame.group_by(*LABELS, "onset").agg(pl.col("t").min())
    is_soon = [((trials["t"] - trials["onset"] * factor).abs() < _SOON_MS).all() for factor in (1, 1000)]
    if is_soon == [False, True]:
        title = table.reading.roles["onset"]
        raise InvalidRecording(
            f"its column {title!r} seems to have another unit than its other times: end its name with the unit, "
            f"as in {title}_s, or pass `columns.onset={title}` if it has the same"
        )


def _agree(frame: pl.DataFrame) -> bool:
    return ends_agree(*(frame[name].to_numpy() for name in ("t", "end", "duration")))


def _with_other_times(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    """`start` and `end` may count samples. If just one other pair of columns fits the durations, that has the times."""

    def numeric(words: str) -> list[int]:
        places = (at for at, name in enumerate(table.names) if re.search(words, name))
        return [at for at in places if all(re.fullmatch(r"[\d.,]+", value) for value in table.first_values(at))][:5]

    starts, ends = numeric("start|onset|begin"), numeric("end|offset|stop")
    if not starts or not ends:
        return frame
    used = dict(table.reading.columns)
    others = table.read({str(at): at for at in {*starts, *ends}}, {})
    others = frame.select("line").join(others, "line", "left", maintain_order="left")
    fitting = {}
    for start, end, ms in itertools.product(starts, ends, MS_PER_UNIT.values()):
        changed = frame.with_columns(t=others[str(start)] * ms, end=others[str(end)] * ms)
        if changed["t"].is_not_null().all() and changed["end"].is_not_null().all() and _agree(changed):
            fitting[start, end] = changed
    if len(fitting) != 1:
        table.reading.columns = used
        return frame
    (((start, end), frame),) = fitting.items()
    roles = table.reading.roles
    used |= dict.fromkeys((roles[role] for role in ("start", "end") if role in roles), False)
    table.take("start", start)
    table.take("end", end)
    table.reading.columns = used | {roles["start"]: True, roles["end"]: True}
    table.reading.note(
        f"its times are taken from {roles['start']!r} and {roles['end']!r}, which alone fit its durations"
    )
    return frame
