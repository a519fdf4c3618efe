"""SMI BeGaze's tables: its raw data, with a row per sample, and its event statistics, with a row per event."""

from collections.abc import Iterator

import polars as pl

from gazeseg.names import is_video
from gazeseg.recordings import sample_table, trial_table
from gazeseg.recordings.columns import lost_at, lost_where, lower
from gazeseg.recordings.positions import Positions
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Timeline

TITLE = "SMI BeGaze"
_EYES = ("binocular", "right", "left")


def recognises(table: Table) -> bool:
    return table.has("recordingtimems", "pointofregard.*xpx") or table.has("eventstart.*timems", "fixationpositionxpx")


def read(table: Table) -> Iterator[Timeline]:
    labels = {role: table.role(role, role) for role in ("participant", "trial", "stimulus")}
    return _raw_data(table, labels) if table.has("pointofregard.*xpx") else _events(table, labels)


def _raw_data(table: Table, labels: dict[str, int | None]) -> Iterator[Timeline]:
    eye = next((eye for eye in _EYES if table.has(f"pointofregard{eye}xpx")), "")
    places = {axis: table.role(axis, f"pointofregard{eye}{axis}px") for axis in ("x", "y")}
    numbers = {**sample_table.common_columns(table)[0], **places}
    numbers |= {"t": table.role("time", "recordingtimems"), "index": table.find(f"index{eye}")}
    texts = {**labels, "kind": table.role("event", f"category{eye}"), "group": table.find("categorygroup")}
    frame = table.read(numbers, texts).with_columns(lost_at(0))
    # Blinks keep their coordinates. A fixation has no position of its own, so it is at the mean of its samples.
    frame = frame.with_columns(
        *lost_where(lower("kind").is_in(["blink", "-"])), is_gaze=lower("group").fill_null("eye") == "eye"
    )
    look = pl.struct("participant", "trial", "kind", "index").rle_id()
    gaze = frame.filter("is_gaze").with_columns(look=look)
    gaze = gaze.with_columns(**{f"fixation_{axis}": pl.col(axis).mean().over("look") for axis in "xy"})
    is_head_worn = gaze.select((lower("kind") == "visual intake").any()).item()
    positions = Positions("", "", "image" if is_head_worn else "screen")
    found = {"x": places["x"], "fixation_x": texts["kind"]}
    for timeline in sample_table.timelines(sample_table.in_ms(gaze, table, numbers), table, positions, found):
        if is_head_worn and any(is_video(showing.stimulus or "") for showing in timeline.showings):
            timeline.space = "camera"
        yield timeline


def _events(table: Table, labels: dict[str, int | None]) -> Iterator[Timeline]:
    clock = "trial" if table.has("eventstarttrialtimems") else "raw"
    numbers = {
        "t": table.role("start", f"eventstart{clock}timems"),
        "end": table.role("end", f"eventend{clock}timems"),
        "duration": table.role("duration", "eventdurationms"),
        "onset": table.role("onset", *(["trialstartrawtimems"] if clock == "raw" else [])),
        **{axis: table.role(axis, f"fixationposition{axis}px") for axis in ("x", "y")},
    }
    return trial_table.timelines(trial_table.read_rows(table, numbers, labels), table, "screen")
