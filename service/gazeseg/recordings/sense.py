"""Whether what was read can be gaze, for every format. A fault with one reading is mended, and any other stops."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Column, Rows, ends_of, has_column, points_of
from gazeseg.recordings.timeline import Showing, Timeline

# Software differs by a sample in where it puts a fixation's end, and the slowest trackers take 30 a second.
_SLACK_MS = 35
_SHORTEST_USUAL_MS, _LONGEST_USUAL_MS = 10, 60_000
_SHORTEST_STEP_MS, _LONGEST_STEP_MS = 0.1, 2000
_LATEST_FIRST_GAZE_MS = 60_000
_FAR_APART_MS = 10_000
_CHECK_UNITS = "Check the unit in the columns' names, or pass `time_unit`; and look for thousands separators"


def overlapping(starts: Column, durations: Column) -> NDArray[np.bool_]:
    """For each fixation but the last, whether the next begins within it. They must be in order."""
    shared = starts[:-1] + durations[:-1] - starts[1:]
    return shared > np.minimum(_SLACK_MS, np.minimum(durations[:-1], durations[1:]) / 2)


def repeats(fixations: Rows) -> NDArray[np.bool_]:
    """For each but the first, whether it is the one before again, as on each of its samples' rows."""
    values = np.nan_to_num(np.column_stack([fixations["duration_ms"], points_of(fixations)]), nan=math.inf)
    is_alike = (values[1:] == values[:-1]).all(1)
    if np.isnan(fixations["start_ms"][0]):
        # With no times, only a table that is mostly repeats can be told from one with two like fixations.
        return is_alike & (len(is_alike) > 2 and is_alike.mean() >= 0.5)
    return is_alike & overlapping(fixations["start_ms"], fixations["duration_ms"])


def ends_agree(starts: Column, ends: Column, durations: Column) -> bool:
    return not len(starts) or bool((np.abs(ends - starts - durations) > _SLACK_MS).mean() <= 0.1)


def sensible(timeline: Timeline, reading: Reading) -> Timeline:
    """With its gaze in order of time, and each fixation once."""
    fixations, samples = timeline.fixations, timeline.samples
    place = _place_of(timeline)
    if fixations is not None and len(fixations):
        fixations = _sensible_fixations(fixations, place, reading)
    if samples is not None:
        samples = _in_order(samples[np.isfinite(samples["t_ms"])], "t_ms")
    timeline = replace(timeline, fixations=fixations, samples=samples)
    if samples is not None and len(samples):
        _check_samples(samples, fixations, place)
        if fixations is None or reading.options.detect:
            timeline.showings = _recorded(timeline.showings, samples, reading)
    return timeline


def check_file(reading: Reading) -> None:
    """What only shows over all of a file's trials."""
    _check_durations(reading)
    _check_onsets(reading)


def _sensible_fixations(fixations: Rows, place: str, reading: Reading) -> Rows:
    if not (fixations["duration_ms"] >= 0).all():
        raise InvalidRecording(f"{place}a fixation's duration is missing or negative")
    untimed = np.isnan(fixations["start_ms"])
    if untimed.any() and not untimed.all():
        raise InvalidRecording(f"{place}{untimed.sum():,} fixations have no start: fill them in, or remove them")
    if has_column(fixations, "end_ms") and not ends_agree(
        fixations["start_ms"], fixations["end_ms"], fixations["duration_ms"]
    ):
        raise InvalidRecording(
            f"{place}its fixations' ends less their starts are not their durations. Name the right columns with "
            "`columns.start` and `columns.end`, or pass `columns.end=` or `columns.duration=` to ignore the wrong one"
        )
    fixations = _without_repeats(_in_order(fixations, "start_ms"), reading)
    overlaps = overlapping(fixations["start_ms"], fixations["duration_ms"])
    if overlaps.sum() > len(fixations) / 50:
        raise InvalidRecording(
            f"{place}{overlaps.sum():,} of {len(fixations):,} fixations overlap the next. "
            "If they are of several people, trials or eyes, name that column with `columns.participant`, "
            "`columns.trial` or `columns.eye`. If the rows are samples, pass `columns.duration=`. "
            f"{_CHECK_UNITS}"
        )
    if overlaps.any():
        reading.note("a few fixations overlap the next, and are cut short there")
        fixations["duration_ms"][:-1][overlaps] = np.diff(fixations["start_ms"])[overlaps]
    return fixations


def _without_repeats(fixations: Rows, reading: Reading) -> Rows:
    is_repeat = repeats(fixations)
    if is_repeat.any():
        reading.note("its fixations are repeated on several rows, and each counts once")
        reading.left_out["repeated"] += int(is_repeat.sum())
    return fixations[np.r_[True, ~is_repeat]]


def _in_order(rows: Rows, column: str) -> Rows:
    return rows[np.argsort(rows[column], kind="stable")] if (np.diff(rows[column]) < 0).any() else rows


def _check_samples(samples: Rows, fixations: Rows | None, place: str) -> None:
    times = samples["t_ms"]
    if fixations is None:
        steps = np.diff(np.unique(times))
        if len(times) >= 10 and not (len(steps) and _SHORTEST_STEP_MS <= np.median(steps) <= _LONGEST_STEP_MS):
            step = np.median(steps) if len(steps) else 0
            raise InvalidRecording(f"{place}its samples would be {step:g} ms apart. {_CHECK_UNITS}")
    elif len(fixations) and (
        fixations["start_ms"][0] > times[-1] + _FAR_APART_MS or ends_of(fixations)[-1] < times[0] - _FAR_APART_MS
    ):
        raise InvalidRecording(f"{place}its fixations and its samples are on different clocks: export it again")


def _recorded(showings: list[Showing], samples: Rows, reading: Reading) -> list[Showing]:
    """A stimulus that was shown while nothing was recorded must not count as one that was not looked at."""
    first, last = samples["t_ms"][[0, -1]]
    kept = [showing for showing in showings if showing.onset_ms <= last and showing.end_ms > first]
    if len(kept) == len(showings):
        return showings
    problem = (
        f"{len(showings) - len(kept):,} of its {len(showings):,} stimuli were shown outside the time of its samples"
    )
    if not kept:
        raise InvalidRecording(f"{problem}, so their clocks disagree: check the events' onsets, and their unit")
    farthest = max(max(showing.onset_ms - last, first - showing.end_ms) for showing in showings)
    if (len(kept) < len(showings) / 2 or farthest > 100 * (last - first)) and not reading.options.skip_missing:
        raise InvalidRecording(
            f"{problem}: check the events' onsets, and their unit. If it was cut short, pass `skip_missing`"
        )
    reading.note(f"{problem}, and are left out")
    return kept


def _check_durations(reading: Reading) -> None:
    durations = [trial.fixations["duration_ms"] for trial in reading.trials if trial.fixations is not None]
    if sum(map(len, durations)):
        usual = np.median(np.concatenate(durations))
        if not _SHORTEST_USUAL_MS <= usual <= _LONGEST_USUAL_MS:
            raise InvalidRecording(f"its fixations would last about {usual:g} ms. {_CHECK_UNITS}")


def _check_onsets(reading: Reading) -> None:
    before, total, waits = 0, 0, []
    for trial in reading.trials:
        gaze, onset = trial.gaze, trial.showing.onset_ms
        if gaze is None or not len(gaze) or onset == 0:
            continue
        ends = gaze["t_ms"] if trial.fixations is None else ends_of(gaze)
        before, total = before + int((ends < onset).sum()), total + len(gaze)
        if trial.showing.lead_in_ms < onset:
            waits.append(ends[0] - onset)
    if "onset" in reading.roles:
        column = reading.roles["onset"]
        is_confirmed = "onset" in reading.options.columns
        ignore = f"If its times count from the onset already, pass `columns.onset=` to ignore {column!r}"
        advice = f"{ignore}. If this is right, pass `columns.onset={column}`"
    else:
        is_confirmed = reading.options.onset_message is not None
        ignore = advice = "Name the message that marks it with `onset_message`; START is the start of recording"
    if (total and before == total) or (waits and np.median(waits) > _LATEST_FIRST_GAZE_MS):
        side = "before" if before == total else "long after"
        raise InvalidRecording(f"its gaze lies {side} the stimulus's onset, as if on another clock. {ignore}")
    if before > total / 2:
        problem = f"{before / total:.0%} of its gaze comes before the stimulus's onset"
        if before >= 0.75 * total and not is_confirmed:
            raise InvalidRecording(f"{problem}. {advice}")
        reading.note(problem)


def _place_of(timeline: Timeline) -> str:
    parts = [f"participant {timeline.participant}"] if timeline.participant else []
    if len(timeline.showings) == 1:
        parts.append(f"trial {timeline.showings[0].trial}")
    return f"{', '.join(parts)}: " if parts else ""
