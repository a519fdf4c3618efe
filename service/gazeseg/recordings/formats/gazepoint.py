"""Gazepoint Analysis's exports. A fixation grows from row to row, so its last valid row describes it."""

import re
from collections.abc import Iterator

import polars as pl

from gazeseg.recordings.columns import first, fixations_in, groups, lost_where, samples_in, scroll_columns
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Showing, Timeline

TITLE = "Gazepoint"


def recognises(table: Table) -> bool:
    return table.has("fpogx", "fpogy", "fpogs", "fpogd") or table.has("bpogx", "bpogy", r"time\d*")


def read(table: Table) -> Iterator[Timeline]:
    numbers = {
        "t": table.role("time", r"time\d*"),
        "start": table.role("start", "fpogs"),
        "duration": table.role("duration", "fpogd"),
        **{axis: table.role(axis, f"bpog{axis}") for axis in ("x", "y")},
        **{f"fixation_{axis}": table.find(f"fpog{axis}") for axis in "xy"},
        **{name: table.find(name) for name in ("bpogv", "fpogv")},
        **scroll_columns(table),
    }
    has_fixations = numbers["start"] is not None and table.named("x") in (None, numbers["fixation_x"])
    texts = {
        "media": table.find("mediaid"),
        "stimulus": table.role("stimulus", "medianame"),
        **{role: table.role(role) for role in ("participant", "trial")},
    }
    frame = table.read(numbers, texts)
    # Invalid rows repeat the last position. The clock starts again with each showing of a medium.
    frame = frame.with_columns(
        *lost_where(pl.col("bpogv") == 0), restarts=(pl.col("t").diff() < -0.5).fill_null(False).cum_sum()
    )
    frame = frame.with_columns(pl.col("t", "start", "duration") * 1000, showing=pl.struct(*texts, "restarts").rle_id())
    path = table.reading.file.path
    export = path.with_name(re.sub(r"_(all_gaze|fixations)\..*$", "", path.name, flags=re.IGNORECASE) or path.name)
    has_names = frame["stimulus"].is_not_null().any()
    for number, (_, rows) in enumerate(groups(frame, "showing"), 1):
        valid = rows.filter(pl.col("fpogv").fill_null(1) != 0).drop_nulls("start")
        valid = valid.unique("start", keep="last", maintain_order=True)
        # The fixations export has a row per fixation, which are no samples.
        has_samples = None not in (numbers["t"], numbers["x"]) and len(rows) > len(valid)
        stimulus = first(rows, "stimulus")
        showing = Showing(first(rows, "trial") or str(number), stimulus, frame={"units": "normalized"})
        if not has_names:
            showing.onset_ms = first(rows, "t") or 0
        yield Timeline(
            first(rows, "participant"),
            [showing] if stimulus or not has_names else [],
            fixations_in(valid, "start", "fixation_x", "fixation_y") if has_fixations else None,
            samples_in(rows) if has_samples else None,
            export=export,
        )
