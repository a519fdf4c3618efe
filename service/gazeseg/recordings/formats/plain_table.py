"""Any other table, with a row per fixation or per sample. The user can name its columns."""

from collections.abc import Iterator

import polars as pl

from gazeseg.errors import NoRecording
from gazeseg.recordings import trial_table
from gazeseg.recordings.columns import PARTICIPANT, STIMULUS, TIME, TRIAL, stimulus_column
from gazeseg.recordings.options import Role
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Timeline
from gazeseg.recordings.units import UNIT

TITLE = "table"
_PIXELS = "(px|pix|pixels?|pos|position)?"
_FIXATION, _GAZE, _BARE = (f"({words}){{0}}{_PIXELS}" for words in ("fix|fixation", "gaze", "pos|position|"))
_NO_PIXELS = "(fix|fixation|gaze)?{0}(percent|deg|degrees|dva|mm|cm)"
_ONE_EYE = f"(gaze|eye)?({{1}}|{{2}})(gaze|eye)?{{0}}{_PIXELS}|(gaze|eye)?{{0}}({{1}}|{{2}})"
# Of several patterns, the first that a column has is taken.
_TIMES: dict[Role, tuple[str, ...]] = {
    "time": (TIME,),
    "start": (f"(fix|fixation)(start|onset)(time|t)?{UNIT}", f"start(time|t)?{UNIT}"),
    "end": (f"(fix|fixation)(end|offset)(time|t)?{UNIT}", f"(end|offset)(time|t)?{UNIT}"),
    "duration": (f"(fix|fixation)(duration|dur){UNIT}", f"(duration|dur){UNIT}"),
    "onset": (f"(stimulus|stim|image)(onset|start)(time)?{UNIT}", f"trial(onset|start)(time)?{UNIT}"),
    "stimulus_end": (f"(stimulus|stim|image)(offset|end)(time)?{UNIT}",),
}
_AXES: tuple[Role, Role] = ("x", "y")


def recognises(table: Table) -> bool:
    if table.reading.options.columns.keys() & _AXES:
        return all(table.named(axis) is not None or table.has(_BARE.format(axis)) for axis in _AXES) and (
            table.named("x") is not None or table.named("y") is not None
        )
    patterns = (_FIXATION, _GAZE, _BARE, _NO_PIXELS)
    return any(table.has(*(pattern.format(axis) for axis in _AXES)) for pattern in patterns) or bool(_eyes(table))


def read(table: Table) -> Iterator[Timeline]:
    return trial_table.timelines(read_rows(table), table, "surface")


def read_rows(table: Table) -> pl.DataFrame:
    times = _times(table)
    has_fixations = times["duration"] is not None or times["end"] is not None
    positions = _positions(table, has_fixations)
    texts = {
        "participant": table.role("participant", PARTICIPANT, "recordingsessionlabel"),
        "trial": table.role("trial", TRIAL),
        "stimulus": stimulus_column(table, STIMULUS),
    }
    return trial_table.read_rows(table, times | positions, texts)


def _times(table: Table) -> dict[str, int | None]:
    columns = table.reading.options.columns
    named = {table.named(role) for role in columns}
    places: dict[str, int | None] = {}
    for role, patterns in _TIMES.items():
        # A column has one role, and the user's word comes first.
        is_taken = role not in columns and table.find(*patterns) in named
        places[role] = None if is_taken else table.role(role, *patterns)
    if columns.get("duration") == "" and "end" not in columns and places["time"] is not None:
        places["start"] = places["end"] = None  # the rows are samples
    has_fixations = places["duration"] is not None or places["end"] is not None
    # A bare `onset` is the stimulus's where another column has the times, and otherwise each fixation's.
    if (bare := table.find(f"onset(time)?{UNIT}")) is not None and bare not in places.values():
        has_clock = places["start"] is not None or (places["time"] is not None and not has_fixations)
        role = "onset" if has_clock else "start"
        if places[role] is None and role not in columns:
            places[role] = table.take(role, bare)
    start, time = places.pop("start"), places.pop("time")
    places["t"] = time if start is None else start
    if places["t"] is None and places["duration"] is None:
        raise NoRecording(
            "it needs durations for fixations or times for samples: name one with `columns.duration` or `columns.time`"
        )
    return places


def _positions(table: Table, has_fixations: bool) -> dict[str, int | None]:
    """A bare `x` beside one of gaze is a mouse's or a target's. A `fix_x` that never changes is a cross's."""
    values = table.first_values(table.find(_FIXATION.format("x")) or 0)
    is_cross = len(values) > 2 and len(set(values)) == 1
    patterns = (_FIXATION, _GAZE, _BARE) if has_fixations and not is_cross else (_GAZE, _BARE, _FIXATION)
    places: dict[str, int | None] = {
        axis: table.role(axis, *(pattern.format(axis) for pattern in (*patterns, _NO_PIXELS))) for axis in _AXES
    }
    if None not in places.values():
        return places
    if has_fixations or not (eyes := _eyes(table)):
        raise NoRecording("name the columns of its positions with `columns.x` and `columns.y`")
    return places | eyes


def _eyes(table: Table) -> dict[str, int | None]:
    places = {
        f"{eye}_{axis}": table.find(_ONE_EYE.format(axis, eye, eye[0])) for eye in ("left", "right") for axis in _AXES
    }
    return {} if None in places.values() else places
