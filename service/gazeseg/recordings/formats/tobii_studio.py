"""Tobii Studio 2 and 3. Their fixations are on the media, in the pixels at which it was shown."""

from collections.abc import Iterator

import polars as pl

from gazeseg.recordings import sample_table, trial_table
from gazeseg.recordings.columns import lost_where, lower, variable_columns
from gazeseg.recordings.positions import Positions, choose_positions
from gazeseg.recordings.sample_runs import RECT
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Timeline

TITLE = "Tobii Studio"
_POSITIONS = (
    Positions("mappedfixationpoint{0}|fixationpoint{0}mcspx", "mappedgazedatapoint{0}|gazepoint{0}mcspx", "image"),
    Positions("fixationpoint{}(adcspx)?", "gazepoint{}(adcspx)?", "screen"),
)
_MEDIA = "(image|movie|web|url|pdf|screenrec|scenecamera|externalvideo|instruction|question)"


def recognises(table: Table) -> bool:
    is_version_3 = table.has("(gaze|fixation)pointx(adcs|mcs)px") and (
        table.find("medianame", "fixationindex", "gazeeventtype", "studioevent", "gazepointxadcspx") is not None
    )
    return is_version_3 or table.has("mappedfixationpointx") or table.has("timestamp", "gazepointx", "stimuliname")


def read(table: Table) -> Iterator[Timeline]:
    positions, places = choose_positions(table, _POSITIONS)
    numbers, texts = sample_table.common_columns(table)
    clock = table.role("time", "recordingtimestamp(ms)?", "timestamp(ms)?", "eyetrackertimestamp")
    numbers = {
        **numbers,
        **places,
        "t": table.role("start") if clock is None else clock,
        "duration": table.role("duration", "(gazeevent|fixation)duration(ms)?"),
        "index": table.find("fixationindex"),
        **{f"screen_{axis}": table.find(f"gazepoint{axis}(adcspx)?") for axis in "xy"},
        **{
            name: table.find(f"media{part}(adcspx)?")
            for name, part in zip(RECT, ("posx", "posy", "width", "height"), strict=True)
        },
    }
    texts = {
        **texts,
        "participant": table.role("participant", "participantname"),
        "stimulus": table.role("stimulus", "medianame", "stimuliname"),
    }
    if texts["stimulus"] is None and not table.has("(studio)?event") and places["x"] is None:
        timelines = _fixation_list(table, numbers, texts)
    else:
        timelines = _rows(table, numbers, texts, positions)
    for timeline in timelines:
        timeline.participant = timeline.participant or table.facts.get("participant") or table.facts.get("subject")
        yield timeline


def _rows(
    table: Table, numbers: dict[str, int | None], texts: dict[str, int | None], positions: Positions
) -> Iterator[Timeline]:
    texts |= {
        "recording": table.find("recordingname"),
        "resolution": table.find("recordingresolution"),
        "kind": table.role("event", "gazeeventtype"),
        "event": table.find("studioevent", "event"),
        "event_value": table.find("studioeventdata", "descriptor") if texts["stimulus"] is None else None,
        # Only whether there is one is used: it may be what a participant typed.
        **{name: table.find(f"{name}eventindex") for name in ("mouse", "keypress", "external")},
    }
    table.variables = variable_columns(table, "(?!external|eventmarker).+value", numbers, texts, of_samples=True)
    frame = table.read(numbers, texts)
    stated = table.facts.get("recordingresolution") or table.facts.get("screenresolution")
    resolution = pl.col("resolution").cast(pl.String).fill_null(pl.lit(stated, pl.String))
    is_event = pl.any_horizontal(pl.col("event", "mouse", "keypress", "external").is_not_null())
    frame = frame.with_columns(
        screen_width=resolution.str.extract(r"(\d+)\D+\d+").cast(float),
        screen_height=resolution.str.extract(r"\d+\D+(\d+)").cast(float),
        is_gaze=~is_event | pl.col("screen_x").is_not_null(),
        is_start=lower("event").str.contains(f"^{_MEDIA}start"),
        is_end=lower("event").str.contains(f"^{_MEDIA}(end|stop)"),
    )
    if texts["stimulus"] is None:
        frame = sample_table.named_by_events(frame)
    if positions.space == "image" and numbers["x"] is not None:
        # Gaze beside the media has no coordinates on it, but was not lost.
        frame = frame.with_columns(
            pl.col("x").fill_null(pl.col("screen_x") - pl.col("left")),
            pl.col("y").fill_null(pl.col("screen_y") - pl.col("top")),
        )
    frame = frame.with_columns(
        *lost_where((pl.col("screen_x") == 0) & (pl.col("screen_y") == 0)),
        is_blank=lower("stimulus") == "no media",
    )
    return sample_table.timelines(sample_table.in_ms(frame, table, numbers), table, positions, numbers)


def _fixation_list(table: Table, numbers: dict[str, int | None], texts: dict[str, int | None]) -> Iterator[Timeline]:
    """Version 2's list of fixations does not say what was shown, nor when."""
    own = {"x": numbers["fixation_x"], "y": numbers["fixation_y"], "end": None}
    frame = trial_table.read_rows(
        table, own | {name: numbers[name] for name in ("t", "duration", "onset")}, texts, "ms"
    )
    table.reading.note("it does not say when the stimulus appeared, so times count from the start of recording")
    return trial_table.timelines(frame, table, "surface")
