"""A whole study as a few frames, from which every table is worked out.

Rows are joined by `trial_key`, `aoi_key` and `stimulus_key`, which count from 0 over the study.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeseg.core.objects import SceneObject
from gazeseg.core.visits import Visits
from gazeseg.study.aois.outlining import Analysed
from gazeseg.study.scanpaths import Scanpath

_KEY = pl.Int64
_AOI_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("stimulus_key", "aoi_id", "parent_id", "area_px", "depth"), _KEY),
    **dict.fromkeys(("aoi", "part", "aoi_name", "category", "label"), pl.String),
    "area_share": pl.Float64,
    "label_confidence": pl.Float64,
    **dict.fromkeys(("is_within_its_category", "was_labelled"), pl.Boolean),
}
_TRIAL_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("stimulus_key", "trial_order"), _KEY),
    **dict.fromkeys(("participant", "trial", "stimulus"), pl.String),
    **dict.fromkeys(("trial_duration_ms", "lost_samples_percent", "accuracy_deg"), pl.Float64),
    "end_is_known": pl.Boolean,
}
_DETAILS: dict[str, Any] = {"fixation_id": _KEY, "frame": _KEY, "certainty": pl.Float64}
_VISIT_SCHEMA: dict[str, Any] = {"trial_key": _KEY, "aoi_key": _KEY, "start_ms": pl.Float64, "end_ms": pl.Float64}


@dataclass
class Looks:
    scanpaths: list[Scanpath]  # by `trial_key`
    trials: pl.DataFrame
    variables: pl.DataFrame  # a row for each trial, in their order, and a column for each variable
    aois: pl.DataFrame
    fixations: pl.DataFrame  # with `aoi_key` for the whole and `part_key` for the deepest part
    hits: pl.DataFrame  # a row for each fixation and each AOI that it counts in, a whole or a part
    visits: pl.DataFrame  # with `nth`, from 1, among the trial's visits to that AOI
    visible: pl.DataFrame | None  # where there is video: the spans in which each AOI was on the screen in each trial

    def with_trials(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.join(self.trials.drop("stimulus_key"), "trial_key", "left", maintain_order="left")

    def with_aois(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.join(self.aois.drop("stimulus_key"), "aoi_key", "left", maintain_order="left")


def looks_of(analysed: Sequence[Analysed]) -> Looks:
    scanpaths: list[Scanpath] = []
    aois: list[dict[str, Any]] = []
    visits: list[tuple[int, int, float, float]] = []
    trials, fixations, hits, visible = [], [], [], [pl.DataFrame(schema=_VISIT_SCHEMA)]
    has_video = any(each.film for each in analysed)
    for stimulus_key, each in enumerate(analysed):
        chains = _chains(each.aois)
        keys = {aoi.id: len(aois) + place for place, aoi in enumerate(each.aois)}
        aois += [_aoi_row(chains[aoi.id], each) | {"stimulus_key": stimulus_key} for aoi in each.aois]
        trials += [_trial_row(scanpath, each) | {"stimulus_key": stimulus_key} for scanpath in each.scanpaths]
        own = _fixations(each.scanpaths, len(scanpaths), keys)
        fixations.append(own)
        deepest = own.select(pl.coalesce("part_key", "aoi_key")).to_series()
        for depth in range(max(map(len, chains.values()), default=0)):
            at_depth = {keys[number]: keys[chain[depth].id] for number, chain in chains.items() if len(chain) > depth}
            level = own.with_columns(aoi_key=deepest.replace_strict(at_depth, default=None, return_dtype=_KEY))
            hits.append(level.drop_nulls("aoi_key").select("trial_key", "aoi_key", "start_ms", "duration_ms"))
            visits += _visits(level, each.scanpaths, len(scanpaths))
        visible += _visible(each, len(scanpaths), keys) if has_video else []
        scanpaths += each.scanpaths
    all_fixations = pl.concat(fixations).fill_nan(None)
    no_hits = all_fixations.clear().select("trial_key", "aoi_key", "start_ms", "duration_ms")
    visited = pl.DataFrame(visits, _VISIT_SCHEMA, orient="row").fill_nan(None)
    return Looks(
        scanpaths,
        _with_key(pl.DataFrame(trials, _TRIAL_SCHEMA).fill_nan(None), "trial_key"),
        variables_frame([scanpath.trial.showing.variables for scanpath in scanpaths]),
        _with_key(pl.DataFrame(aois, _AOI_SCHEMA), "aoi_key"),
        all_fixations,
        pl.concat([no_hits, *hits]).fill_nan(None).with_columns(end_ms=pl.col("start_ms") + pl.col("duration_ms")),
        visited.with_columns(nth=pl.int_range(1, pl.len() + 1).over("trial_key", "aoi_key")),
        pl.concat(visible) if has_video else None,
    )


def variables_frame(rows: Sequence[dict[str, str]]) -> pl.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame([pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names])


def _with_key(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame.with_row_index(name).cast({name: _KEY})


def _chains(aois: Sequence[SceneObject]) -> dict[int, list[SceneObject]]:
    """For each AOI, those from its whole down to itself. A whole must come before its parts."""
    chains: dict[int, list[SceneObject]] = {}
    for aoi in aois:
        chains[aoi.id] = [*chains[aoi.parent], aoi] if aoi.parent else [aoi]
    return chains


def _aoi_row(chain: list[SceneObject], each: Analysed) -> dict[str, Any]:
    *around, aoi = chain
    area = each.areas.get(aoi.id, aoi.area)
    return {
        "aoi": chain[0].title,
        "part": aoi.title_as_part if around else None,
        "aoi_id": aoi.id,
        "aoi_name": aoi.name,
        "category": aoi.category,
        "label": aoi.name or (f"{aoi.id} {aoi.category}" if aoi.category else f"AOI {aoi.id}"),  # in a chart
        "label_confidence": aoi.label_confidence if aoi.has_models_category else None,
        "was_labelled": aoi.label_confidence is not None,
        "parent_id": aoi.parent,
        "area_px": area,
        "area_share": area / (each.image.width * each.image.height),
        "depth": len(around),
        "is_within_its_category": any(whole.category == aoi.category for whole in around),
    }


def _trial_row(scanpath: Scanpath, each: Analysed) -> dict[str, Any]:
    trial = scanpath.trial
    return {
        "participant": trial.participant,
        "trial": trial.name,
        "stimulus": each.stimulus.name,
        "trial_order": trial.order,
        "trial_duration_ms": scanpath.duration_ms,
        "end_is_known": bool(np.isfinite(trial.showing.end_ms)),
        "lost_samples_percent": None if trial.lost_share is None else 100 * trial.lost_share,
        "accuracy_deg": scanpath.scale.accuracy_deg,
    }


def _fixations(scanpaths: Sequence[Scanpath], first_key: int, keys: dict[int, int]) -> pl.DataFrame:
    def joined(arrays: Iterator[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(list(arrays))

    frame = pl.DataFrame(
        {
            "trial_key": first_key + np.repeat(np.arange(len(scanpaths)), [len(each.fixations) for each in scanpaths]),
            **{
                name: joined(each.fixations[name] for each in scanpaths)
                for name in ("start_ms", "duration_ms", "x", "y")
            },
            "on_image": joined(each.on_image for each in scanpaths),
            "has_position": ~np.isnan(joined(each.points for each in scanpaths)).any(1),
            "aoi_key": joined(each.aois for each in scanpaths),
            "part_key": joined(each.parts for each in scanpaths),
        }
    )
    frame = frame.with_columns(
        pl.Series(name, [value for each in scanpaths for value in each.details[name]], _DETAILS[name])
        for name in scanpaths[0].details
    )
    return frame.with_columns(pl.col("aoi_key", "part_key").replace_strict(keys, default=None, return_dtype=_KEY))


def _visible(each: Analysed, first_key: int, keys: dict[int, int]) -> Iterator[pl.DataFrame]:
    """A picture's AOIs are in its one frame."""
    for trial_key, scanpath in enumerate(each.scanpaths, first_key):
        spans = [
            (trial_key, aoi_key, start_ms, min(end_ms, scanpath.duration_ms))
            for number, aoi_key in keys.items()
            for start_ms, end_ms in scanpath.playback.times_of(each.film.visible[number] if each.film else [(0, 1)])
            if start_ms < scanpath.duration_ms
        ]
        yield pl.DataFrame(spans, _VISIT_SCHEMA, orient="row")


def _visits(
    level: pl.DataFrame, scanpaths: Sequence[Scanpath], first_key: int
) -> Iterator[tuple[int, int, float, float]]:
    """To the AOIs of one depth."""
    machines: dict[int, Visits] = {}
    entered = []
    for trial_key, aoi_key, start_ms, duration_ms in level.select(
        "trial_key", "aoi_key", "start_ms", "duration_ms"
    ).rows():
        machine = machines.get(trial_key) or machines.setdefault(trial_key, Visits())
        events = machine.fixate(aoi_key, start_ms, scanpaths[trial_key - first_key].interval_ms)
        machine.stay(start_ms + duration_ms)
        entered += [(trial_key, event.visit) for event in events if event.kind == "enter"]
    return ((trial_key, visit.object, visit.start_ms, visit.end_ms) for trial_key, visit in entered)
