"""Gazepoint Analysis's exports. A fixation grows from row to row, so its last valid row describes it."""

import re
from collections.abc import Iterator

import polars as pl

from gazeseg.recordings.columns import first, fixations_in, groups, lost_where, samples_in
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table
from gazeseg.recordings.trial import Trial

TITLE = "Gazepoint"


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("fpogx", "fpogy", "fpogs", "fpogd") or table.has("bpogx", "bpogy", r"time\d*")


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    numbers = {"t": table.find(r"time\d*"), **{axis: table.find(f"bpog{axis}") for axis in "xy"}}
    numbers |= {name: table.find(name) for name in ("bpogv", "fpogx", "fpogy", "fpogs", "fpogd", "fpogv")}
    frame = table.read(
        numbers, {"media": table.find("mediaid"), "stimulus": table.role("stimulus", options, "medianame")}
    )
    # Invalid rows repeat the last position. The clock starts again with each showing of a medium.
    frame = frame.with_columns(
        *lost_where(pl.col("bpogv") == 0), restarts=(pl.col("t").diff() < -0.5).fill_null(False).cum_sum()
    )
    frame = frame.with_columns(
        pl.col("t", "fpogs", "fpogd") * 1000, showing=pl.struct("media", "stimulus", "restarts").rle_id()
    )
    participant = re.sub(r"_(all_gaze|fixations)$", "", table.file.participant, flags=re.IGNORECASE)
    for number, (_, rows) in enumerate(groups(frame, "showing"), 1):
        valid = (
            rows.filter(pl.col("fpogv").fill_null(1) != 0)
            .drop_nulls("fpogs")
            .unique("fpogs", keep="last", maintain_order=True)
        )
        # The fixations export has a row per fixation, which are no samples.
        has_samples = None not in (numbers["t"], numbers["x"]) and len(rows) > len(valid)
        yield Trial(
            participant,
            str(number),
            first(rows, "stimulus"),
            0 if numbers["t"] is None or first(rows, "stimulus") else first(rows, "t"),
            fixations_in(valid, start="fpogs", duration="fpogd", x="fpogx", y="fpogy")
            if numbers["fpogs"] is not None
            else None,
            samples_in(rows) if has_samples else None,
            frame={"units": "normalized"},
        )
