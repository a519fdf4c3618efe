"""SMI's samples, as its IDF Converter writes them, with messages on rows of their own."""

from collections.abc import Iterator

import polars as pl

from gazeseg.recordings.columns import between_eyes, groups, lost_at, lower, ms_per_unit, samples_in, scroll_columns
from gazeseg.recordings.formats import smi
from gazeseg.recordings.messages import Picture
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Timeline

TITLE = "SMI samples"
_MESSAGE = 3  # a message's row has its text in the place of the first column of gaze


def recognises(table: Table) -> bool:
    return table.has("time", "[lrb]porx(px)?")


def read(table: Table) -> Iterator[Timeline]:
    times = {"t": table.role("time", "time")}
    labels = {"type": table.find("type"), "trial": table.role("trial", "trial")}
    both = {"x": table.role("x", "bporx(px)?"), "y": table.role("y", "bpory(px)?")}
    eyes = {f"{eye}_{axis}": table.find(f"{eye[0]}por{axis}(px)?") for eye in ("left", "right") for axis in "xy"}
    texts = {**labels, "stimulus": table.role("stimulus", "stimulus"), "participant": table.role("participant")}
    is_message = (lower("type") == "msg") if labels["type"] is not None else pl.lit(False)
    frame = table.read({**times, **both, **eyes, **scroll_columns(table)}, texts, where=~is_message.fill_null(False))
    logged = table.read(times, {**labels, "text": min(_MESSAGE, len(table.header) - 1)}, where=is_message)
    table.reading.file.check_size("messages", len(logged))

    ms = ms_per_unit(table, times["t"], table.reading.options.time_unit or "us")
    frame = frame.drop_nulls("t").with_columns(pl.col("t") * ms)
    frame = frame.with_columns(lost_at(0) + lost_at(0, "left_x", "left_y") + lost_at(0, "right_x", "right_y"))
    if both["x"] is None:
        frame = frame.with_columns(between_eyes())
    logs = {trial: rows for (trial,), rows in groups(logged.drop_nulls(["t", "text"]), "trial")}
    for (participant, trial), rows in groups(frame, "participant", "trial"):
        own = logs[trial].select("t", "text").iter_rows() if trial in logs else ()
        messages = [message for t, text in own if (message := smi.message_of(1000 * t * ms, text))]
        samples = samples_in(rows)
        block = smi.block_of(trial or "1", samples["t_ms"].min(), samples["t_ms"].max() + 1, messages, table)
        if not block.pictures or table.named("stimulus") is not None:
            block.pictures = _changes(rows)
        showings = smi.showings_of(block, table)
        yield Timeline(participant or table.facts.get("subject") or None, showings, samples=samples)


def _changes(rows: pl.DataFrame) -> list[Picture]:
    """Where the stimulus column changes."""
    if rows["stimulus"].is_null().all():
        return []
    firsts = rows.filter(pl.col("stimulus").rle_id().diff().fill_null(1) > 0)
    return [Picture(t_ms, "" if name in (None, "-") else name) for t_ms, name in firsts.select("t", "stimulus").rows()]
