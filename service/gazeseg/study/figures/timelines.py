"""The figures that only a video has: frames with their AOIs, and a timeline for each AOI."""

import math

import numpy as np
import polars as pl
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from gazeseg.core.faces import Blur
from gazeseg.study.aois.outlining import Film
from gazeseg.study.figures.charts import bars, paneled
from gazeseg.study.figures.sheet import Sheet
from gazeseg.study.figures.style import COLOURS, all_short, short
from gazeseg.study.tables.looks import Looks
from gazeseg.video.review import draw_scene, write
from gazeseg.video.views import picture_of

MOST_TIMELINES = 40
_MOST_FRAMES, _FEWEST_FRAMES, _ACROSS = 24, 6, 3
_FRAME_SIDE = 480
_ROW_IN = 0.26
_STEPS = 600
_VISIBLE = "#dcdcdc"


def frames_sheet(film: Film, name: str, blur: Blur | None) -> Sheet:
    """Frames from all through the video, and more where they are needed to show every AOI."""
    frames = set(((np.arange(_FEWEST_FRAMES) + 0.5) * len(film.video) / _FEWEST_FRAMES).astype(int).tolist())
    for number, aoi in film.outlines.objects.items():
        if len(frames) < _MOST_FRAMES and not any(map(film.outlines.tracks[number].span_at, frames)):
            frames.add(aoi.frame)
    pictures = []
    for frame in film.video.frames(sorted(frames)):
        rgb = picture_of(frame, _FRAME_SIDE).rgb
        picture = draw_scene(blur(rgb) if blur else rgb, film.video, film.outlines.scene_at(frame.number))
        write(picture, (6, 4), f"frame {frame.number}, {film.video.times_ms[frame.number] / 1000:.1f} s", "white")
        pictures.append(picture)
    width, height = (side + 4 for side in pictures[0].size)
    sheet = Image.new("RGB", (_ACROSS * width, math.ceil(len(pictures) / _ACROSS) * height), "white")
    for place, picture in enumerate(pictures):
        sheet.paste(picture, (place % _ACROSS * width + 2, place // _ACROSS * height + 2))
    return Sheet(sheet, sheet.size, f"AOIs on {short(name, 60)}")


def timeline_chart(trials: pl.DataFrame, aois: pl.DataFrame, looks: Looks, name: str) -> Figure:
    """A row for each AOI: when it was visible in the longest trial, and the share of trials that were on it."""
    visits = looks.visits.join(trials, "trial_key", "semi")
    dwell = visits.group_by("aoi_key").agg(dwell_ms=(pl.col("end_ms") - pl.col("start_ms")).sum())
    aois = aois.join(dwell, "aoi_key", "left").fill_null(0).top_k(MOST_TIMELINES, by="dwell_ms").sort("aoi_key")
    aois = aois.with_row_index("row")
    labels = all_short(aois["label"], 24)
    key = [Patch(color=_VISIBLE, label="visible"), Patch(color=COLOURS[0], label="share of trials on it")]
    left_in = 0.2 + 0.07 * max(map(len, labels))
    figure, (axes,) = paneled(
        f"Each AOI over time on {short(name, 50)}", key, 1, 1, _ROW_IN * max(len(aois), 2), left_in
    )

    longest = trials.top_k(1, by="trial_duration_ms")
    if looks.visible is not None:
        visible = looks.visible.join(longest, "trial_key", "semi").join(aois.select("aoi_key", "row"), "aoi_key")
        axes.add_collection(PolyCollection(bars(visible.with_columns(depth=0)), facecolors=_VISIBLE, linewidths=0))
    times = np.linspace(0, longest["trial_duration_ms"].item() or 1, _STEPS)
    running = np.maximum((trials["trial_duration_ms"].to_numpy()[:, None] >= times).sum(0), 1)
    for row, (aoi_key, label) in enumerate(zip(aois["aoi_key"], labels, strict=True)):
        own = visits.filter(aoi_key=aoi_key)
        begun, ended = (np.searchsorted(own[edge].sort().to_numpy(), times) for edge in ("start_ms", "end_ms"))
        axes.fill_between(times, row + 0.92, row + 0.92 - 0.84 * (begun - ended) / running, color=COLOURS[0], lw=0)
        axes.text(-0.01, row + 0.5, label, ha="right", va="center", size=8, transform=axes.get_yaxis_transform())
    axes.set(xlim=(0, times[-1]), ylim=(len(aois), 0), xlabel="Time from onset, ms", yticks=[])
    return figure
