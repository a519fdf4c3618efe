"""A log of how far a page was scrolled, with a row for each change, on the clock of the gaze that it belongs to."""

import re

from gazeseg.recordings.columns import (
    PARTICIPANT,
    SCROLL,
    SCROLL_X,
    SCROLL_Y,
    STIMULUS,
    TIME,
    TRIAL,
    groups,
    scroll_columns,
)
from gazeseg.recordings.options import Role
from gazeseg.recordings.reading import Scrolling
from gazeseg.recordings.rows import rows_of
from gazeseg.recordings.table import Table
from gazeseg.recordings.units import MS_PER_UNIT, unit_in

TITLE = "scroll log"
_LABELS: dict[Role, str] = {"participant": PARTICIPANT, "trial": TRIAL, "stimulus": STIMULUS}


def recognises(table: Table) -> bool:
    """A table of gaze whose columns have yet to be named is none."""
    if any(re.search("gaze|fix|dur", name) for name in table.names):
        return False
    has_time = table.has(TIME) or table.named("time") is not None
    return has_time and any(place is not None for place in (table.find(SCROLL_X, SCROLL_Y), table.named("scroll_y")))


def read(table: Table) -> None:
    """The user's names for columns are for the gaze, and apply here only where the log has them too."""
    time = table.named_or_usual("time", TIME)
    labels: dict[str, int | None] = {}
    for role, pattern in _LABELS.items():
        labels[role] = table.take(role, table.named_or_usual(role, pattern))
    if not table.first_rows:  # nobody scrolled
        table.reading.scrolling.append(Scrolling(None, None, None, rows_of(t_ms=[], scroll_x=0, scroll_y=0), True))
        return
    frame = table.read({"t": table.take("time", time), **scroll_columns(table)}, labels).drop_nulls("t")
    unit = unit_in(table.header[time or 0]) or table.reading.options.time_unit
    table.reading.file.check_size("trials", frame.select(*labels).n_unique())
    for (participant, trial, stimulus), rows in groups(frame.sort("t", maintain_order=True), *labels):
        scroll = {name: rows[name].forward_fill().fill_null(0).to_numpy() for name in SCROLL}
        changes = rows_of(t_ms=rows["t"].to_numpy() * MS_PER_UNIT[unit or "ms"], **scroll)
        table.reading.scrolling.append(Scrolling(participant, trial, stimulus, changes, has_unit=unit is not None))
