"""Tables whose rows are labelled with their trial: a row per fixation or per sample, often with a clock per trial."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings import showing_rows
from gazeseg.recordings.columns import (
    SCROLL,
    fixations_in,
    is_false,
    lost_at,
    lower,
    samples_in,
    scroll_columns,
    variable_columns,
)
from gazeseg.recordings.rows import Rows, has_column
from gazeseg.recordings.table import Places, Table
from gazeseg.recordings.table_times import in_ms
from gazeseg.recordings.timeline import Showing, Space, Timeline

_LABELS = ("participant", "trial", "stimulus")
_FIXATION = "e?fix(a|ations?)?( ?[lrb]|( left| right))?|visual intake|f"
_OTHER_EVENT = "e?sacc?(ade)?s?( ?[lrb]|( left| right))?|e?blinks?( ?[lrb])?|pso|(smooth ?)?pursuit|purs|[hli]pso|isac"
_USUAL_FIRST_ROW_MS, _LATEST_FIRST_ROW_MS = 1000, 60_000


def read_rows(table: Table, numbers: Places, texts: Places, usual_unit: str | None = None) -> pl.DataFrame:
    """With times in ms, and only the rows of one eye's fixations or samples.

    `numbers` has `t`, `x`, `y`, `end` and `duration`, and may have `onset` and `stimulus_end`. `texts` has the labels.
    """
    numbers = {"onset": None, "stimulus_end": None, **numbers, **scroll_columns(table)}
    has_fixations = numbers["duration"] is not None or numbers["end"] is not None
    texts = {**texts, "eye": table.role("eye", "eye(lr)?"), "event": _event_column(table) if has_fixations else None}
    frame = table.read(numbers, texts, variable_columns(table, numbers, texts))
    # A row may say nothing but that the page was scrolled.
    scrolls = [name for name in SCROLL if numbers[name] is not None]
    frame = frame.with_columns(pl.col(scrolls).forward_fill().over(*_LABELS))
    frame = _only_fixations(frame, table) if has_fixations else _only_samples(frame, table)
    for role in _LABELS:
        if 0 < frame[role].null_count() < len(frame):
            raise InvalidRecording(
                f"its {role} column is empty in {frame[role].null_count():,} rows: fill them in, or remove them"
            )
    if not len(frame):
        raise InvalidRecording("none of its rows is a fixation or a sample")
    frame = in_ms(_one_eye(frame, table, has_fixations), table, numbers, usual_unit)
    return frame if has_fixations else frame.drop("duration", "end")


def timelines(
    frame: pl.DataFrame, table: Table, space: Space, known: Mapping[str, Any] | None = None
) -> Iterator[Timeline]:
    """One for each showing, since each may have a clock of its own. `known` has fields of a `Frame`."""
    reading = table.reading
    gaze = fixations_in(frame) if "duration" in frame else samples_in(frame)
    times = frame["t"].to_numpy()
    if frame["t"].is_null().all():
        reading.note("it has no start times, so dwell and the time to first fixation are unknown")
    parts = showing_rows.find(frame, gaze, reading)
    labels = frame.select(*_LABELS, "onset", "stimulus_end")[[int(part[0]) for part in parts]].rows(named=True)
    spans = [
        (own["participant"] or "", times[part].min(), times[part].max())
        for own, part in zip(labels, parts, strict=True)
    ]
    clock_runs_on = _clock_runs_on(spans)
    variables = _variables(frame, table, parts)
    shown = Counter[tuple[str, str]]()
    for own, part, own_variables in zip(labels, parts, variables, strict=True):
        shown[own["participant"], own["stimulus"]] += 1
        showing = Showing(own["trial"] or str(shown[own["participant"], own["stimulus"]]), own["stimulus"])
        showing.lead_in_ms, showing.frame, showing.variables = -math.inf, dict(known or {}), own_variables
        if own["onset"] is not None:
            showing.onset_ms = own["onset"]
        elif clock_runs_on:
            showing.onset_ms = showing.lead_in_ms = float(np.nan_to_num(times[part].min()))
            reading.note(
                "its clock runs on across trials, so times count from each trial's first row (see `columns.onset`)"
            )
        if own["stimulus_end"] is not None:
            showing.end_ms = _checked_end(own["stimulus_end"], showing)
        yield _timeline(own["participant"], showing, gaze[part], space)


def _timeline(participant: str | None, showing: Showing, gaze: Rows, space: Space) -> Timeline:
    if has_column(gaze, "t_ms"):
        return Timeline(participant, [showing], samples=gaze, space=space)
    return Timeline(participant, [showing], fixations=gaze, space=space)


def _checked_end(end_ms: float, showing: Showing) -> float:
    if end_ms <= showing.onset_ms:
        raise InvalidRecording(
            f"trial {showing.trial}: its stimulus ends before it begins. "
            "Pass `columns.stimulus_end=` to ignore that column"
        )
    return end_ms


def _event_column(table: Table) -> int | None:
    """The column that says which rows are fixations, known by its words."""
    if (place := table.role("event", "isfix(ation)?")) is not None or "event" in table.reading.options.columns:
        return place
    kinds = table.find("(event|eyemovement|gazeevent)?(type|label|kind|category|class)|event")
    for place in range(len(table.header)):
        words = {value.casefold() for value in table.first_values(place)}
        is_known = [re.fullmatch(f"({_FIXATION})|{_OTHER_EVENT}", word) for word in words]
        fixations = [match for match in is_known if match and match[1]]
        others = [match for match in is_known if match and not match[1]]
        if (fixations and others) or (place == kinds and words and all(is_known) and words != {"f"}):
            return table.take("event", place)
    return None


def _only_fixations(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    # Where a table has a row per sample, those between fixations have neither a place nor a length.
    frame = frame.filter(pl.any_horizontal(pl.col("x", "duration", "end").is_not_null()))
    if frame["t"].is_not_null().any():
        frame = frame.filter(pl.any_horizontal(pl.col("x", "t").is_not_null()))
    if frame["event"].is_null().all():
        return frame
    is_fixation = lower("event").str.contains(f"^({_FIXATION}|1|true|yes)$").fill_null(False) & ~is_false("event")
    kept, title = frame.filter(is_fixation), table.reading.roles["event"]
    if len(kept) < len(frame):
        table.reading.note(
            f"{len(frame) - len(kept):,} rows are no fixations by its column {title!r}, and are not read"
        )
    return kept


def _only_samples(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    frame = frame.drop_nulls("t")
    if table.reading.options.origin != "center":
        frame = frame.with_columns(lost_at(0))
    frame = frame.with_columns(lost_at(-1)).with_columns(lost_at(-32768))
    for role in ("trial", "stimulus"):
        # Samples go on between trials. But a name on a trial's first row alone may be meant for all of its rows.
        labelled = frame[role].is_not_null().rle().struct.unnest().filter("value")["len"].to_numpy()
        if len(labelled) and np.median(labelled) > 1:
            table.reading.samples += frame[role].null_count()
            frame = frame.drop_nulls(role)
    return frame


def _one_eye(frame: pl.DataFrame, table: Table, has_fixations: bool) -> pl.DataFrame:
    """Both together if the table has that, and otherwise the better tracked."""
    if frame["eye"].n_unique() < 2:
        return frame
    tracked = pl.col("x").count().over(*_LABELS, "eye") + lower("eye").str.starts_with("b").fill_null(False) * len(
        frame
    )
    best = pl.col("eye").get(pl.col("tracked").arg_max()).over(*_LABELS)
    kept = frame.with_columns(tracked=tracked).filter(pl.col("eye").eq_missing(best))
    if has_fixations:
        table.reading.left_out["other_eye"] += len(frame) - len(kept)
    return kept


def _variables(frame: pl.DataFrame, table: Table, parts: list[showing_rows.Part]) -> list[dict[str, str]]:
    """The further columns that do not change within any trial."""
    rows = np.concatenate(parts)
    firsts = np.repeat([part[0] for part in parts], [len(part) for part in parts])
    found: list[dict[str, str]] = [{} for _ in parts]
    for name in frame.columns:
        if name.startswith("variable ") and frame[name][rows].eq_missing(frame[name][firsts]).all():
            title = table.header[int(name.removeprefix("variable "))].strip()
            for variables, value in zip(found, frame[name][[int(part[0]) for part in parts]], strict=True):
                if value is not None:
                    variables[title] = value
    return found


def _clock_runs_on(spans: list[tuple[str, float, float]]) -> bool:
    """Times from stimulus onset are small, and overlap between one person's trials."""
    timed = sorted((who, start, end) for who, start, end in spans if not math.isnan(start))
    follow = [start > end for (who, _, end), (other, start, _) in itertools.pairwise(timed) if who == other]
    latest = max((start for _, start, _ in timed), default=0)
    return latest > _LATEST_FIRST_ROW_MS or (latest > _USUAL_FIRST_ROW_MS and bool(follow) and all(follow))
