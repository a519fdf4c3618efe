"""Head-worn recordings: real scanpaths on photographs, filmed by a made-up head camera."""

import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from PIL import Image
from scipy.optimize import linear_sum_assignment
from tests.filming import Fixation, Head, Pixels, record

from benchmarks.common import Data, row, table
from benchmarks.study import true_labels, write_osie
from gazeseg import Segmenter
from gazeseg.study.analysis import analyze
from gazeseg_export.datasets.osie import PIXELS_PER_DEGREE, Osie
from gazeseg_export.datasets.scene import Scene

_SETS, _PHOTOGRAPHS, _VIEWERS = 4, 4, 6
_BETWEEN_MS = 100


class Filmed(NamedTuple):
    folder: Path  # of the recordings
    scenes: Sequence[Scene]
    fixations: pl.DataFrame  # on the photographs, in the recordings' order, each with its true `object` or 0


def filmed_sets(data: Data, scratch: Path, count: int = _SETS) -> Iterator[Filmed]:
    """Of the split's first photographs. Recordings that are in the folder already are used again."""
    osie = Osie(data / "osie")
    write_osie(osie, data.split, scratch / "osie.csv")
    every, scenes = pl.read_csv(scratch / "osie.csv"), list(osie.scenes(data.split))
    viewers = every["participant"].unique(maintain_order=True)[:_VIEWERS]
    for number in range(count):
        own, rows = scenes[number * _PHOTOGRAPHS :][:_PHOTOGRAPHS], []
        pictures = [np.asarray(Image.open(scene.image).convert("RGB")) for scene in own]
        labels = list(map(true_labels, own))
        for seed, viewer in enumerate(viewers, number * _VIEWERS):
            onsets_ms, fixations = [0.0], list[Fixation]()
            for place, scene in enumerate(own):
                looks = every.filter(participant=viewer, stimulus=scene.image.name)
                looks = looks.filter(pl.col("x").is_between(0, 799), pl.col("y").is_between(0, 599))
                for look in looks.rows(named=True):
                    label = int(labels[place][int(look["y"]), int(look["x"])])
                    rows.append(look | {"object": label and 1000 * place + label})
                    start_ms = onsets_ms[-1] + _BETWEEN_MS + look["start_ms"]
                    fixations.append(Fixation(start_ms, look["duration_ms"], look["x"], look["y"]))
                onsets_ms.append(fixations[-1].start_ms + fixations[-1].duration_ms + _BETWEEN_MS)
            if not (folder := scratch / f"set{number}" / viewer).exists():
                record(folder, Head(seed), _in_turn(pictures, onsets_ms), fixations)
        yield Filmed(folder.parent, own, pl.DataFrame(rows))


def _in_turn(pictures: Sequence[Pixels], onsets_ms: Sequence[float]) -> Callable[[float], Pixels]:
    return lambda t_ms: pictures[min(bisect_right(onsets_ms, t_ms), len(pictures)) - 1]


def share_right(objects: pl.Series, aois: pl.Series) -> float:
    """With AOIs and objects paired one to one so that the most fixations are right. Background pairs with no AOI."""
    true, given = (np.unique(np.r_[0, each.fill_null(0)], return_inverse=True)[1][1:] for each in (objects, aois))
    counts = np.zeros((true.max() + 1, given.max() + 1))
    np.add.at(counts, (true, given), 1)
    return 100 * (counts[0, 0] + counts[1:, 1:][linear_sum_assignment(-counts[1:, 1:])].sum()) / len(true)


def on_stills(filmed: Filmed, segmenter: Segmenter) -> float:
    filmed.fixations.drop("object").write_csv(file := filmed.folder.with_suffix(".csv"))
    scale = {"pixels_per_degree": PIXELS_PER_DEGREE}
    found = analyze(file, filmed.scenes[0].image.parent, segmenter=segmenter, viewing=scale).frames["fixations"]
    keys = ["participant", "stimulus", "start_ms"]
    joined = filmed.fixations.cast({"start_ms": float}).join(found, keys, "left")
    return share_right(joined["object"], joined["aoi_id"] + 1000 * joined["stimulus"].rank("dense"))


def main(data: Data) -> None:
    results = []
    table(
        "Photographs",
        "Fixations",
        "Objects",
        "AOIs",
        "Right, %",
        "On the stills",
        "`--reference`: mapped, %",
        "Wrongly",
        "Median error, °",
    )
    with Segmenter() as segmenter, tempfile.TemporaryDirectory() as scratch:
        for filmed in filmed_sets(data, Path(scratch)):
            truth = filmed.fixations
            found = analyze(filmed.folder, segmenter=segmenter).frames["fixations"]
            counts = len(truth), truth["object"].n_unique() - 1, found["aoi_id"].drop_nulls().n_unique()
            right = share_right(truth["object"], found["aoi_id"]), on_stills(filmed, segmenter)
            results.append((*right, *on_reference(filmed, segmenter)))
            row(f"{filmed.scenes[0].image.stem} to {filmed.scenes[-1].image.stem}", *counts, *_cells(*results[-1]))
    row("**Mean**", "", "", "", *(f"**{cell}**" for cell in _cells(*np.mean(results, 0))))


def _cells(right: float, on_stills: float, mapped: float, wrongly: float, error_deg: float) -> list[str]:
    return [f"{right:.1f}", f"{on_stills:.1f}", f"{mapped:.1f}", f"{wrongly:g}", f"{error_deg:.2f}"]


def on_reference(filmed: Filmed, segmenter: Segmenter) -> tuple[float, int, float]:
    """Of the fixations on the first photograph, the share mapped; of the others, the number; and the median error."""
    image, truth = filmed.scenes[0].image, filmed.fixations
    found = analyze(filmed.folder, reference=image, segmenter=segmenter, detail="fast").frames["fixations"]
    is_own, is_mapped = truth["stimulus"] == image.name, found["x"].is_not_null()
    errors_px = np.hypot(*((found[axis] - truth[axis]).filter(is_own & is_mapped) for axis in "xy"))
    mapped = 100 * float(is_mapped.filter(is_own).to_numpy().mean())
    return mapped, int((is_mapped & ~is_own).sum()), float(np.median(errors_px)) / PIXELS_PER_DEGREE
