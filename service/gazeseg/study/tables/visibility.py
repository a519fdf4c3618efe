"""The measures that count only the time for which an AOI of a video was there to be seen."""

import polars as pl

from gazeseg.study.tables.looks import Looks
from gazeseg.study.tables.measures import PERIOD, shared_out
from gazeseg.study.tables.periods import in_periods


def with_visibility(
    measured: pl.DataFrame, looks: Looks, bin_ms: float | None, categories: pl.DataFrame | None = None
) -> pl.DataFrame:
    """`measured` has a row for each period and AOI or, with `categories`, each category.

    A category is visible while any of its AOIs is.
    """
    if looks.visible is None:
        return measured
    key, visible, visits = "aoi_key", looks.visible, looks.visits.drop_nulls(["start_ms", "end_ms"])
    # A look can outlast its object by a moment.
    seen = visits.join(visible, ["trial_key", "aoi_key"], suffix="_visible").select(
        "trial_key",
        "aoi_key",
        start_ms=pl.max_horizontal("start_ms", "start_ms_visible"),
        end_ms=pl.min_horizontal("end_ms", "end_ms_visible"),
    )
    seen = seen.filter(pl.col("end_ms") > pl.col("start_ms"))
    if categories is not None:
        key = "category"
        visible, seen = (_merged(spans.join(categories, "aoi_key")) for spans in (visible, seen))
    periods = measured.select(*PERIOD, "from_ms", "to_ms").unique()
    visible, seen = (shared_out(in_periods(spans, periods, bin_ms), False) for spans in (visible, seen))
    times = visible.group_by(*PERIOD, key).agg(visible_ms=pl.col("time_ms").sum(), appeared_ms=pl.col("since_ms").min())
    for more in (times, seen.group_by(*PERIOD, key).agg(seen_ms=pl.col("time_ms").sum())):
        measured = measured.join(more, [*PERIOD, key], "left", maintain_order="left")
    is_timed = pl.col("dwell_ms").is_not_null() & pl.col("to_ms").is_not_null()
    return measured.with_columns(
        visible_ms=pl.when(is_timed).then(pl.col("visible_ms").fill_null(0)),
        visible_dwell_share=pl.when(is_timed & (pl.col("visible_ms") > 0)).then(
            pl.col("seen_ms").fill_null(0) / pl.col("visible_ms")
        ),
        time_from_appearance_ms=(pl.col("time_to_first_fixation_ms") - pl.col("appeared_ms")).clip(0),
    ).drop("seen_ms")


def _merged(spans: pl.DataFrame) -> pl.DataFrame:
    """Each category's spans, with those that overlap made one."""
    keys = ("trial_key", "category")
    begins = (pl.col("start_ms") > pl.col("end_ms").cum_max().shift().over(keys)).fill_null(True)
    runs = spans.sort(*keys, "start_ms").with_columns(run=begins).with_columns(pl.col("run").cum_sum())
    return runs.group_by(*keys, "run").agg(pl.col("start_ms").min(), pl.col("end_ms").max()).drop("run")
