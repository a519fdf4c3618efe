"""Puts a study's tables together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from gazeseg.errors import InvalidRequest, TooLarge
from gazeseg.names import counted
from gazeseg.study.aois.outlining import Analysed
from gazeseg.study.exclusions import Excluded
from gazeseg.study.options import StudyOptions
from gazeseg.study.tables import measures, periods, summaries
from gazeseg.study.tables.dictionary import COLUMNS, COMPARED, GLASSES_COLUMNS, VIDEO_COLUMNS
from gazeseg.study.tables.looks import Looks, looks_of, variables_frame
from gazeseg.study.tables.summaries import GROUP, WHOLE_TRIAL
from gazeseg.study.tables.visibility import with_visibility
from gazeseg.study.variables import Variables, value_of

_MOST_ROWS = 50_000_000
_MOST_GROUPS = 200
_ANY_AOI = "Any AOI"
# The wholes that none of the categories fitted are measured together under this.
OTHER = "other"


@dataclass
class Measured:
    """The tables, and what the figures and the report need beside them."""

    tables: dict[str, pl.DataFrame]
    looks: Looks
    by: list[str]
    groups: list[str]  # each one's words, by `GROUP`
    # By category or, where there are none, by what stands in for them. Rows have their trial and group.
    compared: pl.DataFrame
    over_time: pl.DataFrame | None
    aois_over_time: pl.DataFrame | None


def measure(
    analysed: Sequence[Analysed],
    excluded: Sequence[Excluded],
    options: StudyOptions,
    variables: Variables,
    check_rows: Callable[[int], None],
    notes: list[str],
) -> Measured:
    """`check_rows` is told how many rows the tables by trial and AOI will have, before they are made."""
    looks = looks_of(analysed)
    by = list(dict.fromkeys(variables.column_for(name, "by") for name in options.by))
    groups = _group(looks, by, notes)
    _check_size(looks, options, check_rows)
    unknown_ends = looks.trials.filter(~pl.col("end_is_known") & pl.col("trial_duration_ms").is_not_null())
    if len(unknown_ends):
        notes.append(
            f"no end is recorded for {counted(len(unknown_ends), 'trial')}, so dwell is a share of the time to the "
            "last gaze. If the stimuli stayed for a set time, pass `shown_ms`"
        )
    categories, has_categories = _categories(looks, len(analysed))

    def by_aoi(spans: pl.DataFrame, bin_ms: float | None = None, is_whole: bool = False) -> pl.DataFrame:
        return with_visibility(measures.by_aoi(looks, spans, bin_ms, is_whole), looks, bin_ms)

    def by_category_of(measured: pl.DataFrame) -> pl.DataFrame:
        return looks.with_trials(with_visibility(measures.by_category(measured, categories), looks, None, categories))

    whole = by_aoi(periods.whole_trials(looks), is_whole=True)
    trials = _trials(looks, whole)
    frames = {
        "fixations": _fixations(looks),
        "metrics": _described(whole, looks),
        "summary": summaries.by_aoi(looks.with_trials(whole), looks),
        "transitions": _transitions(looks),
        "quality": summaries.by_participant(trials, excluded),
        "trials": trials,
        "visits": _visits(looks),
    }
    by_category = {"categories": by_category_of(whole)}
    compared = by_category["categories"].with_columns(window=pl.lit(WHOLE_TRIAL), period=pl.lit(-1, pl.Int64))
    if options.window:
        in_windows = by_aoi(periods.windows_of(looks, options, variables, notes))
        edges = {"window_start_ms": pl.col("from_ms"), "window_end_ms": pl.col("to_ms")}
        frames["windows"] = _described(in_windows, looks).with_columns(**edges)
        of_categories = by_category_of(in_windows)
        by_category["category_windows"] = of_categories.with_columns(**edges)
        compared = pl.concat([compared, of_categories.select(compared.columns)])
    over_time, aois_over_time = None, None
    if options.bin_ms:
        in_bins = by_aoi(periods.bins_of(looks, options.bin_ms, notes), options.bin_ms)
        aois_over_time = _described(in_bins, looks)
        frames["timecourse"] = aois_over_time.with_columns(
            bin=pl.col("period") + 1, bin_start_ms="from_ms", bin_end_ms="to_ms"
        )
        over_time = looks.with_trials(measures.by_category(in_bins, categories)) if options.figures else None
    if has_categories:
        frames |= by_category | {"category_summary": summaries.across_stimuli(compared, COMPARED)}
        frames["category_participants"] = summaries.of_participants(compared, COMPARED)

    more = VIDEO_COLUMNS if looks.visible is not None else {}
    if analysed[0].world:
        more = GLASSES_COLUMNS
    tables = {
        name: _with_variables(frame, (*COLUMNS[name], *more.get(name, ())), looks, by) for name, frame in frames.items()
    }
    if excluded:
        tables["excluded"] = _excluded(excluded)
    return Measured(tables, looks, by, groups, compared, over_time, aois_over_time)


def _group(looks: Looks, by: list[str], notes: list[str]) -> list[str]:
    """Gives each trial its group, and the groups' words."""
    keys = [
        tuple(stimulus if name == "stimulus" else value_of(scanpath.trial, name) or "" for name in by)
        for scanpath, stimulus in zip(looks.scanpaths, looks.trials["stimulus"], strict=True)
    ]
    # So that 2 comes before 10.
    groups = sorted(set(keys), key=lambda key: [(not value, value.isdecimal() and len(value), value) for value in key])
    if len(groups) > _MOST_GROUPS:
        raise InvalidRequest(f"by: that makes {len(groups):,} groups, and there can be {_MOST_GROUPS}")
    for place, name in enumerate(by):
        if without := sum(not key[place] for key in keys):
            notes.append(f"{name} is empty in {counted(without, 'trial')}, which is a group of its own")
    numbers = {key: number for number, key in enumerate(groups)}
    looks.trials = looks.trials.with_columns(
        pl.Series(GROUP, [numbers[key] for key in keys]), is_untimed=pl.col("trial_duration_ms").is_null()
    )
    return [", ".join(value or f"no {name}" for name, value in zip(by, key, strict=True)) for key in groups]


def _check_size(looks: Looks, options: StudyOptions, check_rows: Callable[[int], None]) -> None:
    counts = looks.aois.group_by("stimulus_key").len()
    aois = looks.trials.join(counts, "stimulus_key", "left", maintain_order="left")["len"].fill_null(1).cast(pl.Float64)
    bins = periods.bin_counts(looks, options.bin_ms) if options.bin_ms else 0
    rows = int((aois * (1 + len(options.window) + bins)).sum())
    check_rows(rows)
    if rows > _MOST_ROWS:
        raise TooLarge(f"the tables would have {rows:,} rows, and can have {_MOST_ROWS:,}: pass a larger `bin_ms`")


def _categories(looks: Looks, stimuli: int) -> tuple[pl.DataFrame, bool]:
    """Each AOI that counts toward a category. A part does not if its whole does already."""
    is_other = pl.col("category").is_null() & pl.col("was_labelled") & (pl.col("depth") == 0)
    aois = looks.aois.with_columns(category=pl.when(is_other).then(pl.lit(OTHER)).otherwise("category"))
    aois = aois.filter(pl.col("category").is_not_null() & ~pl.col("is_within_its_category"))
    has_categories = bool(len(aois))
    if not has_categories and stimuli == 1:
        aois = looks.aois.with_columns(category="label")
    elif not has_categories:
        aois = looks.aois.filter(pl.col("depth") == 0).with_columns(category=pl.lit(_ANY_AOI))
    return aois.select("aoi_key", "category", "area_share"), has_categories


def _described(frame: pl.DataFrame, looks: Looks) -> pl.DataFrame:
    return looks.with_aois(looks.with_trials(frame))


def _fixations(looks: Looks) -> pl.DataFrame:
    parts = looks.aois.select("part", part_key="aoi_key", part_id="aoi_id", part_category="category")
    return _described(looks.fixations, looks).drop("part").join(parts, "part_key", "left", maintain_order="left")


def _whole_visits(looks: Looks) -> pl.DataFrame:
    return looks.with_aois(looks.visits).filter(pl.col("depth") == 0)


def _visits(looks: Looks) -> pl.DataFrame:
    visits = _described(looks.visits, looks).sort("trial_key", "depth", maintain_order=True)
    number = pl.int_range(1, pl.len() + 1).over("trial_key", "depth")
    return visits.with_columns(visit=number, dwell_ms=pl.col("end_ms") - pl.col("start_ms"))


def _transitions(looks: Looks) -> pl.DataFrame:
    ends = ("aoi_id", "aoi", "category")
    moves = _whole_visits(looks).select(
        "trial_key",
        **{f"from_{name}": pl.col(name) for name in ends},
        **{f"to_{name}": pl.col(name).shift(-1).over("trial_key") for name in ends},
    )
    moves = moves.filter(pl.col("from_aoi_id") != pl.col("to_aoi_id"))
    return looks.with_trials(moves.group_by(moves.columns).len("count").sort("trial_key", "from_aoi_id", "to_aoi_id"))


def _trials(looks: Looks, whole: pl.DataFrame) -> pl.DataFrame:
    is_shown = (pl.col("start_ms") >= 0).fill_null(True)
    counts = looks.fixations.group_by("trial_key").agg(
        fixations=pl.len(),
        off_image=(~pl.col("on_image") & pl.col("has_position")).sum(),
        without_position=(~pl.col("has_position")).sum(),
        in_an_aoi=pl.col("aoi_key").count(),
        no_aoi_fixation_ms=pl.col("duration_ms").filter(is_shown & pl.col("aoi_key").is_null()).sum(),
    )
    sequences = _whole_visits(looks).group_by("trial_key").agg(aoi_sequence=pl.col("aoi").str.join(" > "))
    trials = looks.trials
    for more in (counts, sequences, whole.select("trial_key", "no_aoi_ms").unique("trial_key")):
        trials = trials.join(more, "trial_key", "left", maintain_order="left")
    return trials.with_columns(
        pl.col(counts.columns[1:]).fill_null(0), pl.col("no_aoi_ms").fill_null(pl.col("trial_duration_ms"))
    )


def _with_variables(frame: pl.DataFrame, columns: Sequence[str], looks: Looks, by: list[str]) -> pl.DataFrame:
    """A row of several trials gets the variables that are the same in all of them, in every row."""
    of_trials = [looks.trials[name] for name in by if name in looks.trials and name not in columns]
    variables = pl.DataFrame([*looks.variables, *of_trials])
    if not variables.width:
        return frame.select(columns)
    if "trial_key" in frame:
        return frame.select(columns).hstack(variables[frame["trial_key"]])
    keys, firsts = frame["trial_keys"], frame["trial_keys"].list.first()
    each, its_first = (
        keys.explode().drop_nulls(),
        pl.DataFrame([firsts.alias("first"), keys]).explode("trial_keys")["first"].drop_nulls(),
    )
    same = [
        column.gather(firsts) for column in variables if column.gather(each).eq_missing(column.gather(its_first)).all()
    ]
    return frame.select(columns).hstack(same)


def _excluded(excluded: Sequence[Excluded]) -> pl.DataFrame:
    trials = [each.trial for each in excluded]
    table = pl.DataFrame(
        {
            "participant": [trial.participant for trial in trials],
            "trial": [trial.name for trial in trials],
            "stimulus": pl.Series([trial.stimulus for trial in trials], dtype=pl.String),
            "reason": [each.reason for each in excluded],
            "lost_samples_percent": 100 * pl.Series([trial.lost_share for trial in trials], dtype=pl.Float64),
        }
    )
    return table.hstack(variables_frame([trial.showing.variables for trial in trials]).get_columns())
