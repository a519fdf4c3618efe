"""EyeLink Data Viewer's fixation report, whose columns its user picks. Its starts count from the start of recording."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings import trial_table
from gazeseg.recordings.columns import LABELS, PARTICIPANT, first, stimulus_column
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import fixation_rows
from gazeseg.recordings.table import Places, Table
from gazeseg.recordings.timeline import Showing, Timeline

TITLE = "EyeLink fixation report"
_LATEST_FIRST_FIXATION_MS, _LATEST_PERIOD_MS = 5000, 60_000


def recognises(table: Table) -> bool:
    return table.has("currentfixx", "currentfixy")


def read(table: Table) -> Iterator[Timeline]:
    reading = table.reading
    numbers = {role: table.role(role, f"currentfix{role}") for role in ("end", "duration", "x", "y")}
    numbers["t"] = table.role("start", "currentfixstart")
    if numbers["duration"] is None and None in (numbers["t"], numbers["end"]):
        raise InvalidRecording("add CURRENT_FIX_DURATION to the report")
    numbers |= {"onset": table.role("onset", "ipstarttime"), "stimulus_end": table.role("stimulus_end", "ipendtime")}
    has_period = numbers["onset"] is not None and numbers["onset"] == table.find("ipstarttime")
    if not has_period and table.named("stimulus_end") is None:
        numbers["stimulus_end"] = None
    # A lab's own variable may be called `trial_index`, beside the viewer's.
    trial = (
        table.header.index("TRIAL_INDEX") if "TRIAL_INDEX" in table.header else table.find("trialindex", "triallabel")
    )
    texts = {
        "participant": table.role("participant", "recordingsessionlabel", "datafile", PARTICIPANT),
        "trial": table.role("trial") if "trial" in reading.options.columns else table.take("trial", trial),
        "stimulus": stimulus_column(table, "stimulus(name|file)?", "(image|picture|img)(name|file)?"),
        "period": table.find("iplabel", "ipindex"),
    }
    frame = trial_table.read_rows(table, numbers | {"trial_start": table.find("trialstarttime")}, texts, "ms")
    empty = _trials_without_fixations(table, numbers["x"], texts, frame)
    if frame["period"].n_unique() > 1:
        frame = frame.with_columns(trial=pl.concat_str("trial", "period", separator="/", ignore_nulls=True))
    has_times = frame["t"].is_not_null().any()
    if has_times and (frame["t"] >= frame["trial_start"]).fill_null(False).all() and first(frame, "trial_start"):
        # The viewer can also give the tracker's own times.
        frame = frame.with_columns(pl.col("onset").fill_null(pl.col("trial_start")))
    elif has_times and has_period and frame["onset"].is_not_null().any():
        frame = _from_start_of_recording(frame, reading)
    elif has_times and frame["onset"].is_null().all():
        frame = _without_period(frame, reading)
    yield from trial_table.timelines(frame, table, "screen")
    yield from empty


def _trials_without_fixations(table: Table, x: int | None, texts: Places, frame: pl.DataFrame) -> list[Timeline]:
    """Each has one row, with a point for every number."""
    marked = table.read({}, {**texts, "position": x}, where=pl.col("position") == ".")
    seen = set(frame.select(LABELS).unique().rows())
    return [
        Timeline(participant, [Showing(trial, stimulus)], fixation_rows([]))
        for participant, trial, stimulus in marked.select(LABELS).unique(maintain_order=True).rows()
        if trial and (participant, trial, stimulus) not in seen
    ]


def _without_period(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    firsts = frame.group_by(LABELS).agg(pl.col("t").min())["t"].drop_nulls().to_numpy()
    if firsts.min() > _LATEST_PERIOD_MS:  # the tracker's own times
        return frame
    advice = "add IP_START_TIME and TRIAL_START_TIME to the report"
    if np.median(firsts) > _LATEST_FIRST_FIXATION_MS and "onset" not in reading.options.columns:
        raise InvalidRecording(
            f"its trials' first fixations come about {np.median(firsts) / 1000:.0f} s after recording began, so it "
            f"seems to be of an interest period: {advice}, "
            "or pass `columns.onset=` to count from the start of recording"
        )
    reading.note(
        "times count from the start of each trial's recording. "
        f"To count from the stimulus, set an interest period in Data Viewer, and {advice}"
    )
    return frame.with_columns(onset=0.0)


def _from_start_of_recording(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    if frame["trial_start"].is_null().all():
        raise InvalidRecording(
            "its interest period cannot be placed: add TRIAL_START_TIME to the report, "
            "or pass `columns.onset=` to count times from the start of recording"
        )
    if outside := frame["onset"].null_count():
        reading.note("trials that have no interest period are left out")
        reading.left_out["no_stimulus"] += outside
    return frame.drop_nulls("onset").with_columns(pl.col("onset", "stimulus_end") - pl.col("trial_start"))
