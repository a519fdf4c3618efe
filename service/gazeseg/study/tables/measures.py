"""The measures of each AOI and category in each period of each trial. `dictionary.py` defines them."""

import polars as pl

from gazeseg.study.tables.dictionary import MEASURES
from gazeseg.study.tables.looks import Looks
from gazeseg.study.tables.periods import in_periods

PERIOD = ("trial_key", "period")
_ROW = (*PERIOD, "aoi_key")
_ADDING_UP = ("fixation_count", "total_fixation_ms", "visits", "revisits", "dwell_ms")
_FIRST = ("time_to_first_fixation_ms", "first_fixation_ms")


def by_aoi(looks: Looks, periods: pl.DataFrame, bin_ms: float | None = None, is_whole: bool = False) -> pl.DataFrame:
    """A row for each period and each AOI of its trial's stimulus, looked at or not."""
    hits, visits = (shared_out(in_periods(spans, periods, bin_ms), is_whole) for spans in (looks.hits, looks.visits))
    begins = pl.col("begins")
    # Without start times, a fixation's duration is still known.
    hits = hits.with_columns(pl.col("time_ms").fill_null(pl.col("duration_ms")))
    of_fixations = hits.group_by(_ROW).agg(
        fixation_count=begins.sum(),
        total_fixation_ms=pl.col("time_ms").sum(),
        mean_fixation_ms=pl.col("duration_ms").filter(begins).mean(),
        time_to_first_fixation_ms=pl.col("since_ms").first(),
        first_fixation_ms=pl.col("time_ms").first(),
    )
    of_visits = (
        visits.with_row_index()
        .group_by(_ROW)
        .agg(
            visits=begins.sum(),
            revisits=(begins & (pl.col("nth") > 1)).sum(),
            dwell_ms=pl.col("time_ms").sum(),
            is_untimed=pl.col("time_ms").has_nulls(),
            first_visit=pl.col("index").min(),
        )
    )
    frame = periods.join(looks.trials.select("trial_key", "stimulus_key"), "trial_key", maintain_order="left")
    frame = frame.join(
        looks.aois.select("stimulus_key", "aoi_key", "depth"), "stimulus_key", maintain_order="left_right"
    )
    for measured in (of_fixations, of_visits):
        frame = frame.join(measured, _ROW, "left", maintain_order="left")
    is_placed = pl.lit(is_whole) | pl.col("to_ms").is_not_null()
    frame = frame.with_columns(pl.when(is_placed).then(pl.col(name).fill_null(0)).alias(name) for name in _ADDING_UP)
    frame = frame.with_columns(dwell_ms=pl.when(~pl.col("is_untimed").fill_null(False)).then("dwell_ms"))
    frame = frame.with_columns(dwell_share=_share("dwell_ms"))
    if bin_ms is None:
        on_aois = pl.col("dwell_ms").filter(pl.col("depth") == 0).sum().over(PERIOD)
        frame = frame.with_columns(
            no_aoi_ms=(pl.col("to_ms") - pl.col("from_ms") - on_aois).clip(0),
            first_visit_order=pl.col("first_visit").rank("ordinal").over(*PERIOD, "depth"),
        )
    return frame.drop("depth", "is_untimed", "first_visit")


def by_category(measured: pl.DataFrame, categories: pl.DataFrame) -> pl.DataFrame:
    """The sums over each category's AOIs. `categories` has `aoi_key`, `category` and `area_share`."""
    frame = measured.join(categories, "aoi_key", maintain_order="left")
    shared = [name for name in ("from_ms", "to_ms", "window", "no_aoi_ms", "stimulus_key") if name in frame]
    first = pl.col("time_to_first_fixation_ms").arg_min().fill_null(0)
    summed = frame.group_by(*PERIOD, "category", maintain_order=True).agg(
        pl.col(shared).first(),
        *(pl.when(~pl.col(name).has_nulls()).then(pl.col(name).sum()).alias(name) for name in _ADDING_UP),
        *(pl.col(name).get(first) for name in _FIRST),
        pl.col("area_share").sum(),
        aois=pl.len(),
        counted_ms=(pl.col("mean_fixation_ms") * pl.col("fixation_count")).sum(),
    )
    mean = pl.when(pl.col("fixation_count") > 0).then(pl.col("counted_ms") / pl.col("fixation_count"))
    # With no times, which of several AOIs came first is not known.
    is_first_known = pl.col("time_to_first_fixation_ms").is_not_null() | (pl.col("aois") == 1)
    return summed.with_columns(
        mean_fixation_ms=mean,
        dwell_share=_share("dwell_ms"),
        first_fixation_ms=pl.when(is_first_known).then("first_fixation_ms"),
    ).select(*PERIOD, "category", *shared, *MEASURES, "dwell_share", "area_share", "aois")


def shared_out(spans: pl.DataFrame, is_whole: bool) -> pl.DataFrame:
    """With each span's `time_ms` within its period, `since_ms` when that began, and whether it `begins` in it."""
    start, end = pl.col("start_ms"), pl.col("end_ms")
    if is_whole:
        return spans.with_columns(since_ms=start, time_ms=end - start, begins=True)
    since, until = pl.max_horizontal(start, "from_ms"), pl.min_horizontal(end, "to_ms")
    begins = start.is_between("from_ms", "to_ms", closed="left")
    spans = spans.drop_nulls(["start_ms", "to_ms"]).with_columns(since_ms=since, time_ms=until - since, begins=begins)
    return spans.filter((pl.col("time_ms") > 0) | pl.col("begins"))


def _share(name: str) -> pl.Expr:
    length = pl.col("to_ms") - pl.col("from_ms")
    return pl.when(length > 0).then(pl.col(name) / length)
