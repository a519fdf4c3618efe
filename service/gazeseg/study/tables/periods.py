"""The stretches of a trial that are measured: all of it, its windows, or its bins.

A frame of periods has `trial_key`, `period`, `from_ms` and `to_ms`. Those times are null where they are not known.
"""

import math
import re
from collections.abc import Callable, Sequence

import polars as pl

from gazeseg.errors import InvalidRequest
from gazeseg.names import counted, listed
from gazeseg.recordings.messages import message_pattern
from gazeseg.recordings.timeline import Trial
from gazeseg.recordings.units import MS_PER_UNIT, unit_in
from gazeseg.study.options import StudyOptions
from gazeseg.study.tables.looks import Looks
from gazeseg.study.tables.summaries import WHOLE_TRIAL
from gazeseg.study.variables import Variables, number_in, value_of

_NUMBER = r"\d+\.?\d*|\.\d+"
_SHORTEST_WINDOW_MS = 20
_MOST_SECONDS = 100
# From a trial, and the time from which to look, to ms from the onset.
Moment = Callable[[Trial, float], float | None]


def whole_trials(looks: Looks) -> pl.DataFrame:
    return looks.trials.select("trial_key", period=pl.lit(0, pl.Int64), from_ms=0.0, to_ms="trial_duration_ms")


def windows_of(looks: Looks, options: StudyOptions, variables: Variables, notes: list[str]) -> pl.DataFrame:
    _check_timed(looks, "window", notes)
    texts = {message.text for scanpath in looks.scanpaths for message in scanpath.trial.showing.messages}
    rows: list[tuple[int, int, str, float | None, float | None]] = []
    for period, (name, (start, end)) in enumerate(options.window.items()):
        _check_window(name, start.strip() or "0", end.strip())
        begins = _moment(start.strip(), 0, texts, variables, notes)
        ends = _moment(end.strip(), math.inf, texts, variables, notes)
        unplaced = 0
        for key, scanpath in enumerate(looks.scanpaths):
            from_ms = begins(scanpath.trial, -math.inf)
            to_ms = None if from_ms is None else ends(scanpath.trial, from_ms)
            if from_ms is None or to_ms is None or math.isnan(length := scanpath.duration_ms):
                rows.append((key, period, name, None, None))
                unplaced += not math.isnan(scanpath.duration_ms)
                continue
            from_ms = min(max(from_ms, 0), length)
            rows.append((key, period, name, from_ms, min(max(to_ms, from_ms), length)))
        if not any(since != until for *_, since, until in rows[-len(looks.scanpaths) :]):
            notes.append(f"the window {name} lies within no trial: its times count from the stimulus's onset")
        if unplaced:
            notes.append(
                f"the window {name} lacks a start or an end in {counted(unplaced, 'trial')}, and is empty there"
            )
    schema = {
        "trial_key": pl.Int64,
        "period": pl.Int64,
        "window": pl.String,
        "from_ms": pl.Float64,
        "to_ms": pl.Float64,
    }
    return pl.DataFrame(rows, schema, orient="row").sort("trial_key", "period")


def bin_counts(looks: Looks, bin_ms: float) -> pl.Series:
    """For each trial. Rounding must not make a last bin of no length."""
    return (looks.trials["trial_duration_ms"] / bin_ms - 1e-9).ceil().fill_null(0).cast(pl.Int64)


def bins_of(looks: Looks, bin_ms: float, notes: list[str]) -> pl.DataFrame:
    _check_timed(looks, "bin_ms", notes)
    trials = looks.trials.select("trial_key", "trial_duration_ms", count=bin_counts(looks, bin_ms)).filter(
        pl.col("count") > 0
    )
    bins = trials.with_columns(period=pl.int_ranges("count")).explode("period")
    to_ms = pl.min_horizontal((pl.col("period") + 1) * bin_ms, "trial_duration_ms")
    return bins.select("trial_key", "period", from_ms=pl.col("period") * float(bin_ms), to_ms=to_ms)


def in_periods(spans: pl.DataFrame, periods: pl.DataFrame, bin_ms: float | None = None) -> pl.DataFrame:
    """A row for each span, which has `start_ms` and `end_ms`, and each period of its trial that it may reach into."""
    periods = periods.select("trial_key", "period", "from_ms", "to_ms")
    if bin_ms is None:
        return spans.join(periods, "trial_key", maintain_order="left")
    first, last = ((pl.col(name) / bin_ms).floor().cast(pl.Int64) for name in ("start_ms", "end_ms"))
    spans = spans.drop_nulls("start_ms").with_columns(period=pl.int_ranges(first, last + 1)).explode("period")
    return spans.join(periods, ["trial_key", "period"], maintain_order="left")


def _check_timed(looks: Looks, option: str, notes: list[str]) -> None:
    untimed = looks.trials["trial_duration_ms"].null_count()
    if untimed == len(looks.trials):
        raise InvalidRequest(f"{option}: the recordings have no start times, so their trials cannot be divided")
    if untimed:
        notes.append(f"there are no start times, and so no measures by window or bin, in {counted(untimed, 'trial')}")


def _check_window(name: str, start: str, end: str) -> None:
    if name.casefold() == WHOLE_TRIAL:
        raise InvalidRequest(f"window: the whole trial is measured anyway, so give {name!r} another name")
    from_ms, to_ms = number_in(start), number_in(end)
    if from_ms is not None and from_ms < 0:
        raise InvalidRequest(f"window: {name} cannot begin before the onset. For an earlier one, pass `onset_message`")
    if from_ms is not None and to_ms is not None and to_ms - from_ms < _SHORTEST_WINDOW_MS:
        raise InvalidRequest(
            f"window: {name} must end after it starts, by {_SHORTEST_WINDOW_MS} ms or more. Times are in ms, and a "
            "message that is a number is written as 101+0"
        )


def _moment(text: str, default: float, messages: set[str], variables: Variables, notes: list[str]) -> Moment:
    if not text or re.fullmatch(_NUMBER, text):
        if text in messages:
            notes.append(f"in a window, {text} is taken for ms. For the message, write {text}+0")
        time_ms = float(text) if text else default
        return lambda trial, since_ms: time_ms
    name, shift_ms = text, 0.0
    if (match := re.fullmatch(rf"(.+?)\s*([-+](?:{_NUMBER}))", text)) and text not in messages:
        name, shift_ms = match[1], float(match[2])
    is_message = any(message.casefold() == name.casefold() for message in messages)
    if variables.is_known(name) and not is_message:
        return _by_variable(variables.column_for(name, "window"), variables.trials, shift_ms)
    is_like_a_time = re.fullmatch(r"[-\d.,\s]*(m?s)?", name) and not is_message
    if is_like_a_time or (pattern := message_pattern(name, messages)) is None:
        raise InvalidRequest(
            f"window: {text} is no number of ms from the onset, and no trial has such a message or variable. "
            "`gazeseg inspect` lists them"
        )
    if len(fitting := sorted(filter(pattern.search, messages))) > 1:
        notes.append(f"in a window, {name} stands for any of the messages {listed(fitting, 8)}")

    def by_message(trial: Trial, since_ms: float) -> float | None:
        times = (
            each.t_ms - trial.showing.onset_ms + shift_ms
            for each in trial.showing.messages
            if pattern.search(each.text)
        )
        # One message may mark several showings in one recording, so this one's comes first.
        later = sorted(time_ms for time_ms in times if time_ms > since_ms)
        return next((time_ms for time_ms in later if time_ms >= shift_ms), later[-1] if later else None)

    return by_message


def _by_variable(column: str, trials: Sequence[Trial], shift_ms: float) -> Moment:
    """A word in place of a time, such as `timeout`, leaves that trial without the window."""
    values, unit = {value_of(trial, column) or "" for trial in trials}, unit_in(column)
    if doubtful := sorted(value for value in values if re.fullmatch(r"\d+,\d+", value)):
        raise InvalidRequest(f"window: the comma in {column}={doubtful[0]} could mean decimals or thousands")
    times_ms = {
        value: number * MS_PER_UNIT[unit or "ms"] for value in values if (number := number_in(value)) is not None
    }
    if unit is None and times_ms and max(times_ms.values()) < _MOST_SECONDS:
        raise InvalidRequest(f"window: {column} seems to be in seconds. Say so in its name, as in {column}_s")

    def by_variable(trial: Trial, since_ms: float) -> float | None:
        time_ms = times_ms.get(value_of(trial, column) or "")
        # Experiments write a negative time where there was no response.
        return None if time_ms is None or time_ms < 0 else time_ms + shift_ms

    return by_variable
