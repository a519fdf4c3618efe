"""Small steps that the table readers share."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.names import MEDIA_FILE
from gazeseg.recordings.rows import Rows, rows_of
from gazeseg.recordings.table import Places, Table
from gazeseg.recordings.units import MS_PER_UNIT, UNIT, unit_in
from gazeseg.recordings.variables import VariableColumns

LABELS = ("participant", "trial", "stimulus")
SCROLL = ("scroll_x", "scroll_y")
PARTICIPANT = (
    "(participant|subject|subj|sub|observer|viewer|respondent|worker|proband)(id|name|nr|no|num|number|code)?"
    "|(person|user)(id|name)|[ps]id|vpn?|pp[nt]"
)
TRIAL = "trial(id|index|idx|name|nr|no|n|num|number)?"
STIMULUS = "(stimulus|stimuli|stim|image|img|picture|media)(id|name|file|filename|path)?"
TIME = f"(t|time|timestamp){UNIT}"
SCROLL_X = "(page|window)?(scroll(offset|position|pos)?(x|left)|pagexoffset|xscroll|horizontalscroll)(px)?"
SCROLL_Y = "(page|window)?(scroll(offset|position|pos)?(y|top)?|pageyoffset|yscroll|verticalscroll)(px|percent)?"
MOST_VARIABLES = 200


def fixations_in(frame: pl.DataFrame, start: str = "t", x: str = "x", y: str = "y") -> Rows:
    """With `duration`, and `end` if there is one."""
    ends = {"end_ms": "end"} if "end" in frame else {}
    return _rows(frame, start_ms=start, duration_ms="duration", x=x, y=y, **ends)


def samples_in(frame: pl.DataFrame) -> Rows:
    return _rows(frame, t_ms="t", x="x", y="y")


def _rows(frame: pl.DataFrame, **names: str) -> Rows:
    columns = {name: frame[column] for name, column in names.items()}
    if any(name in frame and frame[name].null_count() < len(frame) for name in SCROLL):
        # Some logs give the scroll only where it changes.
        columns |= {name: frame[name].fill_null(strategy="forward").fill_null(0) for name in SCROLL}
    return rows_of(**{name: values.cast(pl.Float64).to_numpy() for name, values in columns.items()})


def scroll_columns(table: Table) -> Places:
    return {"scroll_x": table.role("scroll_x", SCROLL_X), "scroll_y": table.role("scroll_y", SCROLL_Y)}


def ms_per_unit(table: Table, place: int | None, usual: str) -> float:
    """For a format whose column has a `usual` unit, unless its name gives another."""
    return MS_PER_UNIT[(None if place is None else unit_in(table.header[place])) or usual]


def stimulus_column(table: Table, *patterns: str) -> int | None:
    """A variable has whatever name the experiment gave it, so it may be known only by its values."""
    if (place := table.role("stimulus", *patterns)) is not None or "stimulus" in table.reading.options.columns:
        return place
    images = {}
    for place in range(len(table.header)):
        values = table.first_values(place)
        if sum(bool(MEDIA_FILE.search(value)) for value in values) > len(values) / 2:
            images[tuple(values)] = place
    if len(images) > 1:
        raise several_stimuli("columns", [table.header[place] for place in images.values()])
    return table.take("stimulus", next(iter(images.values()), None))


def several_stimuli(what: str, names: Sequence[str]) -> InvalidRecording:
    choices = " or ".join(f"`columns.stimulus={name.strip()}`" for name in names[:10])
    return InvalidRecording(f"several {what} name images, so say which is the stimulus: pass {choices}")


def variable_columns(table: Table, pattern: str, *taken: Places, of_samples: bool) -> VariableColumns:
    """The further columns whose plain names fit. Among samples, one that changes often from the start is none."""
    used = {place for places in taken for place in places.values()}
    titles: dict[str, int] = {}
    for place, title in enumerate(table.header):
        if place in used or not title.strip() or not re.fullmatch(pattern, table.names[place]):
            continue
        if not of_samples or len(set(table.first_values(place))) <= max(len(table.first_rows) / 20, 5):
            titles.setdefault(title.strip(), place)
    if len(titles) > MOST_VARIABLES:
        table.reading.note(f"only its first {MOST_VARIABLES} further columns can be variables")
    return VariableColumns({place: title for title, place in list(titles.items())[:MOST_VARIABLES]}, table.reading)


def groups(frame: pl.DataFrame, *keys: str) -> Iterator[tuple[tuple[Any, ...], pl.DataFrame]]:
    """In the order of the file."""
    return iter(frame.group_by(keys, maintain_order=True))


def first(frame: pl.DataFrame, column: str) -> Any:
    values = frame[column].drop_nulls()
    return values[0] if len(values) else None


def lower(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.to_lowercase()


def is_false(column: str) -> pl.Expr:
    """In the languages in which spreadsheets most often rewrite it."""
    return lower(column).is_in(["false", "0", "0.0", "0,0", "no", "falsch", "faux", "falso", "onwaar"]).fill_null(False)


def lost_where(condition: pl.Expr, *names: str) -> list[pl.Expr]:
    return [pl.when(~condition.fill_null(False)).then(pl.col(name)).alias(name) for name in names or "xy"]


def lost_at(marker: float, x: str = "x", y: str = "y") -> list[pl.Expr]:
    """Some trackers write one number for both coordinates of a lost eye."""
    return lost_where((pl.col(x) == marker) & (pl.col(y) == marker), x, y)


def between_eyes() -> list[pl.Expr]:
    """`x` and `y` from `left_x`, `right_x` and so on, where either eye may be lost."""
    return [pl.mean_horizontal(f"left_{axis}", f"right_{axis}").alias(axis) for axis in "xy"]
