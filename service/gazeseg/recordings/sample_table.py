"""Exports with a row for each sample of a whole recording, on which the stimulus and the fixation are repeated."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.columns import (
    SCROLL,
    first,
    fixations_in,
    groups,
    lower,
    ms_per_unit,
    samples_in,
    scroll_columns,
)
from gazeseg.recordings.rows import Column, Rows, rows_of
from gazeseg.recordings.showing_rows import clock_restarts
from gazeseg.recordings.table import Places, Table
from gazeseg.recordings.timeline import Showing, Space, Timeline
from gazeseg.recordings.units import MS_PER_UNIT, SHORTEST_FIXATION_MS, SHORTEST_STEP_MS, unit_in, unit_that_fits

RECT = ("left", "top", "width", "height")
# What a reader's frame may have beside `t`, and what stands for each that it has not.
_DEFAULTS: dict[str, pl.Expr] = {
    **dict.fromkeys(
        ("x", "y", "fixation_x", "fixation_y", "duration", "index", "start", "onset", *RECT, *SCROLL),
        pl.lit(None, pl.Float64),
    ),
    **dict.fromkeys(("screen_width", "screen_height", "accuracy"), pl.lit(None, pl.Float64)),
    **dict.fromkeys(("participant", "recording", "trial", "stimulus", "kind"), pl.lit(None, pl.String)),
    "is_gaze": pl.lit(True),  # not an event's row, or another sensor's
    **dict.fromkeys(("is_start", "is_end", "is_blank"), pl.lit(False)),  # of a stimulus
}
_FIXATION_KINDS = ["fixation", "visual intake"]
_LONGEST_WAIT_MS = 1000
_TOGETHER_MS = 20


class Positions(NamedTuple):
    """One kind of coordinates. The patterns have {} for the axis."""

    fixation: str
    gaze: str
    space: Space
    units: str = "pixels"


def choose_positions(table: Table, choices: Sequence[Positions]) -> tuple[Positions, dict[str, int | None]]:
    """The kind whose column the user named; or else the first that has fixations, or samples if those are wanted."""

    def places_of(choice: Positions) -> dict[str, int | None]:
        patterns = {"fixation_{}": choice.fixation, "{}": choice.gaze}
        pairs = {name: [table.find(pattern.format(axis)) for axis in "xy"] for name, pattern in patterns.items()}
        return {
            name.format(axis): None if None in pair else place
            for name, pair in pairs.items()
            for axis, place in zip("xy", pair, strict=True)
        }

    found = [(choice, places_of(choice)) for choice in choices]
    if table.named("x") is not None:
        x, y = table.role("x"), table.role("y")
        if y is None:
            raise InvalidRecording("name the column of y too, with `columns.y`")
        choice, places = next((each for each in found if x in each[1].values()), (choices[0], {}))
        if "fix" in table.names[x or 0]:
            return choice, {"x": places.get("x"), "y": places.get("y"), "fixation_x": x, "fixation_y": y}
        return choice, {"x": x, "y": y, "fixation_x": None, "fixation_y": None}
    for wanted in ("x", "fixation_x") if table.reading.options.detect else ("fixation_x", "x"):
        for choice, places in found:
            if places[wanted] is not None:
                table.take("x", places[wanted])
                table.take("y", places[wanted.removesuffix("x") + "y"])
                return choice, places
    raise InvalidRecording("it has no gaze in pixels: export its gaze or fixation points, X and Y")


def common_columns(table: Table) -> tuple[Places, Places]:
    """The numbers and texts that no maker exports, but that a lab may add."""
    return {"onset": table.role("onset"), **scroll_columns(table)}, {"trial": table.role("trial")}


def named_by_events(frame: pl.DataFrame) -> pl.DataFrame:
    """For an export with no stimulus column: a row's stimulus is the `event_value` of the last start before it."""
    stimulus = pl.when("is_start").then(pl.col("event_value").cast(pl.String)).forward_fill()
    return frame.with_columns(stimulus=stimulus.over("participant", "recording"))


def in_ms(frame: pl.DataFrame, table: Table, numbers: Places) -> pl.DataFrame:
    """With every column that a reader may leave out."""
    frame = frame.with_columns(**{name: value for name, value in _DEFAULTS.items() if name not in frame})
    frame = frame.with_columns(pl.col("is_gaze", "is_start", "is_end", "is_blank").fill_null(False))
    frame = frame.with_columns(pl.col("duration") * ms_per_unit(table, numbers.get("duration"), "ms"))
    if numbers["t"] is None:
        return frame
    frame = frame.drop_nulls("t")
    unit = unit_in(table.header[numbers["t"]]) or table.reading.options.time_unit or _unit_of(frame)
    return frame.with_columns(pl.col("t", "start", "onset") * MS_PER_UNIT[unit])


def _unit_of(frame: pl.DataFrame) -> str:
    """By the steps between samples or, where there is a row per fixation, between those."""
    gaze = frame.head(100_000).filter("is_gaze")
    least_ms = SHORTEST_FIXATION_MS if _has_row_per_event(gaze) else SHORTEST_STEP_MS
    return unit_that_fits(gaze["t"].diff(), least_ms) or "ms"


def _has_row_per_event(gaze: pl.DataFrame) -> bool:
    fixations = gaze.filter(pl.col("fixation_x").is_not_null() & pl.col("duration").is_not_null())
    runs = fixations.select(pl.struct("index", "fixation_x", "fixation_y").rle_id().n_unique()).item()
    return bool(runs > 0.6 * len(fixations) > 0)


def timelines(frame: pl.DataFrame, table: Table, positions: Positions, places: Places) -> Iterator[Timeline]:
    """`frame` is from `in_ms`. `places` say whether it has samples, in `x`, and fixations, in `fixation_x`."""
    if frame["t"].is_null().all():
        yield from _untimed(frame, table, positions)
        return
    has_names = frame["stimulus"].is_not_null().any()
    if has_names:
        frame = frame.with_columns(pl.col("is_blank") | pl.col("stimulus").is_null())
    for (participant, recording), own in groups(frame, "participant", "recording"):
        restarts = np.r_[False, clock_restarts(own["t"].to_numpy())]
        shown = 0
        for part in own.with_columns(clock=restarts.cumsum()).partition_by("clock") if restarts.any() else [own]:
            rows = _Recording(part, positions)
            showings = rows.showings(f"{recording}/" if recording else "", shown, table)
            shown += len(showings)
            yield Timeline(
                participant,
                showings,
                None if places["fixation_x"] is None else rows.fixations(),
                None if places["x"] is None or rows.has_row_per_event else samples_in(rows.gaze),
                positions.space,
                recording=recording or "",
            )


class _Recording:
    """The rows on one clock."""

    def __init__(self, rows: pl.DataFrame, positions: Positions) -> None:
        self._positions = positions
        rows = rows if rows["t"].is_sorted() else rows.sort("t", maintain_order=True)
        self._starts, self._ends = (rows["t"].filter(rows[name]).to_numpy() for name in ("is_start", "is_end"))
        gaze = rows.filter("is_gaze")
        self._times: Column = gaze["t"].to_numpy()
        steps = np.diff(self._times)
        self._step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0
        self.has_row_per_event = not 0 < self._step < SHORTEST_FIXATION_MS and _has_row_per_event(gaze)
        gaze = gaze.with_columns(started=pl.Series(np.searchsorted(self._starts, self._times, "right")))
        gaze = gaze.with_columns(follows_a_break=(pl.col("t").diff() > _LONGEST_WAIT_MS).fill_null(True))
        self.gaze = gaze.with_columns(run=pl.struct("stimulus", "trial", "started", "is_blank", "onset").rle_id())
        self._runs = self.gaze["run"].to_numpy()
        self._firsts = np.flatnonzero(np.diff(self._runs, prepend=-1))
        self._heads = self.gaze[self._firsts].rows(named=True)
        self._onsets = [self._onset_of(run) for run in range(len(self._heads))]
        self._limits = np.array([self._limit_of(run) for run in range(len(self._heads))])

    def showings(self, prefix: str, shown_before: int, table: Table) -> list[Showing]:
        showings: list[Showing] = []
        for run, head in enumerate(self._heads):
            if head["is_blank"] or self._is_lead_in(run):
                continue
            name = head["trial"] or f"{prefix}{shown_before + len(showings) + 1}"
            showing = Showing(name, head["stimulus"], self._onsets[run], self._end_of(run))
            if head["stimulus"] is None and head["onset"] is None and not head["started"]:
                table.reading.note("times count from its first row, as it marks no stimulus's onset")
            self._describe(showing, self.gaze[self._firsts[run] : self._after(run)])
            showings.append(showing)
            table.reading.file.check_size("trials", len(showings))
        return showings

    def fixations(self) -> Rows:
        is_fixation = lower("kind").is_in(_FIXATION_KINDS).fill_null(pl.col("fixation_x").is_not_null())
        gaze, position = self.gaze, pl.col("fixation_x", "fixation_y")
        if gaze["index"].is_not_null().any():  # then no other row between a fixation's rows can divide it
            gaze = gaze.filter(is_fixation)
            if self._positions.space == "image":  # while no media is shown, it has no position on any
                gaze = gaze.with_columns(map(_filled_where_blank, ("fixation_x", "fixation_y")))
        gaze = gaze.with_columns(look=pl.struct("kind", "duration", "index", position).rle_id()).filter(is_fixation)
        looks = gaze.group_by("look", maintain_order=True).agg(
            pl.col("t", "start", "duration", "index", "fixation_x", "fixation_y", "follows_a_break").first(),
            pl.col(SCROLL).median(),
            pl.col("run").last(),
            last=pl.col("t").last(),
        )
        if not self.has_row_per_event:
            looks = self._as_recorded(looks)
        return fixations_in(looks, x="fixation_x", y="fixation_y")

    def _as_recorded(self, looks: pl.DataFrame) -> pl.DataFrame:
        """A stated start or duration holds if the rows bear it out.

        The first fixation of an exported part may have begun before it, and one that is on media may go on to the next.
        """
        slack, stated = 2 * self._step, pl.col("duration")
        is_start_stated = ((pl.col("start") - pl.col("t")).abs() <= slack).fill_null(False)
        start = pl.when(is_start_stated).then("start").otherwise("t")
        seen = pl.col("last") - pl.col("t") + self._step
        began_here = is_start_stated | ~(
            pl.col("follows_a_break") | (pl.col("index") == pl.col("index").shift(1)).fill_null(False)
        )
        has_room = (stated <= pl.col("t").shift(-1) - start + slack).fill_null(is_start_stated)
        lacks_rows = (stated > seen) & began_here & has_room
        duration = pl.when(((stated - seen).abs() <= slack) | lacks_rows).then(stated).otherwise(seen)
        # The next stimulus does not get a sliver of a fixation that none of its rows has.
        limit = pl.Series(self._limits[looks["run"].to_numpy()])
        return looks.with_columns(t=start, duration=pl.min_horizontal(duration, limit - start))

    def _after(self, run: int) -> int:
        return int(self._firsts[run + 1]) if run + 1 < len(self._firsts) else len(self._times)

    def _onset_of(self, run: int) -> float:
        head = self._heads[run]
        if head["onset"] is not None:
            return float(head["onset"])
        is_first_since_start = head["started"] > (self._heads[run - 1]["started"] if run else 0)
        if is_first_since_start:
            started = self._starts[head["started"] - 1]
            if head["t"] - started < _LONGEST_WAIT_MS or self.has_row_per_event:
                return float(started)
        return float(head["t"])

    def _limit_of(self, run: int) -> float:
        """When the next began."""
        if run + 1 == len(self._heads):
            return math.inf
        following = self._heads[run + 1]
        return following["t"] if following["onset"] is not None else self._onsets[run + 1]

    def _end_of(self, run: int) -> float:
        last = self._times[self._after(run) - 1]
        # Where rows pause for long, only a part of the recording was exported.
        end = min(self._limits[run], math.inf if self.has_row_per_event else last + max(3 * self._step, 1))
        marked = np.searchsorted(self._ends, self._onsets[run] + _TOGETHER_MS)
        return float(min(end, self._ends[marked]) if marked < len(self._ends) else end)

    def _is_lead_in(self, run: int) -> bool:
        """Rows may carry a stimulus's name before the event that starts it."""
        head = self._heads[run]
        if run + 1 == len(self._heads) or self._heads[run + 1]["stimulus"] != head["stimulus"]:
            return False
        ended = np.searchsorted(self._ends, head["t"], "right")
        if not head["started"]:
            return bool(ended) or self._limits[run] - head["t"] < _LONGEST_WAIT_MS
        return bool(ended and self._ends[ended - 1] > self._starts[head["started"] - 1] + _TOGETHER_MS)

    def _describe(self, showing: Showing, rows: pl.DataFrame) -> None:
        screen = [first(rows, "screen_width"), first(rows, "screen_height")]
        if accuracy := first(rows, "accuracy"):
            showing.viewing["accuracy_deg"] = accuracy
        if self._positions.units != "pixels":
            showing.frame["units"] = self._positions.units
            return
        if all(screen) and self._positions.space == "screen":
            showing.frame["screen"] = screen
        if self._positions.space == "image":
            rows = rows.with_columns(left=0.0, top=0.0)
        rects = rows.select("t", *RECT).drop_nulls().filter((pl.col("width") > 0) & (pl.col("height") > 0))
        rects = rects.filter(pl.struct(RECT).rle_id().diff().fill_null(1) > 0)
        if len(rects) and self._positions.space != "camera":
            showing.frame |= {"image_rect": list(rects.select(RECT).row(0))} | (
                {"screen": screen} if all(screen) else {}
            )
        if len(rects) > 1:
            showing.moves = rows_of(t_ms=rects["t"].to_numpy(), **{side: rects[side].to_numpy() for side in RECT})


def _filled_where_blank(name: str) -> pl.Expr:
    filled = pl.col(name).backward_fill().forward_fill().over("index")
    return pl.when("is_blank").then(filled).otherwise(name).alias(name)


def _untimed(frame: pl.DataFrame, table: Table, positions: Positions) -> Iterator[Timeline]:
    """With no clock, the rows still give each fixation's place and duration."""
    if frame["duration"].is_null().all() or frame["fixation_x"].is_null().all():
        raise InvalidRecording("it has no times: export a timestamp too, or name one with `columns.time`")
    table.reading.note("it has no start times, so dwell and the time to first fixation are unknown")
    has_names = frame["stimulus"].is_not_null().any()
    for (participant, recording), own in groups(frame.filter("is_gaze"), "participant", "recording"):
        own = own.with_columns(t=pl.int_range(pl.len()).cast(float), is_start=False, is_end=False)
        rows = _Recording(own.with_columns(pl.col("is_blank") | (pl.col("stimulus").is_null() & has_names)), positions)
        rows.has_row_per_event = True  # so that the durations stand as they are
        fixations, showings = rows.fixations(), rows.showings(f"{recording}/" if recording else "", 0, table)
        unshown = len(fixations)
        for showing in showings:
            own_fixations = fixations[
                (fixations["start_ms"] >= showing.onset_ms) & (fixations["start_ms"] < showing.end_ms)
            ]
            own_fixations["start_ms"], unshown = math.nan, unshown - len(own_fixations)
            if showing.moves is not None:
                raise InvalidRecording("its picture moves, but it has no times: export a timestamp too")
            showing.onset_ms, showing.end_ms = 0, math.inf
            yield Timeline(participant, [showing], own_fixations, space=positions.space, recording=recording or "")
        table.reading.left_out["no_stimulus"] += unshown
