"""Which rows of a `trial_table` are gaze: not saccades, not the other eye's, and not marked as lost."""

import re

import polars as pl

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.columns import LABELS, between_eyes, is_false, lost_at, lost_where, lower
from gazeseg.recordings.table import Table

_EYE = "( ?[lrb]| left| right)?"
_FIXATION = f"e?fix(a|ations?)?{_EYE}|visual intake"
_OTHER_EVENT = f"e?sacc?(ade)?s?{_EYE}|sakkade|e?blinks?{_EYE}|[hli]{{0,2}}pso|(smooth ?)?pursuit|purs|isac"
# These tell nothing unless the column's title does.
_NO_FIXATION = "[sbp]|unknown|other|gap|noise|n/?a|none|-|un(classified|defined)|lost|missing|invalid|eyesnotfound"
_KINDS = "(event|eyemovement|gazeevent)?(type|label|kind|category|class)|event"


def event_column(table: Table) -> int | None:
    """The column that says which rows are fixations, known by its words."""
    if (place := table.role("event", "isfix(ation)?")) is not None or "event" in table.reading.options.columns:
        return place
    for place, name in enumerate(table.names):
        words = {value.casefold() for value in table.first_values(place)}
        fixations, others = ({word for word in words if re.fullmatch(kind, word)} for kind in (_FIXATION, _OTHER_EVENT))
        if fixations and others:
            return table.take("event", place)
        if not re.fullmatch(_KINDS, name) or not (fixations or others or words >= {"f", "s"}):
            continue
        if all(re.fullmatch(f"f|{_NO_FIXATION}", word) for word in words - fixations - others):
            return table.take("event", place)
        if fixations:
            title = table.header[place].strip()
            raise InvalidRecording(
                f"its column {title!r} calls only some rows fixations. Pass `columns.event={title}` to read only "
                "those, or `columns.event=` if all rows are"
            )
    return None


def only_fixations(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    # Where a table has a row per sample, those between fixations have neither a place nor a length.
    frame = frame.filter(pl.any_horizontal(pl.col("x", "duration", "end").is_not_null()))
    if frame["t"].is_not_null().any():
        frame = frame.filter(pl.any_horizontal(pl.col("x", "t").is_not_null()))
    if frame["event"].is_not_null().any():
        kept = frame.filter(lower("event").str.contains(f"^({_FIXATION}|f|1|true|yes)$"))
        if others := len(frame) - len(kept):
            title = table.reading.roles["event"]
            table.reading.note(f"{others:,} rows are no fixations by its column {title!r}, and are not read")
        frame = kept
    kept = _better_eye(frame.with_columns(lost_where(is_false("valid"))))
    table.reading.left_out["other_eye"] += len(frame) - len(kept)
    return kept


def only_samples(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    frame = frame.drop_nulls("t")
    markers = (-1, -32768) if table.reading.options.origin == "center" else (0, -1, -32768)
    for eye in ("left_", "right_") if "left_x" in frame else ("",):
        for marker in markers:
            frame = frame.with_columns(lost_at(marker, f"{eye}x", f"{eye}y"))
    if "left_x" in frame:
        frame = frame.with_columns(between_eyes())
    frame = frame.with_columns(lost_where(is_false("valid") | (lower("valid") == "invalid")))
    for role in ("trial", "stimulus"):
        # Samples go on between trials. But a name on a trial's first row alone may be meant for all of its rows.
        labelled = frame[role].is_not_null().rle().struct.unnest().filter("value")["len"]
        if len(labelled) and (labelled > 1).mean():
            table.reading.samples += frame[role].null_count()
            frame = frame.drop_nulls(role)
    if frame["eye"].n_unique() < 2:
        return frame
    # Each eye's nth row at one time is one sample, even where the clock starts again.
    frame = frame.with_columns(nth=pl.int_range(pl.len()).over(*LABELS, "eye", "t"))
    both = frame.group_by(*LABELS, "t", "nth", maintain_order=True).agg(
        pl.col("x", "y").mean(), pl.exclude("x", "y").first()
    )
    return both if len(both) < 0.75 * len(frame) else _better_eye(frame)


def _better_eye(frame: pl.DataFrame) -> pl.DataFrame:
    """Both together if the table has that, and otherwise the better tracked."""
    if frame["eye"].n_unique() < 2:
        return frame
    is_both = lower("eye").str.starts_with("b").fill_null(False)
    frame = frame.with_columns(rank=pl.col("x").count().over(*LABELS, "eye") + is_both * len(frame))
    return frame.filter(pl.col("eye").eq_missing(pl.col("eye").get(pl.col("rank").arg_max()).over(*LABELS)))
