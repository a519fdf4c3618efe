"""Small steps that the table readers share."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from gazeseg.recordings.trial import Rows, fixation_rows, sample_rows


def fixations_in(frame: pl.DataFrame, start: str = "t", duration: str = "duration", x: str = "x", y: str = "y") -> Rows:
    return fixation_rows(frame.select(start, duration, x, y).cast(pl.Float64).to_numpy(writable=True))


def samples_in(frame: pl.DataFrame) -> Rows:
    """From the columns `t`, `x` and `y`."""
    return sample_rows(frame.select("t", "x", "y").cast(pl.Float64).to_numpy(writable=True))


def groups(frame: pl.DataFrame, *keys: str) -> Iterator[tuple[tuple[Any, ...], pl.DataFrame]]:
    """In the order of the file."""
    return iter(frame.group_by(keys, maintain_order=True))


def first(frame: pl.DataFrame, column: str) -> Any:
    values = frame[column].drop_nulls()
    return values[0] if len(values) else None


def all_known(frame: pl.DataFrame, *columns: str) -> list[Any] | None:
    values = [first(frame, column) for column in columns]
    return None if None in values else values


def is_false(column: str) -> pl.Expr:
    """In the languages in which spreadsheets most often rewrite it."""
    words = ["false", "0", "0.0", "0,0", "no", "falsch", "faux", "falso", "onwaar"]
    return pl.col(column).cast(pl.String).str.to_lowercase().is_in(words).fill_null(False)


def lost_where(condition: pl.Expr) -> list[pl.Expr]:
    return [pl.when(~condition.fill_null(False)).then(pl.col(axis)).alias(axis) for axis in "xy"]


def unit_in(name: str) -> str | None:
    """The unit that ends a column's plain name."""
    for unit, pattern in (
        ("ms", "ms|msec|millis|milliseconds"),
        ("us", "us|usec|microseconds"),
        ("ns", "ns|nanoseconds"),
        ("s", "s|sec|secs|seconds"),
    ):
        if re.search(f"(?:^t|time|stamp|start|end|onset|duration|dur)(?:{pattern})$", name):
            return unit
    return None
