"""Which of a table's rows are one showing. Its labels may not say, and its rows may have been sorted."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Column, Rows, has_column, starts_of
from gazeseg.recordings.sense import overlapping, repeats

Part = NDArray[np.intp]  # places of rows
# So many fixations of two trials do not fall between each other by chance.
_MANY_FIXATIONS = 8
# Samples that are stamped on arrival can be this much out of order.
_JITTER_MS = 100


def find(frame: pl.DataFrame, gaze: Rows, reading: Reading) -> list[Part]:
    """`frame` has `participant`, `trial`, `stimulus` and `onset` for each row of `gaze`."""
    reading.file.check_size("trials", frame.select("participant", "trial", "stimulus").n_unique())
    shown = frame.with_row_index().select(pl.col("index").first().over("stimulus", "onset")).to_series().to_numpy()
    # An onset tells trials apart too. A list by AOI has no more trials than its labels say.
    has_trials = frame.select((pl.col("trial").is_not_null() | (pl.col("onset") > 0)).any()).item()
    has_trials = has_trials or any(re.match("aoi|interest.?area", title, re.IGNORECASE) for title in reading.columns)
    finder = _Finder(gaze, shown.astype(np.intp), bool(has_trials), reading)
    grouped = (
        frame.select("participant", "trial").with_row_index().group_by("participant", "trial", maintain_order=True)
    )
    parts: list[Part] = []
    for rows in grouped.agg("index")["index"]:
        parts += finder.split(rows.to_numpy().astype(np.intp))
        reading.file.check_size("trials", len(parts))
    return sorted(parts, key=lambda part: part.min())


def clock_restarts(times: Column) -> NDArray[np.bool_]:
    """For each sample but the first. If that were so often, the rows are only out of order."""
    steps_back = np.diff(times) < -_JITTER_MS
    return steps_back & (steps_back.sum() <= max(len(times) / 10, 1))


class _Finder:
    def __init__(self, gaze: Rows, shown: Part, has_trials: bool, reading: Reading) -> None:
        self._gaze, self._shown, self._has_trials, self._reading = gaze, shown, has_trials, reading
        self._are_samples = has_column(gaze, "t_ms")
        self._times = starts_of(gaze)

    def split(self, rows: Part) -> Iterator[Part]:
        """The rows of one participant and one value of the trial column."""
        shown, times = self._shown[rows], self._times[rows]
        if (np.diff(times) >= 0).all() and (shown.min() == shown.max() or self._fit_together(rows)):
            yield from _runs(rows, np.diff(shown) != 0)
            return
        if not self._are_samples and len(rows) >= _MANY_FIXATIONS and self._fit_together(rows):
            in_order = rows[np.argsort(times, kind="stable")]
            runs = _runs(in_order, np.diff(self._shown[in_order]) != 0)
            if len(runs) <= len(rows) / 4:  # one clock runs through all of the stimuli
                yield from runs
                return
        by_stimulus = np.argsort(shown, kind="stable")
        for places in _runs(by_stimulus, np.diff(shown[by_stimulus]) != 0):
            yield from self._split_stimulus(rows[places], is_interrupted=np.diff(places) > 1)

    def _split_stimulus(self, rows: Part, is_interrupted: NDArray[np.bool_]) -> list[Part]:
        times = self._times[rows]
        restarts = clock_restarts(times) if self._are_samples else np.diff(times) < 0
        runs = _runs(rows, restarts | is_interrupted)
        is_jumbled = len(runs) > len(rows) / 2
        if len(runs) == 1 or (is_jumbled and len(rows) >= _MANY_FIXATIONS):
            return [rows]
        if self._are_samples or np.isnan(times).all():
            spans = sorted((self._times[run].min(), self._times[run].max()) for run in runs)
            fit = not any(start < end for (_, end), (start, _) in itertools.pairwise(spans))
            is_one = fit and (self._has_trials or not is_interrupted.any())
        else:
            is_one = self._fit_together(rows) and (self._has_trials or is_jumbled or len(rows) >= _MANY_FIXATIONS)
        if is_one:
            return [rows]
        if restarts.any() and (self._has_trials or not is_interrupted.any()):
            self._reading.note(
                "where its times start again, a new trial begins. If a column tells people or trials apart, "
                "name it with `columns.participant` or `columns.trial`"
            )
        return runs

    def _fit_together(self, rows: Part) -> bool:
        """Whether they could be one person's on one clock."""
        if self._are_samples:
            return bool(np.median(np.diff(self._times[rows])) > 0)
        if np.isnan(self._times[rows]).any():
            return False
        is_repeat = repeats(self._gaze[rows]) & (np.diff(rows) == 1) & (np.diff(self._shown[rows]) == 0)
        fixations = np.sort(self._gaze[rows[np.r_[True, ~is_repeat]]], order="start_ms")
        if self._has_trials and np.ptp(self._shown[rows]) == 0:  # it may be listed again for each AOI that it is in
            fixations = fixations[np.r_[True, ~repeats(fixations)]]
        return not overlapping(fixations["start_ms"], fixations["duration_ms"]).any()


def _runs(rows: Part, breaks: NDArray[np.bool_]) -> list[Part]:
    return np.split(rows, np.flatnonzero(breaks) + 1)
