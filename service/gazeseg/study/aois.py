"""A stimulus's AOIs: found from everyone's fixations together, edited, and given their fixations."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.viewing import Scale
from gazeseg.masks.mask import Mask, without_overlaps
from gazeseg.models.bundle import Bundle
from gazeseg.models.candidates import Prompt, clicked_object
from gazeseg.segmentation import ImageInfo
from gazeseg.study.options import Edits
from gazeseg.study.trials import Scanpath

# Among many fixations, a stray one will score high somewhere. So an AOI must be surer than one look's object.
_LEAST_SCORE = 0.9


@dataclass(frozen=True)
class Aoi:
    number: int
    mask: Mask
    name: str = ""
    score: float | None = None

    @property
    def title(self) -> str:
        return self.name or str(self.number)


def typical_scale(scanpaths: Sequence[Scanpath]) -> Scale:
    scales = [scanpath.scale for scanpath in scanpaths]
    return Scale(
        statistics.median(scale.pixels_per_degree for scale in scales),
        statistics.median(scale.accuracy_deg for scale in scales),
        {},
    )


def find_aois(engine: Engine, bundle: Bundle, image: ImageInfo, scanpaths: Sequence[Scanpath]) -> list[Aoi]:
    """Numbered from the most fixated. The points are sorted first, so that the files' order cannot matter."""
    points = np.unique(
        np.concatenate([scanpath.fixations[scanpath.usable, 2:] for scanpath in scanpaths]).round(2), axis=0
    )
    points = np.minimum(points, np.array(image.size) - 0.01)
    threshold = bundle.manifest.score_threshold
    if len({scanpath.trial.participant for scanpath in scanpaths}) > 2 and threshold:
        threshold = max(threshold, _LEAST_SCORE)
    candidates = engine.find_objects(image, bundle, Prompt(image.size, typical_scale(scanpaths), threshold, points))
    candidates = sorted((found for found in candidates if found.members), key=lambda found: -len(found.members))
    shapes = [Mask.from_logits(found.logits, *image.size) for found in candidates]
    masks = without_overlaps(shapes, [shape.area for shape in shapes])
    kept = [(found, mask) for found, mask in zip(candidates, masks, strict=True) if mask.area]
    return [
        Aoi(number, mask, f"{found.label} {number}" if found.label else "", found.score)
        for number, (found, mask) in enumerate(kept, 1)
    ]


def edit_aois(
    aois: Sequence[Aoi], edits: Edits, engine: Engine, bundle: Bundle, image: ImageInfo, scale: Scale
) -> list[Aoi]:
    by_number = {aoi.number: aoi for aoi in aois}

    def known(number: int, field: str) -> int:
        if number not in by_number:
            raise InvalidRequest(
                f"{field}: there is no AOI {number}; there are {', '.join(map(str, by_number)) or 'none'}"
            )
        return number

    for x, y in edits.add:
        if not (0 <= x < image.width and 0 <= y < image.height):
            raise InvalidRequest(f"add: {x:g},{y:g} is off the {image.width}×{image.height} image")
        prompt = Prompt(image.size, scale, 0, clicks=np.array([[x, y]]), positive=[True])
        found = clicked_object(engine.find_objects(image, bundle, prompt))
        if found is None or not (mask := Mask.from_logits(found.logits, *image.size)).area:
            raise InvalidRequest(f"add: the model finds no object at {x:g},{y:g}")
        # It takes its pixels from the AOI that it was clicked on, and from larger ones.
        for other in list(by_number.values()):
            if other.mask.contains(int(x), int(y)) or other.mask.area > mask.area:
                by_number[other.number] = replace(other, mask=other.mask - mask)
            else:
                mask -= other.mask
        number = max(by_number, default=0) + 1
        by_number[number] = Aoi(number, mask)
    for kept, *others in edits.merge:
        parts = [by_number.pop(known(number, "merge")).mask for number in dict.fromkeys(others) if number != kept]
        whole = by_number[known(kept, "merge")]
        by_number[kept] = replace(whole, mask=reduce(or_, parts, whole.mask))
    for number in dict.fromkeys(edits.drop):
        del by_number[known(number, "drop")]
    for number, name in edits.name.items():
        by_number[number] = replace(by_number[known(number, "name")], name=name.strip())
    edited = [aoi for aoi in by_number.values() if aoi.mask.area]
    titles = [aoi.title for aoi in edited]
    if twice := [title for title in titles if titles.count(title) > 1]:
        raise InvalidRequest(f"name: two AOIs are called {twice[0]!r}. Merge them, or name them apart")
    return edited


def assign(scanpaths: Sequence[Scanpath], aois: Sequence[Aoi]) -> None:
    """Each fixation goes to the AOI that it is on, or else to the nearest within its tracker's accuracy."""
    points = np.concatenate([scanpath.fixations[scanpath.usable, 2:] for scanpath in scanpaths])
    counts = [int(scanpath.usable.sum()) for scanpath in scanpaths]
    reach = np.repeat([scanpath.scale.accuracy_px for scanpath in scanpaths], counts)
    numbers, best = np.zeros(len(points), np.int64), np.zeros(len(points))
    for aoi in aois:
        nearness = aoi.mask.nearness(points, reach)
        numbers[nearness > best], best = aoi.number, np.maximum(best, nearness)
    for scanpath, own in zip(scanpaths, np.split(numbers, np.cumsum(counts)[:-1]), strict=True):
        scanpath.aois[scanpath.usable] = own
