"""A table's further columns. One that stays the same within a trial is a variable."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeseg.names import MEDIA_FILE, listed
from gazeseg.recordings.reading import Reading

_EMPTY = -1
# A column that changes within more of the trials than this is of the gaze, and not of the trial.
_MOST_VARYING_SHARE = 0.1
_PERSONAL = re.compile(
    r"""
    \w(@|%40)[\w-]+\.\w                         # an e-mail address
    | (?<![\d.])\d{1,3}(\.\d{1,3}){3}(?![\d.])  # an IP address
    | ^(?=[\da-f:]{3,39}$)(.*::|(.*:){7})       # one of IPv6
    | ^\+\d[\d\ ()-]{8,}$                       # a telephone number
    | ^Mozilla/                                 # a browser's description
    | [\\/](users|home)[\\/]                    # a path in a home folder
    """,
    re.IGNORECASE | re.VERBOSE,
)
_VALUE = pl.col("value").str.normalize("NFKC")
# Single letters, as in a and A, may be two conditions.
_ONE_SPELLING = pl.when(_VALUE.str.len_chars() > 1).then(_VALUE.str.to_lowercase()).otherwise(_VALUE)


class _Changes(NamedTuple):
    lines: NDArray[np.uint32]
    codes: NDArray[np.int64]  # places in `values`
    values: list[str]


class VariableColumns:
    """Keeps only where each column changes, since a whole column of a large export would take much memory."""

    def __init__(self, titles: Mapping[int, str], reading: Reading) -> None:
        """`titles` are by each column's place."""
        self.titles, self._reading = titles, reading
        self.is_read = False
        self._pieces: dict[int, list[pl.DataFrame]] = {place: [] for place in titles}

    def add(self, chunk: pl.DataFrame) -> None:
        """It has `line`, and each column as c0, c1 and so on."""
        if not self.titles or not len(chunk):
            return
        columns = pl.col(f"c{place}" for place in self.titles)
        is_constant = chunk.select(columns.eq_missing(columns.first()).all()).row(0)
        for (place, pieces), constant in zip(self._pieces.items(), is_constant, strict=True):
            values = chunk[f"c{place}"]
            if constant and pieces and pieces[-1]["value"][-1] == values[0]:
                continue
            changes = (values.rle_id().diff().fill_null(1) > 0).arg_true()
            # A copy, or it would keep the whole chunk.
            copied = pl.Series("value", values[changes].to_list(), pl.String)
            pieces.append(pl.DataFrame([chunk["line"][changes], copied]))

    def of(self, trials: Sequence[NDArray[np.uint32]]) -> list[dict[str, str]]:
        """The variables of each trial, which is given by the lines of its rows. Empty cells change nothing."""
        found: list[dict[str, str]] = [{} for _ in trials]
        if not trials or not self.titles:
            return found
        lines, starts = np.concatenate(trials), np.cumsum([0, *map(len, trials[:-1])])
        span = np.array([lines.min(), lines.max()])
        for title, changes in self._changes.items():
            first, last = changes.lines.searchsorted(span, "right").tolist()
            if first == last:
                if (code := changes.codes[first - 1]) != _EMPTY:
                    for own in found:
                        own[title] = changes.values[code]
                continue
            codes = changes.codes[np.searchsorted(changes.lines, lines, "right") - 1]
            highest = np.maximum.reduceat(codes, starts)
            lowest = np.minimum.reduceat(np.where(codes == _EMPTY, len(changes.values), codes), starts)
            self._reading.varying[title] += int(((lowest != highest) & (highest != _EMPTY)).sum())
            for at in np.flatnonzero((lowest == highest) & (highest != _EMPTY)).tolist():
                found[at][title] = changes.values[highest[at]]
        return found

    @cached_property
    def _changes(self) -> dict[str, _Changes]:
        found = {}
        for place, pieces in self._pieces.items():
            changes = pl.concat(pieces).with_columns(pl.col("value").str.strip_chars().replace("", None))
            changes = changes.with_columns(key=_ONE_SPELLING)
            distinct = changes.drop_nulls("value").unique("key", keep="first", maintain_order=True)
            codes = changes["key"].cast(pl.Enum(distinct["key"])).to_physical().cast(pl.Int64).fill_null(_EMPTY)
            values = distinct["value"].to_list()
            found[self.titles[place]] = _Changes(changes["line"].to_numpy(), codes.to_numpy(), values)
        return found


def settle_variables(reading: Reading) -> None:
    """Once all of the file's trials are known."""
    with_several = sum(trial.gaze is not None and len(trial.gaze) > 1 for trial in reading.trials)
    dropped = {title for title, count in reading.varying.items() if count > _MOST_VARYING_SHARE * with_several}
    for title, count in reading.varying.items():
        if count and title not in dropped:
            reading.note(f"its column {title!r} changes within a few trials, and is left empty for those")
        elif 0 < count <= with_several / 2:
            reading.note(f"its column {title!r} changes within some trials, and so is no variable")
    pairs = {pair for trial in reading.trials for pair in trial.showing.variables.items()}
    if personal := sorted(
        {title for title, value in pairs if _PERSONAL.search(value[:500]) and not MEDIA_FILE.search(value)}
    ):
        reading.note(f"no table gets {listed(personal, 10)}, which could identify a person or their computer")
        dropped.update(personal)
    for trial in reading.trials:
        showing = trial.showing
        showing.variables = {title: value for title, value in showing.variables.items() if title not in dropped}
        reading.add_variables(showing.variables)
    reading.columns |= {title: True for title in reading.variables if title in reading.columns}
