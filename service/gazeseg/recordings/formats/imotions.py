"""iMotions: its older text export, its sensor data, and its table of fixations. All are in pixels of the screen."""

import re
from collections.abc import Iterator

import polars as pl

from gazeseg.recordings import sample_table, trial_table
from gazeseg.recordings.columns import between_eyes, lost_at, lower, variable_columns
from gazeseg.recordings.positions import Positions, choose_positions
from gazeseg.recordings.table import Table, plain
from gazeseg.recordings.timeline import Timeline

TITLE = "iMotions"
_POSITIONS = (Positions("fixation{}", "gaze{}", "screen"),)
_EYES = {f"{eye}_{axis}": f"(et)?gaze{eye}{axis}" for eye in ("left", "right") for axis in "xy"}
_FACTS = ("Respondent Age", "Respondent Gender", "Respondent Group")
_JITTER_MS = 100
_SCREEN = re.compile(r"(?:screenResolution|Screen Res-\{)Width=(\d+)[^=]{1,40}Height=(\d+)")


def recognises(table: Table) -> bool:
    is_imotions = table.find("sourcestimuliname", "fixationseq", "slidetype", "slideevent", "stimuluslabel") is not None
    return is_imotions and table.has("fixationx|gazex|(et)?gazeleftx")


def read(table: Table) -> Iterator[Timeline]:
    screen = _SCREEN.search("\n".join(table.reading.file.head[: table.skipped]))
    texts = {
        "participant": table.role("participant", "respondent(name)?", "name"),
        "stimulus": table.role("stimulus", "sourcestimuliname", "stimulusname", "stimuluslabel"),
    }
    is_list = table.has("fixationx", "fixationstart") and table.find("timestamp", "mediatime", "gazex") is None
    for timeline in _fixation_list(table, texts) if is_list else _rows(table, texts):
        timeline.participant = timeline.participant or _fact(table, "Respondent Name")
        for showing in timeline.showings:
            showing.variables |= {name: value for name in _FACTS if (value := _fact(table, name))}
            if screen:
                showing.frame["screen"] = [float(screen[1]), float(screen[2])]
        yield timeline


def _rows(table: Table, texts: dict[str, int | None]) -> Iterator[Timeline]:
    eyes = {name: table.find(pattern) for name, pattern in _EYES.items()}
    if table.find("fixationx", "gazex") is None and table.named("x") is None:
        positions, places = _POSITIONS[0], dict.fromkeys(("x", "y", "fixation_x", "fixation_y"))
    else:
        positions, places = choose_positions(table, _POSITIONS)
    numbers, more_texts = sample_table.common_columns(table)
    numbers = {
        **numbers,
        **places,
        **eyes,
        "t": _clock(table),
        "start": table.role("start", "fixationstart"),
        "duration": table.role("duration", "fixationduration"),
        "index": table.find("fixation(seq|index)"),
        "media_time": table.find("mediatime"),
    }
    # In the newer export, each sensor has an EventSource of its own, which is only a number.
    source = table.find("eventsource") if table.names.count("eventsource") == 1 else None
    texts = {
        **texts,
        **more_texts,
        "source": source,
        "slide": table.find("slidetype"),
        "event": table.find("slideevent"),
    }
    table.variables = variable_columns(table, "(respondent)?(age|gender|group)", numbers, texts, of_samples=True)
    frame = table.read(numbers, texts)
    is_gaze = pl.any_horizontal(pl.col("x", "fixation_x", *eyes).is_not_null())
    if frame.select(lower("source").str.contains(r"(^|\|)et($|\|)").any()).item():
        is_gaze = lower("source").str.contains(r"(^|\|)et($|\|)")  # other sensors' rows repeat the last gaze
    elif numbers["left_x"] is None:
        is_gaze = pl.col("event").is_null()
    frame = frame.with_columns(
        is_gaze=is_gaze,
        is_start=lower("event") == "startmedia",
        is_end=lower("event").is_in(["startslide", "endmedia", "endslide"]),
        # A blank slide carries the next stimulus's name.
        is_blank=lower("slide").str.contains("interslide"),
    )
    frame = frame.with_columns(lost_at(-1) + lost_at(-1, "left_x", "left_y") + lost_at(-1, "right_x", "right_y"))
    frame = frame.with_columns(lost_at(-1, "fixation_x", "fixation_y"))
    if places["x"] is None and eyes["left_x"] is not None:
        frame, places = frame.with_columns(between_eyes()), {**places, "x": eyes["left_x"]}
    frame = sample_table.in_ms(frame, table, numbers)
    if numbers["onset"] is None:
        frame = frame.with_columns(onset=_onset_by_media_time())
    return sample_table.timelines(frame, table, positions, places)


def _onset_by_media_time() -> pl.Expr:
    """MediaTime counts from each showing's start. Other sensors' rows may be a little out of step."""
    restarts = (pl.col("media_time").forward_fill().diff() < -_JITTER_MS).fill_null(False).cum_sum()
    showing = pl.struct("participant", "stimulus", "is_blank", restarts=restarts).rle_id()
    return (pl.col("t") - pl.col("media_time")).drop_nulls().first().over(showing)


def _clock(table: Table) -> int | None:
    """Some versions write a date as the timestamp. MediaTime starts again with each stimulus."""
    timestamp = table.find("timestamp")
    if timestamp is not None and any("_" in value for value in table.first_values(timestamp)):
        return table.role("time", "mediatime", "timesignal")
    return table.role("time", "timestamp", "mediatime")


def _fixation_list(table: Table, texts: dict[str, int | None]) -> Iterator[Timeline]:
    numbers = {
        "t": table.role("start", "fixationstart"),
        **{role: table.role(role, f"fixation{role}") for role in ("x", "y", "end", "duration")},
        "onset": table.role("onset", "stimulusstart"),
        "shown_ms": table.find("stimulusduration"),
    }
    frame = trial_table.read_rows(table, numbers, {**texts, "trial": table.role("trial")}, "ms")
    return trial_table.timelines(frame.with_columns(stimulus_end=pl.col("onset") + pl.col("shown_ms")), table, "screen")


def _fact(table: Table, name: str) -> str | None:
    return re.split("[\t,;]", table.facts.get(plain(name), ""))[0].strip('" ') or None
