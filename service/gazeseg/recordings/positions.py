"""An export may have its gaze in several kinds of coordinates, of which one is read."""

from collections.abc import Sequence
from typing import NamedTuple

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Space


class Positions(NamedTuple):
    """One kind. The patterns of its columns have {} for the axis."""

    fixation: str
    gaze: str
    space: Space
    units: str = "pixels"


def choose_positions(table: Table, choices: Sequence[Positions]) -> tuple[Positions, dict[str, int | None]]:
    """The kind whose column the user named; or else the first that has fixations, or samples if those are wanted.

    With it come the places of `x`, `y`, `fixation_x` and `fixation_y`.
    """
    found = [(choice, _pair(table, choice.gaze, "") | _pair(table, choice.fixation, "fixation_")) for choice in choices]
    if table.named("x") is not None:
        x, y = table.role("x"), table.role("y")
        if y is None:
            raise InvalidRecording("name the column of y too, with `columns.y`")
        choice, places = next(((choice, own) for choice, own in found if x in own.values()), (choices[0], {}))
        if "fix" in table.names[x or 0]:
            return choice, {"x": places.get("x"), "y": places.get("y"), "fixation_x": x, "fixation_y": y}
        return choice, {"x": x, "y": y, "fixation_x": None, "fixation_y": None}
    for prefix in ("", "fixation_") if table.reading.options.detect else ("fixation_", ""):
        for choice, places in found:
            if places[f"{prefix}x"] is not None:
                table.take("x", places[f"{prefix}x"])
                table.take("y", places[f"{prefix}y"])
                return choice, places
    raise InvalidRecording("it has no gaze in pixels: export its gaze or fixation points, X and Y")


def _pair(table: Table, pattern: str, prefix: str) -> dict[str, int | None]:
    places = {prefix + axis: table.find(pattern.format(axis)) for axis in "xy"}
    return dict.fromkeys(places) if None in places.values() else places
