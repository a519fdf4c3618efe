"""Tables whose rows are labelled with their trial: a row per fixation or per sample, often with a clock per trial."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings import showing_rows
from gazeseg.recordings.columns import (
    LABELS,
    SCROLL,
    fixations_in,
    is_false,
    samples_in,
    scroll_columns,
    variable_columns,
)
from gazeseg.recordings.rows import Rows, has_column
from gazeseg.recordings.table import Places, Table, plain
from gazeseg.recordings.table_rows import event_column, only_fixations, only_samples
from gazeseg.recordings.table_times import in_ms
from gazeseg.recordings.timeline import Showing, Space, Timeline

_NOT_OF_ONE_FIXATION = "(?!(current|next|previous)(fix|sac)|fixation(index|id|dispersion)|aoi).*"
_USUAL_FIRST_ROW_MS, _LATEST_FIRST_ROW_MS = 1000, 60_000


def read_rows(table: Table, numbers: Places, texts: Places, usual_unit: str | None = None) -> pl.DataFrame:
    """With times in ms, and only the rows of one eye's fixations or samples.

    `numbers` has `t`, `x`, `y`, `end` and `duration`, and may have `onset` and `stimulus_end`. `texts` has the labels.
    """
    numbers = {"onset": None, "stimulus_end": None, **numbers, **scroll_columns(table)}
    has_fixations = numbers["duration"] is not None or numbers["end"] is not None
    texts = {
        **texts,
        "eye": table.role("eye", "(which)?eye(lr|used|tracked|reported)?"),
        "valid": table.role("valid", "(is|gaze)?valid"),
        "event": event_column(table) if has_fixations else None,
    }
    table.variables = variable_columns(table, _NOT_OF_ONE_FIXATION, numbers, texts, of_samples=not has_fixations)
    frame = table.read(numbers, texts)
    # A value may stand only where it changes, even on a row that has no gaze.
    scrolls = [name for name in SCROLL if numbers[name] is not None]
    frame = frame.with_columns(
        pl.col(scrolls).forward_fill().over(*LABELS).fill_null(0),
        pl.col("onset", "stimulus_end").forward_fill().over(*LABELS),
    )
    _check_validity(frame, table)
    frame = only_fixations(frame, table) if has_fixations else only_samples(frame, table)
    for role in LABELS:
        if 0 < frame[role].null_count() < len(frame):
            raise InvalidRecording(
                f"its {role} column is empty in {frame[role].null_count():,} rows: fill them in, or remove them"
            )
    if not len(frame):
        raise InvalidRecording("none of its rows is a fixation or a sample")
    frame = in_ms(frame, table, numbers, usual_unit)
    return frame if has_fixations else frame.drop("duration", "end")


def timelines(frame: pl.DataFrame, table: Table, space: Space) -> Iterator[Timeline]:
    """One for each showing, since each may have a clock of its own."""
    reading = table.reading
    _check_onsets(frame, table)
    gaze = fixations_in(frame) if "duration" in frame else samples_in(frame)
    times = frame["t"].to_numpy()
    if frame["t"].is_null().all():
        reading.note("it has no start times, so dwell and the time to first fixation are unknown")
    parts = showing_rows.find(frame, gaze, reading)
    labels = frame.select(*LABELS, "onset", "stimulus_end")[[int(part[0]) for part in parts]].rows(named=True)
    spans = [
        (own["participant"] or "", times[part].min(), times[part].max())
        for own, part in zip(labels, parts, strict=True)
    ]
    clock_runs_on = _clock_runs_on(spans)
    lines = frame["line"].to_numpy()
    variables = table.variables.of([lines[part] for part in parts]) if table.variables else [{} for _ in parts]
    _check_repeats(labels, variables, table)
    shown = Counter[tuple[str, str]]()
    for own, part, own_variables in zip(labels, parts, variables, strict=True):
        shown[own["participant"], own["stimulus"]] += 1
        showing = Showing(own["trial"] or str(shown[own["participant"], own["stimulus"]]), own["stimulus"])
        showing.lead_in_ms, showing.variables = -math.inf, own_variables
        showing.is_numbered_by_stimulus = not own["trial"]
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


def _check_validity(frame: pl.DataFrame, table: Table) -> None:
    """In a cueing study, `valid` is the condition."""
    if (title := table.reading.roles.get("valid")) is None or "valid" in table.reading.options.columns:
        return
    trials = frame.group_by(LABELS).agg(share=is_false("valid").mean(), rows=pl.col("x").count())
    if trials["share"].is_in([0.0, 1.0]).all() and trials.filter(share=1)["rows"].sum() > 1:
        raise InvalidRecording(
            f"its column {title!r} never changes within a trial. Pass `columns.valid=` if it is a condition, or "
            f"`columns.valid={title}` if it marks lost gaze"
        )


def _check_onsets(frame: pl.DataFrame, table: Table) -> None:
    if (title := table.reading.roles.get("onset")) is None:
        return
    if 0 < frame["onset"].null_count() < len(frame):
        raise InvalidRecording(
            f"its column {title!r} is empty in some trials: fill it in, or pass `columns.onset=` to ignore it"
        )
    showings, trials = (frame.select(*LABELS, *more).n_unique() for more in (["onset"], []))
    if showings == len(frame) > trials and "onset" not in table.reading.options.columns:
        raise InvalidRecording(
            f"its column {title!r} changes with every row. Pass `columns.start={title}` if that is when each fixation "
            f"began, or `columns.onset={title}` if each row is a trial"
        )


def _check_repeats(labels: list[dict[str, Any]], variables: list[dict[str, str]], table: Table) -> None:
    """With no participant column, a trial that is there twice may be two people's."""
    if labels[0]["participant"] or "participant" in table.reading.options.columns:
        return
    firsts: dict[tuple[str, str], dict[str, str]] = {}
    for own, own_variables in zip(labels, variables, strict=True):
        first = firsts.setdefault((own["trial"], own["stimulus"]), own_variables)
        if first is own_variables:
            continue
        for title in own_variables:
            if (
                plain(title) in ("id", "name", "code", "user", "person", "pp")
                and first.get(title) != own_variables[title]
            ):
                raise InvalidRecording(
                    f"its column {title!r} may tell people apart: pass `columns.participant={title}`, "
                    "or `columns.participant=` if it is all one person's"
                )
        table.reading.note(
            "a stimulus or a trial is there several times, as one person's. If a column tells people apart, "
            "name it with `columns.participant`"
        )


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


def _clock_runs_on(spans: list[tuple[str, float, float]]) -> bool:
    """Times from stimulus onset are small, and overlap between one person's trials."""
    timed = sorted((who, start, end) for who, start, end in spans if not math.isnan(start))
    follow = [start > end for (who, _, end), (other, start, _) in itertools.pairwise(timed) if who == other]
    latest = max((start for _, start, _ in timed), default=0)
    return latest > _LATEST_FIRST_ROW_MS or (latest > _USUAL_FIRST_ROW_MS and bool(follow) and all(follow))
