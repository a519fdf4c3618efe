"""Tables with a row for many trials."""

from collections import Counter
from collections.abc import Sequence

import polars as pl
from scipy.special import stdtrit

from gazeseg.study.exclusions import Excluded
from gazeseg.study.tables.dictionary import MEANS, VISIBILITY
from gazeseg.study.tables.looks import Looks

GROUP = "group_key"  # of a trial: its values of the variables that split summaries, numbered in their order
WHOLE_TRIAL = "whole trial"


def by_aoi(metrics: pl.DataFrame, looks: Looks) -> pl.DataFrame:
    """`metrics` has each row's trial and group."""
    has_unknown = {name: pl.col(name).has_nulls() for name in ("dwell_ms", "dwell_share")}
    # An unknown dwell is not left out, since only the zeros of the trials without a visit would remain.
    means: dict[str, pl.Expr] = {
        mean: pl.when(~has_unknown.get(name, pl.lit(False))).then(pl.col(name).mean()) for name, mean in MEANS.items()
    }
    means |= {f"mean_{name}": pl.col(name).mean() for name in VISIBILITY if name in metrics}
    people = pl.col("participant")
    summary = metrics.group_by("aoi_key", GROUP).agg(
        pl.col("stimulus").first(),
        trial_keys=pl.col("trial_key"),
        trials=pl.len(),
        participants=people.n_unique(),
        hit_ratio=people.filter(pl.col("fixation_count") > 0).n_unique() / people.n_unique(),
        **means,
    )
    return looks.with_aois(summary.sort("aoi_key", GROUP))


def participant_means(frame: pl.DataFrame, keys: Sequence[str], names: Sequence[str]) -> pl.DataFrame:
    """So that each person counts once, however many trials they had."""
    return frame.group_by(*keys, "participant", maintain_order=True).agg(
        pl.when(~(pl.col(name).has_nulls() & pl.col("is_untimed").any() & ("dwell" in name)))
        .then(pl.col(name).mean())
        .alias(name)
        for name in names
    )


def with_intervals(means: pl.DataFrame, keys: Sequence[str], names: Sequence[str]) -> pl.DataFrame:
    """From `participant_means`: each name's mean, and the ends of its 95% interval by Student's t."""
    frame = means.group_by(keys, maintain_order=True).agg(
        *(pl.col(name).mean().alias(f"mean_{name}") for name in names),
        *(pl.col(name).std().alias(f"deviation_{name}") for name in names),
        *(pl.col(name).count().alias(f"count_{name}") for name in names),
    )
    for name in names:
        count = frame[f"count_{name}"].to_numpy().astype(float)
        reach = pl.Series(stdtrit(count - 1, 0.975) / count.clip(1) ** 0.5).fill_nan(None) * frame[f"deviation_{name}"]
        frame = frame.with_columns(
            (pl.col(f"mean_{name}") - reach).alias(f"low_{name}"),
            (pl.col(f"mean_{name}") + reach).alias(f"high_{name}"),
        )
    return frame


def across_stimuli(categories: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """`categories` has each row's trial, group and window."""
    keys = ("category", "window", GROUP)
    counts = categories.group_by(keys).agg(
        trial_keys=pl.col("trial_key"),
        stimuli=pl.col("stimulus").n_unique(),
        participants=pl.col("participant").filter(pl.col("fixation_count").is_not_null()).n_unique(),
        participants_who_looked=pl.col("participant").filter(pl.col("total_fixation_ms") > 0).n_unique(),
        trials=pl.col("fixation_count").count(),
        period=pl.col("period").first(),
    )
    summary = with_intervals(participant_means(categories, keys, names), keys, names)
    return summary.join(counts, keys).sort("category", "period", GROUP)


def of_participants(categories: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The means that `across_stimuli` averages."""
    keys = ("category", "window", GROUP)
    counts = categories.group_by(*keys, "participant").agg(
        trial_keys=pl.col("trial_key"),
        stimuli=pl.col("stimulus").n_unique(),
        trials=pl.col("fixation_count").count(),
        period=pl.col("period").first(),
    )
    means = participant_means(categories, keys, names).rename({name: f"mean_{name}" for name in names})
    return means.join(counts, [*keys, "participant"]).sort("participant", "category", "period", GROUP)


def by_participant(trials: pl.DataFrame, excluded: Sequence[Excluded]) -> pl.DataFrame:
    """`trials` has each one's counts of fixations."""
    quality = trials.group_by("participant").agg(
        pl.col("fixations", "off_image", "without_position", "in_an_aoi").sum(),
        pl.col("lost_samples_percent", "accuracy_deg").mean(),
        trials=pl.len(),
        trial_keys=pl.col("trial_key"),
    )
    counts = Counter(each.trial.participant for each in excluded)
    left_out = pl.col("participant").replace_strict(counts, default=0, return_dtype=pl.Int64)
    return quality.with_columns(trials_excluded=left_out).sort("participant")
