"""BIDS: samples with no header, sidecars that describe them, and an events file that says what was shown when."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from gazeseg.names import base_name
from gazeseg.recordings.columns import samples_in
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table
from gazeseg.recordings.trial import MS_PER_UNIT, InvalidRecording, Trial

TITLE = "BIDS"
_ORIGINS = {"topleft": "top-left", "bottomleft": "bottom-left", "center": "center", "centercenter": "center"}


def recognises(file: File) -> bool:
    """By its name, which BIDS fixes, since the file holds nothing but numbers."""
    return bool(re.fullmatch(r"sub-.+_(physio|eyetrack)\.tsv(\.gz)?", file.path.name))


def read(file: File, options: ReadOptions) -> Iterator[Trial]:
    entities, suffix = _entities(file.path)
    facts = _sidecars(file, "events") | _sidecars(file, suffix)
    facts |= facts.get("StimulusPresentation", {})
    if "Columns" not in facts:
        raise InvalidRecording(f"its sidecar (*_{suffix}.json) must lie beside or above it, and list the Columns")
    table = Table(file, facts["Columns"], "\t", 0)
    places = {
        "t": table.find("(eye)?timestamp"),
        **{axis: table.role(axis, options, f"(eye1)?{axis}coordinate") for axis in ("x", "y")},
    }
    if places["x"] is None or places["y"] is None:
        raise InvalidRecording("its sidecar's Columns have no x_coordinate and y_coordinate")
    unit = facts.get(table.header[places["x"]], {}).get("Units") or facts.get("SampleCoordinateUnits", "pixel")
    if not unit.lower().startswith(("pixel", "px")):
        raise InvalidRecording(f"its coordinates are in {unit}, and only pixels can be placed on an image")
    samples = samples_in(
        table.read(places, {}).with_row_index().with_columns(t=_times(table, places["t"], facts, options))
    )

    name = "_".join(f"{key}-{value}" for key, value in entities.items() if key not in ("sub", "recording")) or "1"
    for number, (stimulus, onset, end) in enumerate(_showings(file, options), 1):
        yield Trial(
            entities["sub"],
            f"{name}/{number}",
            stimulus,
            onset,
            samples=samples[(samples["t_ms"] >= onset) & (samples["t_ms"] < end)] if stimulus else samples,
            space="camera" if facts.get("SampleCoordinateSystem", "gaze-on-screen") != "gaze-on-screen" else "screen",
            frame=_frame(facts),
            viewing=_viewing(facts),
            eye=entities.get("recording"),
        )


def _times(table: Table, place: int | None, facts: dict[str, Any], options: ReadOptions) -> pl.Expr:
    """Milliseconds on the events' clock, on which the first sample is at StartTime."""
    unit = options.time_unit or (facts.get(table.header[place], {}).get("Units") if place is not None else None)
    if place is not None and unit in MS_PER_UNIT:
        elapsed = (pl.col("t") - pl.col("t").first()) * MS_PER_UNIT[unit]
    elif facts.get("SamplingFrequency"):
        step = pl.col("t").diff().median()
        elapsed = (pl.col("index") if place is None else (pl.col("t") - pl.col("t").first()) / step) * (
            1000 / facts["SamplingFrequency"]
        )
    else:
        raise InvalidRecording(
            "its sidecar gives neither the timestamp's Units nor a SamplingFrequency: pass `time_unit`"
        )
    return elapsed + 1000 * facts.get("StartTime", 0)


def _showings(file: File, options: ReadOptions) -> list[tuple[str | None, float, float]]:
    for path in _inherited(file, "events", ".tsv")[-1:]:
        table = next((table for table in Table.candidates(File(path)) if table.has("onset", "duration")), None)
        if table and (stimulus := table.role("stimulus", options, "stimfile")) is not None:
            events = table.read({name: table.find(name) for name in ("onset", "duration")}, {"stimulus": stimulus})
            events = events.filter(pl.col("stimulus").cast(pl.String) != "n/a").drop_nulls("onset").sort("onset")
            ends = (pl.col("onset") + pl.col("duration")).fill_null(pl.col("onset").shift(-1)).fill_null(math.inf)
            times = events.select("stimulus", onset_ms=1000 * pl.col("onset"), end_ms=1000 * ends)
            if len(times):
                return [(base_name(name), onset_ms, end_ms) for name, onset_ms, end_ms in times.iter_rows()]
    return [(None, 0, math.inf)]


def _frame(facts: dict[str, Any]) -> dict[str, Any]:
    origin = re.sub(
        r"\W", "", "".join(facts.get("ScreenOrigin") or facts.get("EnvironmentCoordinates") or "top-left")
    ).lower()
    if origin not in _ORIGINS:
        raise InvalidRecording("its ScreenOrigin should be top left, bottom left or center")
    screen = facts.get("ScreenResolution")
    return {"origin": _ORIGINS[origin]} | ({"screen": screen} if isinstance(screen, list) else {})


def _viewing(facts: dict[str, Any]) -> dict[str, float]:
    size, distance, error = (facts.get(name) for name in ("ScreenSize", "ScreenDistance", "AverageCalibrationError"))
    viewing = {"monitor_diagonal_cm": 100 * math.hypot(*size)} if isinstance(size, list) else {}
    viewing |= {"distance_cm": 100 * distance} if isinstance(distance, int | float) else {}
    return viewing | ({"accuracy_deg": error} if isinstance(error, int | float) else {})


def _entities(path: Path) -> tuple[dict[str, str], str]:
    *pairs, suffix = path.name.split(".")[0].split("_")
    return {key: value for key, _, value in (pair.partition("-") for pair in pairs)}, suffix


def _inherited(file: File, suffix: str, extension: str) -> list[Path]:
    """The files that apply to this one, the most general first. An upload has none."""
    if file.data is not None:
        return []
    own, _ = _entities(file.path)
    folders = [file.path.absolute().parent]
    # Above a subject's folder lies the data set's root, and nothing beyond that belongs to it.
    while any(part.startswith("sub-") for part in folders[0].parts[-3:]):
        folders.insert(0, folders[0].parent)
    paths = (
        path
        for folder in folders
        for path in sorted(folder.glob(f"*{suffix}{extension}"), key=lambda path: len(path.name))
    )
    return [path for path in paths if _entities(path)[1] == suffix and _entities(path)[0].items() <= own.items()]


def _sidecars(file: File, suffix: str) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for path in _inherited(file, suffix, ".json"):
        with File(path).text() as text:
            try:
                facts |= from_json(text.read())
            except (ValueError, TypeError):
                raise InvalidRecording(f"{path.name} is not a JSON object") from None
    return facts
