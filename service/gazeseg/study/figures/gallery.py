"""All of a study's figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl
from PIL import Image

from gazeseg.core.faces import Blur
from gazeseg.engine import Engine
from gazeseg.names import file_stems
from gazeseg.study.aois.outlining import Analysed, Film
from gazeseg.study.figures import charts, pictures
from gazeseg.study.figures.sheet import drawn_size
from gazeseg.study.figures.style import Drawn, all_short, chart_files, drawing, short
from gazeseg.study.scanpaths import Scanpath
from gazeseg.study.tables.building import Measured
from gazeseg.study.tables.looks import Looks
from gazeseg.study.tables.summaries import GROUP, WHOLE_TRIAL

_INTERVALS = "the mean over participants and its 95% confidence interval"
_MOST_GROUPS_APART = 8


def study_figures(measured: Measured, bin_ms: float | None) -> list[Drawn]:
    compared, groups, drawn = measured.compared, measured.groups, []
    if not len(compared):
        return []
    by = f" by {short(' and '.join(measured.by))}" if measured.by else ""
    limit = _limits(compared["category"].n_unique(), charts.MOST_CATEGORIES, groups)
    caption = f"Each faint dot is a participant. The marks and bars are {_INTERVALS}.{limit}"
    with drawing():
        figure = charts.measures_chart(compared, groups, f"What was looked at{by}", by_window=False)
        drawn.append(chart_files(figure, "measures", None, caption))
        if (compared["window"] != WHOLE_TRIAL).any():
            figure = charts.measures_chart(compared, groups, f"Dwell in each window{by}", by_window=True)
            drawn.append(chart_files(figure, "windows", None, caption))
        if bin_ms and measured.over_time is not None and len(measured.over_time):
            figure = charts.time_chart(measured.over_time, groups, bin_ms, f"Looking over time{by}")
            drawn.append(chart_files(figure, "timecourse", None, _time_caption(measured.over_time, bin_ms, groups)))
    return drawn


def stimulus_figures(
    analysed: Sequence[Analysed], measured: Measured, bin_ms: float | None, engine: Engine
) -> Iterator[list[Drawn]]:
    """For each stimulus in turn."""
    looks = measured.looks
    # With one stimulus and no categories, the study's own time course is of its AOIs.
    over_time = measured.aois_over_time if len(analysed) > 1 or "categories" in measured.tables else None
    bins = {} if over_time is None else over_time.partition_by("stimulus_key", as_dict=True)
    for key, (each, stem) in enumerate(
        zip(analysed, file_stems([each.stimulus.name for each in analysed]), strict=True)
    ):
        trials, aois = (frame.filter(stimulus_key=key) for frame in (looks.trials, looks.aois))
        name = each.stimulus.name
        with drawing():
            if each.film:
                drawn = _of_video(each.film, stem, trials, aois, looks, each.blur)
            elif each.world:
                drawn = []  # its AOIs are in the gallery
            else:
                picture = _picture_of(each, engine)
                sheet = pictures.aoi_sheet(picture, each)
                drawn = [sheet.files(f"{stem}/aois", name, "The AOIs. A dashed one is a part.")]
                drawn += _gaze_on(pictures.faded(picture), each, stem, _by_group(each, trials, measured.groups))
            if len(timed := trials.filter(~pl.col("is_untimed"))):
                figure = charts.scarf_chart(timed, looks.visits, aois, measured.groups, f"Visits on {short(name, 60)}")
                drawn.append(chart_files(figure, f"{stem}/scarf", name, "Each row is a trial, and each bar a visit."))
            if bin_ms and (key,) in bins:
                own = bins[key,].with_columns(category="label")
                figure = charts.time_chart(own, measured.groups, bin_ms, f"Looking over time on {short(name, 50)}")
                drawn.append(
                    chart_files(figure, f"{stem}/timecourse", name, _time_caption(own, bin_ms, measured.groups))
                )
        yield drawn


def _of_video(
    film: Film, stem: str, trials: pl.DataFrame, aois: pl.DataFrame, looks: Looks, blur: Blur | None
) -> list[Drawn]:
    from gazeseg.study.figures import timelines  # which needs the `video` extra

    name = film.video.name
    drawn = [timelines.frames_sheet(film, name, blur).files(f"{stem}/aois", name, "The AOIs, in some of the frames.")]
    if len(aois):
        caption = "When each AOI was on the screen, and how many of the viewers were on it. A full row is all of them."
        caption += _limits(len(aois), timelines.MOST_TIMELINES, [])
        drawn.append(
            chart_files(timelines.timeline_chart(trials, aois, looks, name), f"{stem}/timeline", name, caption)
        )
    return drawn


def _by_group(each: Analysed, trials: pl.DataFrame, groups: Sequence[str]) -> dict[str, list[Scanpath]]:
    if not 1 < len(groups) <= _MOST_GROUPS_APART:
        return {"": each.scanpaths}
    by_group = defaultdict(list)
    for scanpath, group in zip(each.scanpaths, trials[GROUP], strict=True):
        by_group[group].append(scanpath)
    return {groups[group]: own for group, own in sorted(by_group.items())}


def _gaze_on(faded: Image.Image, each: Analysed, stem: str, by_group: dict[str, list[Scanpath]]) -> list[Drawn]:
    """The groups' heat maps share one scale."""
    name, size = each.stimulus.name, each.image.size
    heats = {group: pictures.heat_of(own, size) for group, own in by_group.items()}
    highest = max(float(heat.density.max()) for heat in heats.values())
    maps, paths = [], []
    tails, words = file_stems([f"{group}.x" for group in by_group]), all_short(by_group, 20)
    for (group, own), tail, word in zip(by_group.items(), tails, words, strict=True):
        tail, about = (f"-{tail}", f"{short(name, 30)}, {word}") if group else ("", short(name, 50))
        sheet = pictures.heat_sheet(faded, size, heats[group], highest, f"Heat map of {about}")
        maps.append(sheet.files(f"{stem}/heatmap{tail}", name, "Fixation time, spread by a Gaussian of 1°."))
        sheet = pictures.scanpath_sheet(faded, size, own, f"Scanpaths on {about}")
        paths.append(sheet.files(f"{stem}/scanpaths{tail}", name, "Fixations in the order in which they were made."))
    return maps + paths


def _time_caption(bins: pl.DataFrame, bin_ms: float, groups: Sequence[str]) -> str:
    limit = _limits(bins["category"].n_unique(), charts.MOST_SERIES, groups)
    return f"In bins of {bin_ms:g} ms. The lines and bands are {_INTERVALS}.{limit}"


def _limits(count: int, most: int, groups: Sequence[str]) -> str:
    limits = [f" The {most} most looked at of {count:,} are shown."] if count > most else []
    if len(groups) > charts.MOST_SERIES:
        limits.append(f" The first {charts.MOST_SERIES} of {len(groups):,} groups are shown.")
    return "".join(limits)


def _picture_of(each: Analysed, engine: Engine) -> Image.Image:
    size = drawn_size(each.image.size)
    return each.picture(engine, max(size)).rgb.resize(size, Image.Resampling.BICUBIC)
