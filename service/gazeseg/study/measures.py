"""The result tables, as lists of rows. docs/studies.md defines each measure."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from gazeseg.core.objects import SceneObject
from gazeseg.core.visits import Visit, Visits
from gazeseg.gaze.detector import Fixation
from gazeseg.images import ImageInfo
from gazeseg.study import accounts
from gazeseg.study.scanpaths import Scanpath
from gazeseg.study.stimuli import Stimulus

Row = dict[str, Any]


class Measures(NamedTuple):
    """Of one trial and AOI. The defaults are those of an AOI that was not looked at."""

    fixation_count: int = 0
    total_fixation_ms: float = 0
    mean_fixation_ms: float = math.nan
    time_to_first_fixation_ms: float = math.nan
    first_fixation_ms: float = math.nan
    visits: int = 0
    revisits: int = 0
    dwell_ms: float = 0


_TRIAL = ("participant", "trial", "stimulus")
_MEANS = {name: f"mean_{name.removeprefix('mean_')}" for name in Measures._fields}
COLUMNS = {
    "fixations": (*_TRIAL, *Fixation._fields, "aoi", "on_image"),
    "metrics": (*_TRIAL, "aoi", *Measures._fields),
    "summary": ("stimulus", "aoi", "area_px", "participants", "hit_ratio", *_MEANS.values()),
    "transitions": (*_TRIAL, "from_aoi", "to_aoi", "count"),
    "quality": (
        "participant", "trials", "fixations", "off_image", "without_position", "in_an_aoi", "lost_samples_percent",
        "accuracy_deg",
    ),
    "files": accounts.COLUMNS,
    "drift": ("participant", "file", "recording", "trials", "fixations", "x_deg", "y_deg", "x_px", "y_px"),
}  # fmt: skip


@dataclass
class Analysed:
    """One stimulus, with its AOIs and the scanpaths on it."""

    stimulus: Stimulus
    image: ImageInfo
    aois: list[SceneObject]
    scanpaths: list[Scanpath]


def tables_of(analysed: Sequence[Analysed]) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = {"fixations": [], "metrics": [], "summary": [], "transitions": []}
    for each in analysed:
        titles = {aoi.id: aoi.title for aoi in each.aois}
        measured: dict[int, list[Measures]] = defaultdict(list)
        for scanpath in each.scanpaths:
            trial = {"participant": scanpath.trial.participant, "trial": scanpath.trial.name}
            trial["stimulus"] = each.stimulus.name
            fixations, numbers = scanpath.as_fixations(), scanpath.aois.tolist()
            for fixation, number, on_image in zip(fixations, numbers, scanpath.on_image.tolist(), strict=True):
                tables["fixations"].append(
                    trial | row_of(**fixation._asdict(), aoi=titles.get(number), on_image=on_image)
                )
            visits = _visits(fixations, numbers, scanpath.interval_ms)
            by_aoi = _measures(fixations, numbers, visits)
            for number, title in titles.items():
                measures = by_aoi.get(number, Measures())
                measured[number].append(measures)
                tables["metrics"].append(trial | row_of(aoi=title, **measures._asdict()))
            moves = Counter(itertools.pairwise(visit.object for visit in visits))
            for (origin, goal), count in sorted(moves.items()):
                if origin != goal:
                    tables["transitions"].append(
                        trial | row_of(from_aoi=titles[origin], to_aoi=titles[goal], count=count)
                    )
        tables["summary"] += [_summary(each, aoi, measured[aoi.id]) for aoi in each.aois]
    tables["quality"] = list(_quality(scanpath for each in analysed for scanpath in each.scanpaths))
    return tables


def row_of(**cells: Any) -> Row:
    """Numbers are rounded, and one that is unknown is None."""
    for name, value in cells.items():
        if isinstance(value, float) and not math.isfinite(value):
            cells[name] = None
        elif isinstance(value, float):
            rounded = round(value, 3)
            cells[name] = int(rounded) if rounded.is_integer() else rounded
    return cells


def _visits(fixations: list[Fixation], numbers: list[int], interval_ms: float) -> list[Visit]:
    machine, events = Visits(), []
    for fixation, number in zip(fixations, numbers, strict=True):
        events += machine.fixate(number or None, fixation.start_ms, interval_ms)
        machine.stay(fixation.start_ms + fixation.duration_ms)
    return [event.visit for event in events if event.kind == "enter"]


def _measures(fixations: list[Fixation], numbers: list[int], visits: list[Visit]) -> dict[int, Measures]:
    """For the AOIs that were looked at."""
    fixations_in, visits_to = defaultdict(list), defaultdict(list)
    for fixation, number in zip(fixations, numbers, strict=True):
        fixations_in[number].append(fixation)
    for visit in visits:
        visits_to[visit.object].append(visit)
    measures = {}
    for number, own_visits in visits_to.items():
        first, durations = fixations_in[number][0], [fixation.duration_ms for fixation in fixations_in[number]]
        measures[number] = Measures(
            fixation_count=len(durations),
            total_fixation_ms=sum(durations),
            mean_fixation_ms=fmean(durations),
            time_to_first_fixation_ms=first.start_ms,
            first_fixation_ms=first.duration_ms,
            visits=len(own_visits),
            revisits=len(own_visits) - 1,
            dwell_ms=sum(visit.end_ms - visit.start_ms for visit in own_visits),
        )
    return measures


def _summary(each: Analysed, aoi: SceneObject, trials: list[Measures]) -> Row:
    people = [scanpath.trial.participant for scanpath in each.scanpaths]
    looked = {who for who, measures in zip(people, trials, strict=True) if measures.fixation_count}
    means = {column: _mean(getattr(measures, name) for measures in trials) for name, column in _MEANS.items()}
    # An unknown dwell is not left out, since only the zeros of the trials without a visit would remain.
    means["mean_dwell_ms"] = fmean(measures.dwell_ms for measures in trials)
    return row_of(
        stimulus=each.stimulus.name,
        aoi=aoi.title,
        area_px=aoi.area,
        participants=len(set(people)),
        hit_ratio=len(looked) / len(set(people)),
        **means,
    )


def _quality(scanpaths: Iterable[Scanpath]) -> Iterator[Row]:
    by_participant = defaultdict(list)
    for scanpath in scanpaths:
        by_participant[scanpath.trial.participant].append(scanpath)
    for who, own in sorted(by_participant.items()):
        without_position = sum(int(np.isnan(scanpath.points).any(1).sum()) for scanpath in own)
        lost_shares = [scanpath.trial.lost_share for scanpath in own if scanpath.trial.lost_share is not None]
        yield row_of(
            participant=who,
            trials=len(own),
            fixations=sum(len(scanpath.fixations) for scanpath in own),
            off_image=sum(int((~scanpath.on_image).sum()) for scanpath in own) - without_position,
            without_position=without_position,
            in_an_aoi=sum(int((scanpath.aois > 0).sum()) for scanpath in own),
            lost_samples_percent=100 * _mean(lost_shares),
            accuracy_deg=_mean(scanpath.scale.accuracy_deg for scanpath in own),
        )


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else math.nan
