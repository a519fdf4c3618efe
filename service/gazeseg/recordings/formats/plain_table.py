"""Any other table, with a row per fixation or per sample. The user can name its columns."""

from collections.abc import Iterator

from gazeseg.errors import NoRecording
from gazeseg.recordings import trial_table
from gazeseg.recordings.columns import PARTICIPANT, STIMULUS, TIME, TRIAL, stimulus_column
from gazeseg.recordings.options import Role
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Timeline
from gazeseg.recordings.units import UNIT

TITLE = "table"
_NUMBERS: dict[Role, str] = {
    "x": "(fix|fixation|gaze|pos|position)?x(px|pix|pixels?|pos|position)?",
    "y": "(fix|fixation|gaze|pos|position)?y(px|pix|pixels?|pos|position)?",
    "time": TIME,
    "start": f"((fix|fixation)?start|(fix|fixation)onset)(time|t)?{UNIT}",
    "end": f"(fix|fixation)?(end|offset)(time|t)?{UNIT}",
    "duration": f"(fix|fixation)?(duration|dur){UNIT}",
    "onset": f"(stimulus|stim|image|trial)(onset|start)(time)?{UNIT}",
    "stimulus_end": f"(stimulus|stim|image)(offset|end)(time)?{UNIT}",
}


def recognises(table: Table) -> bool:
    axes: tuple[Role, Role] = ("x", "y")
    columns = table.reading.options.columns
    return all(table.named(axis) is not None if axis in columns else table.has(_NUMBERS[axis]) for axis in axes)


def read(table: Table) -> Iterator[Timeline]:
    columns = table.reading.options.columns
    named = {table.named(role) for role in columns}
    places: dict[str, int | None] = {}
    for role, pattern in _NUMBERS.items():
        # A column has one role, and the user's word comes first.
        is_taken = role not in columns and table.find(pattern) in named
        places[role] = None if is_taken else table.role(role, pattern)
    if columns.get("duration") == "" and "end" not in columns and places["time"] is not None:
        places["start"] = places["end"] = None  # the rows are samples
    has_fixations = places["duration"] is not None or places["end"] is not None
    # A bare `onset` is the stimulus's where another column has the times, and otherwise each fixation's.
    if (bare := table.find(f"onset(time)?{UNIT}")) is not None and bare not in places.values():
        has_clock = places["start"] is not None or (places["time"] is not None and not has_fixations)
        role = "onset" if has_clock else "start"
        if places[role] is None and role not in columns:
            places[role] = table.take(role, bare)
    clock = next((place for place in (places["start"], places["time"]) if place is not None), None)
    if clock is None and places["duration"] is None:
        raise NoRecording(
            "it needs durations for fixations or times for samples: name one with `columns.duration` or `columns.time`"
        )
    numbers = {"t": clock, **{role: place for role, place in places.items() if role not in ("start", "time")}}
    texts = {
        "participant": table.role("participant", PARTICIPANT, "recordingsessionlabel"),
        "trial": table.role("trial", TRIAL),
        "stimulus": stimulus_column(table, STIMULUS),
    }
    return trial_table.timelines(trial_table.read_rows(table, numbers, texts), table, "surface")
