"""The figures with axes: a scarf plot, time courses, and measures by category and group."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from gazeseg.study.figures.style import COLOURS, DASHES, GREY, MARKERS, WIDTH_IN, all_short, colour_of, new_chart, short
from gazeseg.study.tables.summaries import GROUP, WHOLE_TRIAL, participant_means, with_intervals

MOST_SERIES = len(COLOURS)
MOST_CATEGORIES = 15
_NAMED_ROWS = 60
_LONGEST_NAME = 24
_ROW_IN, _KEY_ROW_IN, _LETTER_IN = 0.15, 0.19, 0.075
_RIGHT_IN = 0.25
_MEASURES = {
    "dwell_share": "Dwell, share of the time",
    "fixation_count": "Fixations",
    "time_to_first_fixation_ms": "First fixated at, ms",
}


def scarf_chart(
    trials: pl.DataFrame, visits: pl.DataFrame, aois: pl.DataFrame, groups: Sequence[str], title: str
) -> Figure:
    """A row for each trial, on which each visit is a bar, and a visit to a part a narrower one."""
    trials = trials.sort(GROUP, "participant", "trial_order").with_row_index("row")
    colours = {key: COLOURS[place] if place < MOST_SERIES else GREY for place, key in enumerate(aois["aoi_key"])}
    names = all_short(aois["label"][:MOST_SERIES], _LONGEST_NAME)
    key: list[Artist] = [Patch(color=COLOURS[at], label=name) for at, name in enumerate(names)]
    if len(aois) > MOST_SERIES:
        key.append(Patch(color=GREY, label="other AOIs"))
    key.append(Patch(facecolor="#f1f1f1", edgecolor=GREY, label="no AOI"))
    rows_in = _ROW_IN * min(max(len(trials), 3), _NAMED_ROWS)
    labels = [short(who, 14) for who in trials["participant"]] if len(trials) <= _NAMED_ROWS else []
    left_in = 0.3 + 0.07 * max(map(len, labels), default=0)
    figure, (axes,) = paneled(
        title, key, 1, 1, rows_in, left_in=left_in, right_in=1.05 if len(groups) > 1 else _RIGHT_IN
    )

    whole = trials.select("row", start_ms=0.0, end_ms="trial_duration_ms", depth=0)
    axes.add_collection(PolyCollection(bars(whole), facecolors="#f1f1f1", linewidths=0))
    visits = visits.join(trials.select("trial_key", "row"), "trial_key").join(
        aois.select("aoi_key", "depth"), "aoi_key"
    )
    visits = visits.sort("depth", "row", "start_ms")
    axes.add_collection(
        PolyCollection(bars(visits), facecolors=[colours[key] for key in visits["aoi_key"]], linewidths=0)
    )
    axes.set(xlim=(0, trials["trial_duration_ms"].max() or 1), ylim=(len(trials), 0), xlabel="Time from onset, ms")
    axes.set_yticks([])
    # Ticks are slow to draw, and there is one for each trial.
    for row, label in enumerate(labels):
        axes.text(-0.01, row + 0.5, label, ha="right", va="center", size=8, transform=axes.get_yaxis_transform())
    if len(groups) > 1:
        for (group,), own in trials.group_by(GROUP, maintain_order=True):
            first, last = own["row"][0], own["row"][-1]
            axes.axhline(first, color="black", lw=0.6 * (first > 0))
            axes.text(
                1.01,
                (first + last + 1) / 2,
                all_short(groups, 12)[group],
                va="center",
                transform=axes.get_yaxis_transform(),
            )
    return figure


def time_chart(bins: pl.DataFrame, groups: Sequence[str], bin_ms: float, title: str) -> Figure:
    """With groups, a panel for each category and a line for each group; without, a line for each category."""
    categories = _most_dwelt_on(bins, MOST_SERIES)
    keys = ("category", GROUP, "period")
    means = with_intervals(participant_means(bins, keys, ["dwell_share"]), keys, ["dwell_share"]).sort("period")
    has_groups = len(groups) > 1
    lines = all_short(groups[:MOST_SERIES] if has_groups else categories, _LONGEST_NAME)
    key = [Line2D([], [], color=colour_of(at), ls=DASHES[at], label=name) for at, name in enumerate(lines)]
    count = len(categories) if has_groups else 1
    figure, panels = paneled(title, key, count, min(count, 2), 1.3 if count > 1 else 2.4, left_in=0.75)
    for (category, group), own in means.drop_nulls("mean_dwell_share").group_by("category", GROUP, maintain_order=True):
        if category not in categories or group >= MOST_SERIES:
            continue
        axes, at = (
            (panels[categories.index(category)], group) if has_groups else (panels[0], categories.index(category))
        )
        times = (own["period"].to_numpy() + 0.5) * bin_ms
        low, mean, high = (own[f"{name}_dwell_share"].to_numpy() for name in ("low", "mean", "high"))
        axes.fill_between(times, low.clip(0, 1), high.clip(0, 1), color=colour_of(at), alpha=0.2, lw=0)
        axes.plot(times, mean, color=colour_of(at), ls=DASHES[at], lw=1.4, marker="o" if len(times) == 1 else "")
    top = max(axes.get_ylim()[1] for axes in panels)
    for place, axes in enumerate(panels):
        axes.set(xlim=(0, bins["to_ms"].max()), ylim=(0, min(top, 1.02)))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(all_short(categories, 32)[place] if has_groups else "", loc="left")
        if place % min(count, 2) == 0:
            axes.set_ylabel("Dwell, share of bin")
        if place >= count - 2:
            axes.set_xlabel("Time from onset, ms")
    return figure


def measures_chart(compared: pl.DataFrame, groups: Sequence[str], title: str, by_window: bool) -> Figure:
    """A panel for each measure of the whole trial or, `by_window`, for each window's dwell."""
    categories = _most_dwelt_on(compared.filter(pl.col("window") == WHOLE_TRIAL), MOST_CATEGORIES)
    windows = [name for name in compared["window"].unique(maintain_order=True) if name != WHOLE_TRIAL]
    shown = [(WHOLE_TRIAL, name) for name in _MEASURES if compared[name].is_not_null().any()]
    if by_window:
        shown = [(name, "dwell_share") for name in windows[:9]]
    keys, groups = ("category", "window", GROUP), groups[:MOST_SERIES]
    people = participant_means(compared.filter(pl.col("category").is_in(categories)), keys, list(_MEASURES))
    means = with_intervals(people, keys, list(_MEASURES))
    names, labels = all_short(groups, _LONGEST_NAME), all_short(categories, _LONGEST_NAME)
    key = [Line2D([], [], color=colour_of(at), marker=MARKERS[at], label=name) for at, name in enumerate(names)]
    height_in = max(len(categories) * (0.12 + 0.14 * len(groups)), 0.6)
    left_in = 0.25 + _LETTER_IN * max(map(len, labels))
    columns = min(len(shown), 3)
    figure, panels = paneled(title, key if len(groups) > 1 else [], len(shown), columns, height_in, left_in, gap_in=0.3)
    for place, (axes, (window, measure)) in enumerate(zip(panels, shown, strict=True)):
        for group in range(len(groups)):
            row = pl.col("category").replace_strict(categories, range(len(categories)))
            y = row + 0.7 * ((group + 0.5) / len(groups) - 0.5)
            is_own = (pl.col("window") == window) & (pl.col(GROUP) == group)
            dots, own = (frame.filter(is_own).with_columns(y=y) for frame in (people, means))
            axes.plot(
                dots[measure], dots["y"], ".", color=colour_of(group), alpha=0.25, markersize=5, markeredgewidth=0
            )
            axes.hlines(own["y"], own[f"low_{measure}"], own[f"high_{measure}"], color=colour_of(group), lw=1.4)
            axes.plot(
                own[f"mean_{measure}"],
                own["y"],
                MARKERS[group],
                color=colour_of(group),
                markersize=5,
                mec="white",
                mew=0.5,
                clip_on=False,
            )
        highest = (people.filter(pl.col("window") != WHOLE_TRIAL) if by_window else people.filter(window=window))[
            measure
        ]
        axes.set(
            xlim=(0, 1.06 * highest.fill_null(0).to_numpy().max(initial=0) or 1), ylim=(len(categories) - 0.5, -0.5)
        )
        axes.set_yticks(range(len(categories)), labels if place % columns == 0 else [""] * len(labels))
        axes.set(xlabel=_MEASURES[measure], title=short(window, 22) if by_window else "")
        axes.locator_params("x", nbins=4 if left_in < 1.2 else 2)
        axes.grid(axis="x", color="#e6e6e6")
        if measure == "dwell_share":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def paneled(
    title: str,
    key: Sequence[Artist],
    count: int,
    columns: int,
    height_in: float,
    left_in: float,
    right_in: float = _RIGHT_IN,
    gap_in: float = 0.55,
) -> tuple[Figure, list[Axes]]:
    """A title, a key, and a grid of panels. They are placed by hand, as matplotlib's own layout is slow."""
    longest = max((len(str(entry.get_label())) for entry in key), default=0)
    key_columns = min(int(WIDTH_IN / (0.55 + _LETTER_IN * longest)), 5)
    head_in = 0.3 + _KEY_ROW_IN * math.ceil(len(key) / key_columns)
    above_in, below_in = (0.25 if count > 1 else 0.08), 0.48
    total_in = head_in + math.ceil(count / columns) * (above_in + height_in + below_in)
    width_in = (WIDTH_IN - left_in - right_in - gap_in * (columns - 1)) / columns
    figure = new_chart(total_in)
    figure.text(0.01, 1 - 0.15 / total_in, title, va="center", weight="bold")
    if key:
        corner = (0.005, 1 - 0.24 / total_in)
        figure.legend(
            handles=key, loc="upper left", bbox_to_anchor=corner, ncols=key_columns, borderaxespad=0, columnspacing=1
        )
    panels = []
    for place in range(count):
        row, column = divmod(place, columns)
        left = left_in + column * (width_in + gap_in)
        bottom = total_in - head_in - (row + 1) * (above_in + height_in) - row * below_in
        panels.append(figure.add_axes((left / WIDTH_IN, bottom / total_in, width_in / WIDTH_IN, height_in / total_in)))
    return figure, panels


def bars(spans: pl.DataFrame) -> list[np.ndarray]:
    start, end, row = (spans[name].to_numpy() for name in ("start_ms", "end_ms", "row"))
    half = 0.42 * 0.55 ** spans["depth"].to_numpy()
    top, bottom = row + 0.5 - half, row + 0.5 + half
    return list(np.stack([start, top, end, top, end, bottom, start, bottom], 1).reshape(-1, 4, 2))


def _most_dwelt_on(frame: pl.DataFrame, most: int) -> list[str]:
    totals = frame.group_by("category").agg(pl.col("total_fixation_ms").sum())
    return totals.sort("total_fixation_ms", "category", descending=[True, False])["category"][:most].to_list()
