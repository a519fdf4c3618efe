"""The showings and the fixations of one recording in a `sample_table`. Each is a run of rows."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gazeseg.recordings.columns import SCROLL, first, fixations_in, lower
from gazeseg.recordings.positions import Positions
from gazeseg.recordings.rows import Rows, rows_of
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Message, Showing
from gazeseg.recordings.units import SHORTEST_FIXATION_MS

RECT = ("left", "top", "width", "height")
_FIXATION_KINDS = ["fixation", "visual intake"]
# A tracker writes rows even while the eyes are lost. Where they pause for this long, a part was not exported.
_BREAK_MS = 1000
# One stimulus's end may be logged just after the next one's start.
_TOGETHER_MS = 20


@dataclass
class _Run:
    """Rows of gaze with one stimulus, or with none."""

    rows: slice
    head: dict[str, Any]  # its first row
    last_ms: float
    onset_ms: float
    is_marked: bool  # by an event or a column
    next_ms: float = math.inf  # when the next run began
    is_shown: bool = True


def has_row_per_event(gaze: pl.DataFrame) -> bool:
    """As in an export without the samples' columns."""
    fixations = gaze.filter(pl.col("fixation_x").is_not_null() & pl.col("duration").is_not_null())
    count = fixations.select(pl.struct("index", "fixation_x", "fixation_y").rle_id().n_unique()).item()
    return bool(count > 0.6 * len(fixations) > 0)


class Runs:
    def __init__(self, rows: pl.DataFrame, positions: Positions, table: Table, is_timed: bool = True) -> None:
        """The rows are on one clock."""
        self._positions, self._reading, self._is_timed = positions, table.reading, is_timed
        self._variables = table.variables
        rows = rows if rows["t"].is_sorted() else rows.sort("t", maintain_order=True)
        self._starts, self._ends = (rows["t"].filter(rows[name]).to_numpy() for name in ("is_start", "is_end"))
        events = rows.filter(pl.col("event").is_not_null()).select("t", "event")
        self._messages = [Message(*event) for event in events.iter_rows()]
        self._reading.messages.update(message.text for message in self._messages)
        gaze = rows.filter("is_gaze")
        steps = np.diff(gaze["t"].to_numpy())
        self._step_ms = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0
        is_fast = 0 < self._step_ms < SHORTEST_FIXATION_MS
        self.has_row_per_event = not is_timed or (not is_fast and has_row_per_event(gaze))
        self.gaze = self._with_runs(gaze)
        self._runs = self._runs_in(self.gaze)

    def showings(self, recording: str | None, shown_before: int) -> list[Showing]:
        showings, shown = [], [run for run in self._runs if run.is_shown]
        for number, run in enumerate(shown, shown_before + 1):
            name = run.head["trial"] or (f"{recording}/{number}" if recording else str(number))
            showing = Showing(name, run.head["stimulus"], run.onset_ms, self._end_of(run))
            if self._is_timed and not run.is_marked and (showing.stimulus is None or self.has_row_per_event):
                self._reading.note("times count from each trial's first row, as no event marks the onset")
            self._describe(showing, self.gaze[run.rows])
            since, until = (bisect_left(self._messages, (time_ms,)) for time_ms in (run.onset_ms, showing.end_ms + 1))
            showing.messages = self._messages[since:until]
            showings.append(showing)
        if self._variables:
            lines = self.gaze["line"].to_numpy()
            for showing, own in zip(showings, self._variables.of([lines[run.rows] for run in shown]), strict=True):
                showing.variables = own
        return showings

    def fixations(self) -> Rows:
        is_fixation = lower("kind").is_in(_FIXATION_KINDS).fill_null(pl.col("fixation_x").is_not_null())
        gaze = self.gaze
        if gaze["index"].is_not_null().any():  # then no other row between a fixation's rows can divide it
            gaze = gaze.filter(is_fixation)
            if self._positions.space == "image":  # while no media is shown, it has no position on any
                gaze = gaze.with_columns(map(_filled_where_blank, ("fixation_x", "fixation_y")))
        same = ("duration", "index", "fixation_x", "fixation_y")
        pauses = (pl.col("t").diff() > pl.col("duration").clip(3 * self._step_ms)).fill_null(False).cum_sum()
        gaze = gaze.with_columns(look=pl.struct("kind", *same, pauses=pauses).rle_id()).filter(is_fixation)
        looks = gaze.group_by("look", maintain_order=True).agg(
            pl.col("t", "start", "follows_a_break", *same).first(),
            pl.col(SCROLL).median(),
            pl.col("run").last(),
            last=pl.col("t").last(),
        )
        return fixations_in(
            looks if self.has_row_per_event else self._as_recorded(looks), x="fixation_x", y="fixation_y"
        )

    def _with_runs(self, gaze: pl.DataFrame) -> pl.DataFrame:
        """With each row's `run`, and how many start events came before it as `started`."""
        gaze = gaze.with_columns(
            started=pl.Series(np.searchsorted(self._starts, gaze["t"].to_numpy(), "right")),
            follows_a_break=(pl.col("t").diff() > _BREAK_MS).fill_null(True),
        )
        changes = [pl.col("stimulus", "trial", "started", "is_blank", "onset")]
        # An export of one stimulus has a break between its showings. One of fixations alone has breaks anywhere.
        is_whole = (~gaze.select(lower("kind").is_in(_FIXATION_KINDS)).to_series()).any() and not self.has_row_per_event
        if is_whole and not len(self._starts) and gaze["stimulus"].is_not_null().any():
            changes.append(pl.col("follows_a_break").cum_sum())
        gaze = gaze.with_columns(run=pl.struct(changes).rle_id())
        scrolls = [name for name in SCROLL if gaze[name].is_not_null().any()]
        return gaze.with_columns(pl.col(name).forward_fill().over("run").fill_null(0) for name in scrolls)

    def _runs_in(self, gaze: pl.DataFrame) -> list[_Run]:
        firsts = np.flatnonzero(np.diff(gaze["run"].to_numpy().astype(int), prepend=-1)).tolist()
        self._reading.file.check_size("trials", len(firsts) // 2)
        runs: list[_Run] = []
        for head, at, after in zip(gaze[firsts].rows(named=True), firsts, [*firsts[1:], len(gaze)], strict=False):
            before = runs[-1] if runs else None
            run = _Run(slice(at, after), head, gaze["t"][after - 1], head["t"], False, is_shown=not head["is_blank"])
            has_start = head["started"] > (before.head["started"] if before else 0)
            if has_start:
                started_ms = float(self._starts[head["started"] - 1])
                if head["t"] - started_ms < _BREAK_MS or self.has_row_per_event:
                    run.onset_ms, run.is_marked = started_ms, True
            if before:
                before.next_ms = run.onset_ms
                if has_start and before.head["stimulus"] == head["stimulus"] and self._is_lead_in(before):
                    before.is_shown = False
            if head["onset"] is not None:
                run.onset_ms, run.is_marked = head["onset"], True
            runs.append(run)
        return runs

    def _is_lead_in(self, run: _Run) -> bool:
        """Rows may carry a stimulus's name before the event that starts it."""
        started, ended = run.head["started"], np.searchsorted(self._ends, run.head["t"], "right")
        if not started:
            return bool(ended) or run.next_ms - run.head["t"] < _BREAK_MS
        return bool(ended and self._ends[ended - 1] > self._starts[started - 1] + _TOGETHER_MS)

    def _end_of(self, run: _Run) -> float:
        """At its event, or at the next run; but with its own rows if nothing follows soon."""
        marked = np.searchsorted(self._ends, run.onset_ms + _TOGETHER_MS)
        end = float(min(run.next_ms, self._ends[marked])) if marked < len(self._ends) else run.next_ms
        has_event = marked < len(self._ends) and end == self._ends[marked]
        if self.has_row_per_event or end - run.last_ms <= (_BREAK_MS if has_event else 3 * self._step_ms):
            return end
        return run.last_ms + max(self._step_ms, 1)

    def _as_recorded(self, looks: pl.DataFrame) -> pl.DataFrame:
        """A stated start or duration holds if the rows bear it out.

        The first fixation of an exported part may have begun before it, and one that is on media may go on to the next.
        """
        slack, stated = 2 * self._step_ms, pl.col("duration")
        is_start_stated = ((pl.col("start") - pl.col("t")).abs() <= slack).fill_null(False)
        start = pl.when(is_start_stated).then("start").otherwise("t")
        seen = pl.col("last") - pl.col("t") + self._step_ms
        goes_on = (pl.col("index") == pl.col("index").shift(1)).fill_null(False)
        began_here = is_start_stated | ~(pl.col("follows_a_break") | goes_on)
        has_room = (stated <= pl.col("t").shift(-1) - start + slack).fill_null(is_start_stated)
        lacks_rows = (stated > seen) & began_here & has_room
        duration = pl.when(((stated - seen).abs() <= slack) | lacks_rows).then(stated).otherwise(seen)
        # The next stimulus does not get a sliver of a fixation that none of its rows has.
        next_ms = pl.Series([self._runs[run].next_ms for run in looks["run"]], dtype=pl.Float64)
        return looks.with_columns(t=start, duration=pl.min_horizontal(duration, next_ms - start))

    def _describe(self, showing: Showing, rows: pl.DataFrame) -> None:
        space, units = self._positions.space, self._positions.units
        if accuracy := first(rows, "accuracy"):
            showing.viewing["accuracy_deg"] = accuracy
        if units != "pixels":
            showing.frame["units"] = units
        if units != "pixels" or space == "camera":
            return
        if space == "image":  # only the size at which it was shown matters
            rows = rows.with_columns(left=0.0, top=0.0)
        rects = rows_of(t_ms=rows["t"].to_numpy(), **{side: rows[side].to_numpy() for side in RECT})
        rects = rects[(rects["width"] > 0) & (rects["height"] > 0) & ~np.isnan(rects["left"] + rects["top"])]
        rects = rects[np.any([np.diff(rects[side], prepend=np.nan) != 0 for side in RECT], axis=0)]
        screen = [first(rows, "screen_width"), first(rows, "screen_height")]
        if all(screen) and (space == "screen" or len(rects)):
            showing.frame["screen"] = screen
        if len(rects):
            showing.frame["image_rect"] = [float(rects[side][0]) for side in RECT]
        if len(rects) > 1:
            showing.moves = rects


def _filled_where_blank(name: str) -> pl.Expr:
    filled = pl.col(name).backward_fill().forward_fill().over("index")
    return pl.when("is_blank").then(filled).otherwise(name).alias(name)
