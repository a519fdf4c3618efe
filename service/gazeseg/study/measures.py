"""The result tables, as lists of rows. docs/studies.md defines each measure."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gazeseg.segmentation import ImageInfo
from gazeseg.study.aois import Aoi
from gazeseg.study.stimuli import Stimulus
from gazeseg.study.trials import Scanpath

Row = dict[str, Any]
_TRIAL = ("participant", "trial", "stimulus")
_MEASURES = (
    "fixation_count", "total_fixation_ms", "mean_fixation_ms", "time_to_first_fixation_ms", "first_fixation_ms",
    "visits", "revisits", "dwell_ms",
)  # fmt: skip
COLUMNS = {
    "fixations": (*_TRIAL, "start_ms", "duration_ms", "x", "y", "aoi", "on_image"),
    "metrics": (*_TRIAL, "aoi", *_MEASURES),
    "summary": (
        "stimulus",
        "aoi",
        "area_px",
        "participants",
        "hit_ratio",
        *(f"mean_{name.removeprefix('mean_')}" for name in _MEASURES),
    ),
    "transitions": (*_TRIAL, "from_aoi", "to_aoi", "count"),
    "quality": (
        "participant",
        "trials",
        "fixations",
        "off_image",
        "without_position",
        "in_an_aoi",
        "lost_samples_percent",
        "accuracy_deg",
    ),
}


@dataclass
class Analysed:
    """One stimulus, with its AOIs and the scanpaths on it."""

    stimulus: Stimulus
    image: ImageInfo
    aois: list[Aoi]
    scanpaths: list[Scanpath]


def tables_of(analysed: Sequence[Analysed]) -> dict[str, list[Row]]:
    cells: dict[str, list[Any]] = {name: [] for name in COLUMNS}
    for each in analysed:
        titles = {aoi.number: aoi.title for aoi in each.aois}
        measured: dict[int, list[tuple[str, list[float]]]] = {number: [] for number in titles}
        for scanpath in each.scanpaths:
            trial = (scanpath.trial.participant, scanpath.trial.name, each.stimulus.name)
            numbers, fixations = scanpath.aois.tolist(), scanpath.fixations.tolist()
            cells["fixations"] += [
                (*trial, *row, titles.get(number), on)
                for row, number, on in zip(fixations, numbers, scanpath.on_image.tolist(), strict=True)
            ]
            runs = itertools.groupby(zip(numbers, fixations, strict=True), lambda pair: pair[0])
            visits = [(number, [row for _, row in run]) for number, run in runs if number]
            for number, title in titles.items():
                values = _measures([rows for visited, rows in visits if visited == number])
                measured[number].append((trial[0], values))
                cells["metrics"].append((*trial, title, *values))
            moves = Counter((origin, goal) for (origin, _), (goal, _) in itertools.pairwise(visits) if origin != goal)
            cells["transitions"] += [
                (*trial, titles[origin], titles[goal], count) for (origin, goal), count in sorted(moves.items())
            ]
        for aoi in each.aois:
            people, hits = ({who for who, values in measured[aoi.number] if values[0] >= least} for least in (0, 1))
            means = map(_mean, zip(*(values for _, values in measured[aoi.number]), strict=True))
            cells["summary"].append(
                (each.stimulus.name, aoi.title, aoi.mask.area, len(people), len(hits) / len(people), *means)
            )
    cells["quality"] = list(_quality([scanpath for each in analysed for scanpath in each.scanpaths]))
    return {
        name: [dict(zip(COLUMNS[name], map(_tidy, row), strict=True)) for row in rows] for name, rows in cells.items()
    }


def _measures(visits: list[list[list[float]]]) -> list[float]:
    """Each visit is its fixations, and each of those starts with its start and duration."""
    if not visits:
        return [0, 0, math.nan, math.nan, math.nan, 0, 0, 0]
    durations = [row[1] for visit in visits for row in visit]
    dwell = sum(visit[-1][0] + visit[-1][1] - visit[0][0] for visit in visits)
    first_start = visits[0][0][0]
    # A fixation that was under way when the stimulus appeared has found it at once.
    latency = 0 if first_start < 0 else first_start
    return [
        len(durations),
        sum(durations),
        statistics.fmean(durations),
        latency,
        durations[0],
        len(visits),
        len(visits) - 1,
        dwell,
    ]


def _quality(scanpaths: list[Scanpath]) -> Iterator[tuple[Any, ...]]:
    def participant(scanpath: Scanpath) -> str:
        return scanpath.trial.participant

    for who, group in itertools.groupby(sorted(scanpaths, key=participant), participant):
        own = list(group)
        unplaced = sum(int(np.isnan(scanpath.fixations[:, 2:]).any(1).sum()) for scanpath in own)
        yield (
            who,
            len(own),
            sum(len(scanpath.fixations) for scanpath in own),
            sum(int((~scanpath.on_image).sum()) for scanpath in own) - unplaced,
            unplaced,
            sum(int((scanpath.aois > 0).sum()) for scanpath in own),
            _mean([100 * scanpath.trial.lost_share for scanpath in own if scanpath.trial.lost_share is not None]),
            _mean([scanpath.scale.accuracy_deg for scanpath in own]),
        )


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return statistics.fmean(known) if known else math.nan


def _tidy(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None
    return int(rounded) if (rounded := round(value, 3)).is_integer() else rounded
