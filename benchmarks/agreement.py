"""Do a request, a study and a session see the same objects? And does a study keep its AOIs under drift?"""

import csv
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Data, row, table
from gazeseg import Segmenter
from gazeseg.study.analysis import analyze
from gazeseg.study.results import Results
from gazeseg_export.datasets.osie import PIXELS_PER_DEGREE, SUBJECTS, Osie

Scanpaths = dict[tuple[int, int], NDArray[np.float64]]  # by image and subject
_VIEWING = {"pixels_per_degree": PIXELS_PER_DEGREE}


def three_ways(data: Data) -> None:
    osie, outcomes = Osie(data / "osie"), defaultdict(list)
    with Segmenter() as segmenter:
        for pair in osie.pairs(data.split):
            image, points = osie.image(pair[0]), osie.fixations(*pair)
            asked = segmenter.segment(image, points, viewing=_VIEWING)
            ids: dict[int, int | None] = dict.fromkeys(asked.background_fixations)
            ids |= {index: found.id for found in asked.objects for index in found.fixations}
            grouping = _grouping(ids[index] for index in sorted(ids))

            (studied,) = _study(osie, {pair: points}, segmenter).stimuli
            same_masks = [(aoi.id, aoi.mask) for aoi in studied.aois] == [
                (each.id, each.mask) for each in asked.objects
            ]
            same_ids = studied.scanpaths[0].aois.tolist() == [ids.get(index) or 0 for index in range(len(points))]
            outcomes["A one-viewer study has the same masks, numbers and fixations"].append(same_masks and same_ids)

            with segmenter.session(image, viewing=_VIEWING) as session:
                for number, (x, y) in enumerate(points.tolist()):
                    session.send(fixations=[{"start_ms": 300 * number, "duration_ms": 250, "x": x, "y": y}])
            final = [fixation["object"] for fixation in session.end().fixations or []]
            told = [event.object for event in session.events() if event.type == "fixation"]
            outcomes["A session's result groups the fixations alike"].append(_grouping(final) == grouping)
            outcomes["Its events, which cannot know later fixations, do so too"].append(_grouping(told) == grouping)
            kept = all(first in (None, last) for first, last in zip(told, final, strict=True))
            outcomes["Every object that an event gave a fixation is still its object in the result"].append(kept)
    table("Against a request", "Scanpaths", "%")
    for title, values in outcomes.items():
        row(title, f"{len(values):,}", 100 * float(np.mean(values)))


def study_drift(data: Data) -> None:
    osie = Osie(data / "osie")
    scanpaths = {pair: osie.fixations(*pair) for pair in osie.pairs(data.split)}
    angles = dict(zip(SUBJECTS, np.random.default_rng(0).uniform(0, math.tau, len(SUBJECTS)), strict=True))
    table("Drift", "Not corrected, %", "Corrected, %", "The offsets' mean error", "Corrected, a trial a recording, %")
    with Segmenter(memory_mb=1024) as segmenter:
        true = _study(osie, scanpaths, segmenter)
        for degrees in (0, 1, 2):
            shifts = {who: degrees * np.array([math.cos(angle), math.sin(angle)]) for who, angle in angles.items()}
            drifted = {pair: points + PIXELS_PER_DEGREE * shifts[pair[1]] for pair, points in scanpaths.items()}
            corrected = _study(osie, drifted, segmenter, correct_drift=True)
            errors = [
                math.dist((each["x_deg"], each["y_deg"]), shifts[int(each["participant"])])
                for each in corrected.tables["drift"]
            ]
            row(
                f"{degrees}°",
                _kept(true, _study(osie, drifted, segmenter)),
                _kept(true, corrected),
                f"{np.mean(errors):.2f}°",
                _kept(true, _study(osie, drifted, segmenter, correct_drift=True, file_per_image=True)),
            )


def _grouping(ids: Iterable[int | None]) -> list[int]:
    numbers: dict[int | None, int] = {None: 0}
    return [numbers.setdefault(id_, len(numbers)) for id_ in ids]


def _study(
    osie: Osie, scanpaths: Scanpaths, segmenter: Segmenter, correct_drift: bool = False, file_per_image: bool = False
) -> Results:
    files: dict[int, list[tuple[object, ...]]] = defaultdict(list)
    for (image, subject), points in scanpaths.items():
        files[image if file_per_image else 0] += [(subject, f"{image}.jpg", 250, x, y) for x, y in points.tolist()]
    first_image = osie.image(next(iter(scanpaths))[0])
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in files.items():
            with Path(folder, f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("participant", "stimulus", "duration_ms", "x", "y"), *rows])
        stimuli = first_image if len(scanpaths) == 1 else first_image.parent
        options: dict[str, Any] = {"viewing": _VIEWING, "correct_drift": correct_drift, "detail": "fast"}
        return analyze(Path(folder).iterdir(), stimuli, segmenter=segmenter, **options)


def _kept(true: Results, other: Results) -> float:
    """The share of fixations that have the match of their AOI, or none if they had none, in per cent."""
    kept = []
    for before, after in zip(true.stimuli, other.stimuli, strict=True):
        matches = {new.id: old.id for old in before.aois for new in after.aois if old.mask.iou(new.mask) >= 0.5}
        matches[0] = 0
        for old_path, new_path in zip(before.scanpaths, after.scanpaths, strict=True):
            kept += [old == matches.get(new) for old, new in zip(old_path.aois, new_path.aois, strict=True)]
    return 100 * float(np.mean(kept))
