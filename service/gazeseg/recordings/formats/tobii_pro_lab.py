"""Tobii Pro Lab's data export, from a screen or from glasses."""

import re
from collections.abc import Iterator

import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings import sample_table
from gazeseg.recordings.columns import groups, lower, variable_columns
from gazeseg.recordings.positions import Positions, choose_positions
from gazeseg.recordings.sample_runs import RECT
from gazeseg.recordings.table import Places, Table, plain
from gazeseg.recordings.timeline import Timeline

TITLE = "Tobii Pro Lab"
_ON_SCREEN = "(dacspx|px)?"
_POSITIONS = (
    Positions(f"fixationpoint{{}}{_ON_SCREEN}", f"gazepoint{{}}{_ON_SCREEN}", "screen"),
    Positions("fixationpoint{}mcsnorm", "gazepoint{}mcsnorm", "image", "normalized"),
    Positions("fixationpoint{}mcspx", "gazepoint{}mcspx", "image"),
)
_MAPPED = re.compile(
    r"mapped[ _](?:fixation|gaze[ _]point|gaze[ _]data)[ _]x(?:\s*\[(?!(?:mcs )?px\])(.+?)\])?(.*)", re.IGNORECASE
)
# A project's variables have whatever names it gave them, and so are known by not having one of Pro Lab's.
_LABS_OWN = (
    "(recording|computer|eyetracker)timestamp", "recording(date|start|duration|software|resolution|monitor)",
    "recording(fixation|unit|media)", "exportdate", "projectname", "average(calib|valid)", "event(value)?$", "sensor$",
    "gaze(point|direction|event|origin|[23]d)", "pupil(diameter|position)", "validity(left|right)", "fixationpoint",
    "eye(position|openness|movement)", "presented(stimulus|media)", "originalmedia", "aoihit", "mouseposition", "gyro",
    "accelerometer", "magnetometer", "clientarea", "viewport", "fullpage", "(assisted|manually)?mapp(ed|ing)",
    "(media)?(width|height)(px)?$", "ungrouped", "galvanic", "scr$",
)  # fmt: skip
_CLOCKS = ("recordingtimestamp.*", "computertimestamp.*", "eyetrackertimestamp.*")


def recognises(table: Table) -> bool:
    is_pro_lab = table.find(*_CLOCKS, "eyemovementtype.*", "presented(media|stimulus)name") is not None
    return is_pro_lab and table.has("(gaze|fixation)pointx.*|mapped(fixation|gazepoint|gazedata)x.*")


def read(table: Table) -> Iterator[Timeline]:
    numbers, texts = sample_table.common_columns(table)
    numbers = {
        **numbers,
        "t": table.role("time", *_CLOCKS),
        "duration": table.role("duration", "(gazeevent|eyemovementevent)duration.*"),
        "index": table.find("eyemovementtypeindex"),
        "accuracy": table.find("averagevalidationaccuracy(degrees|deg)?", "averagecalibrationaccuracy(degrees|deg)?"),
        **{f"screen_{side}": table.find(f"recordingresolution{side}(px)?") for side in ("width", "height")},
        **{
            name: table.find(f"presentedmedia{part}{_ON_SCREEN}")
            for name, part in zip(RECT, ("positionx", "positiony", "width", "height"), strict=True)
        },
    }
    texts = {
        **texts,
        "participant": table.role("participant", "participantname"),
        "recording": table.find("recordingname"),
        "kind": table.role("event", "eyemovementtype"),
        **{name: table.find(name) for name in ("sensor", "event")},
        "filter": table.find("recordingfixationfiltername"),
    }
    snapshots = _snapshots(table)
    if snapshots and (table.named("x") is None or "mapped" in table.names[table.named("x") or 0]):
        return _on_snapshots(table, snapshots, numbers, texts)
    return _on_screen(table, numbers, texts)


def _rows(table: Table, numbers: Places, texts: Places) -> pl.DataFrame:
    table.variables = variable_columns(table, f"(?!{'|'.join(_LABS_OWN)}).*", numbers, texts, of_samples=True)
    frame = table.read(numbers, texts)
    if frame.select(pl.col("filter").drop_nulls().n_unique().over("participant", "recording").max()).item() > 1:
        raise InvalidRecording("it has one recording under several fixation filters: export it with one")
    # Mouse and motion-sensor rows carry fixation labels too.
    is_gaze = pl.col("event").is_null() if texts["sensor"] is None else lower("sensor") == "eye tracker"
    event = lower("event")
    return frame.with_columns(
        is_gaze=is_gaze, is_start=event.str.ends_with("stimulusstart"), is_end=event.str.ends_with("stimulusend")
    )


def _on_screen(table: Table, numbers: Places, texts: Places) -> Iterator[Timeline]:
    positions, places = choose_positions(table, _POSITIONS)
    texts = {
        **texts,
        "stimulus": table.role("stimulus", "presentedmedianame", "presentedstimulusname"),
        "shown": table.find("presentedstimulusname"),
    }
    texts["event_value"] = table.find("eventvalue")
    if positions.space == "image":
        numbers = {**numbers, **dict.fromkeys(RECT)}  # its pixels are those of the original file
    frame = _rows(table, {**numbers, **places}, texts)
    if texts["stimulus"] is None:
        frame = sample_table.named_by_events(frame)
    # So that a window can end at one key.
    with_key = pl.concat_str("event", "event_value", separator=" ", ignore_nulls=True)
    frame = frame.with_columns(event=pl.when(lower("event") == "keyboardevent").then(with_key).otherwise("event"))
    is_calibration = lower("shown").str.contains("^eye ?tracker calibration")
    if frame["stimulus"].is_null().all():
        frame = frame.with_columns(stimulus=pl.when(~is_calibration).then("shown"))
    if frame["stimulus"].is_null().all():
        mark = lower("event").str.extract("calibration ?(start|end)")
        is_calibration |= mark.forward_fill().over("participant", "recording") == "start"
        # Glasses have a scene camera, and no screen on which media are presented.
        has_motion = frame.select(lower("sensor").is_in(["gyroscope", "accelerometer"]).any()).item()
        if has_motion or table.has("gazepoint3dx.*") or positions.space == "image":
            positions = positions._replace(space="camera")
    frame = sample_table.in_ms(frame.with_columns(is_blank=is_calibration), table, numbers)
    return sample_table.timelines(frame, table, positions, places)


def _snapshots(table: Table) -> dict[str, str]:
    """Each one's name, and the unit after it. An export of one may not name it."""
    matches = (_MAPPED.fullmatch(title.strip()) for title in table.header)
    return {match[1] or "": plain(match[2]) for match in reversed(list(matches)) if match}


def _on_snapshots(table: Table, snapshots: dict[str, str], numbers: Places, texts: Places) -> Iterator[Timeline]:
    """Mapped fixations have bounds of their own, so the camera's index and duration say nothing of them."""
    numbers, texts, own = {**numbers, "duration": None}, dict(texts), {}
    for number, (name, unit) in enumerate(snapshots.items()):
        tail = re.escape(plain(name))
        own[name] = {
            **{f"fixation_{axis}": table.find(f"mappedfixation{axis}{tail}{unit}") for axis in "xy"},
            **{axis: table.find(f"mappedgaze(point|data){axis}{tail}{unit}") for axis in "xy"},
            "index": table.find(f"mappedeyemovementtypeindex{tail}"),
        }
        numbers |= {f"{number}_{column}": place for column, place in own[name].items()}
        texts[f"{number}_kind"] = table.find(f"mappedeyemovementtype{tail}")
    frame = sample_table.in_ms(_rows(table, numbers, texts), table, numbers)
    if numbers["t"] is None:
        raise InvalidRecording("it has no times: export Recording timestamp too")
    frame = frame.with_columns(is_start=False, is_end=False)
    table.reading.note(
        "times on a snapshot count from its own IntervalStart event, or else from the recording's first row"
    )
    for number, (name, unit) in enumerate(snapshots.items()):
        positions = Positions("", "", "image", "normalized" if "norm" in unit else "pixels")
        is_mapped = pl.any_horizontal(pl.col("x", "fixation_x").is_not_null())
        mapped = frame.with_columns(**{column: pl.col(f"{number}_{column}") for column in (*own[name], "kind")})
        for (participant, _), rows in groups(mapped, "participant", "recording"):
            table.reading.participants.add(participant or "")
            if rows.select(is_mapped.any()).item():
                rows = _within_intervals(rows, name).with_columns(stimulus=pl.lit(name or None, pl.String))
                yield from sample_table.timelines(rows, table, positions, own[name])


def _within_intervals(rows: pl.DataFrame, snapshot: str) -> pl.DataFrame:
    is_start, is_end = (lower("event") == f"{snapshot.lower()} interval{side}" for side in ("start", "end"))
    rows = rows.with_columns(is_start=is_start.fill_null(False), is_end=is_end.fill_null(False))
    if not rows["is_start"].any():
        return rows
    is_open = pl.when("is_start").then(True).when("is_end").then(False).forward_fill().fill_null(False)
    return rows.with_columns(is_blank=~is_open)
