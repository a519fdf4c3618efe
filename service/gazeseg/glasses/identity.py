"""Which objects of different key frames are one thing.

Where a place looks the same in two frames, geometry decides. Otherwise the thing has moved, or is seen from another
side, and its appearance decides: more readily if the two looks were moments apart. Objects of one frame are never one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gazeseg.core.appearance import Appearance
from gazeseg.core.scene import is_one
from gazeseg.gaze.frames import Points, Size
from gazeseg.glasses.atlas import Atlas
from gazeseg.glasses.matching import Located, Overlap
from gazeseg.glasses.outlines import Outline, mask_of, moved
from gazeseg.glasses.shelf import Shelf
from gazeseg.progress import Progress

_NEIGHBOURS = 6
_PLAINLY_ONE = 0.7  # an IoU
_MOST_ALIKE, _BLOCK = 3, 512
# The least likeness of features and of colours. Unrelated objects of COCO and DAVIS do not reach the first.
_ANYWHERE, _MOMENTS_APART = (0.8, 0.9), (0.6, 0.8)


@dataclass
class Seen:
    """An object in one key frame."""

    view: int
    size: Size
    outline: Outline
    anchors: Points  # which lie on it
    appearance: Appearance | None

    def is_like(self, other: Seen, least: tuple[float, float]) -> bool:
        one, two = self.appearance, other.appearance
        return bool(one and two and one.features @ two.features > least[0] and one.colours @ two.colours > least[1])


class Link(NamedTuple):
    certainty: float  # over a half by geometry, and under it by appearance
    one: int
    other: int


class Thing(NamedTuple):
    number: int  # the place of its first object
    certainty: float  # that this object belongs to it


class Pair:
    """What geometry says of the objects of two key frames."""

    def __init__(self, atlas: Atlas, view: int, other: int) -> None:
        self._atlas, self._views = atlas, (view, other)

    def place_of(self, seen: Seen) -> Located | None:
        """In the other frame, if it is there and looks the same."""
        overlap = self._onward if seen.view == self._views[0] else self._back
        return next(filter(None, map(overlap.locate, seen.anchors)), None)

    def agreement(self, seen: Seen, others: Sequence[Seen], own: Sequence[Seen] = ()) -> list[float] | None:
        """With each object of the other frame: their IoU if they are one, and else 0. None if it cannot tell.

        `own` are the objects of its own frame. An outline around two things that a frame has apart is neither.
        """
        if (located := self.place_of(seen)) is None:
            return None
        there, *beside = (
            mask_of(moved(each.outline, located.warp), located.warp.target.size)
            for each in (seen, *(each for each in own if each is not seen))
        )
        masks = [mask_of(each.outline, each.size) for each in others]
        ious = [there.iou(mask) if is_one(there, mask) else 0 for mask in masks]
        has_several = np.count_nonzero(ious) > 1
        return [
            0
            if 0 < iou < _PLAINLY_ONE and (has_several or any(2 * (each & mask).area > each.area for each in beside))
            else iou
            for iou, mask in zip(ious, masks, strict=True)
        ]

    def could_have_moved(self, seen: Seen, other: Seen) -> bool:
        """Whether the first, where it was, lies within about its own size of the second."""
        if (warp := self._onward.warp) is None:
            return all(each.appearance and each.appearance.is_distinct for each in (seen, other))
        x, y, width, height = mask_of(moved(seen.outline, warp), other.size).bbox
        around = x - width / 2, y - height / 2, x + 1.5 * width, y + 1.5 * height
        return width > 0 and not mask_of(other.outline, other.size).is_clear_of(*around)

    @cached_property
    def _onward(self) -> Overlap:
        return Overlap(self._atlas.still(self._views[0]), self._atlas.still(self._views[1]))

    @cached_property
    def _back(self) -> Overlap:
        return self._onward.reversed()


def things_of(
    objects: Sequence[Seen], successive: Iterable[tuple[int, int]], atlas: Atlas, shelf: Shelf, progress: Progress
) -> list[Thing]:
    """For each object. `successive` has the places of those that someone looked at moments apart."""
    successive = sorted({(one, other) for one, other in successive if objects[one].view != objects[other].view})
    groups = _Groups(objects)
    for link in sorted(_by_geometry(objects, successive, atlas, shelf, progress), reverse=True):
        groups.join(link)
    close = [(one, other, True) for one, other in successive if objects[one].is_like(objects[other], _MOMENTS_APART)]
    candidates = [(*pair, False) for pair in _alike(objects)] + close
    for one, other, is_successive in sorted(
        candidates, key=lambda each: -_likeness(objects[each[0]], objects[each[1]])
    ):
        if groups.could_be_one(one, other) and is_the_same(objects[one], objects[other], is_successive, atlas):
            groups.join(Link(_likeness(objects[one], objects[other]) / 2, one, other))
    return groups.things()


def is_the_same(seen: Seen, other: Seen, is_successive: bool, atlas: Atlas) -> bool:
    """For objects of two key frames. One that is still where it was has not gone to where the other is."""
    is_distinct = all(each.appearance and each.appearance.is_distinct for each in (seen, other))
    is_unmistakable = is_distinct and seen.is_like(other, _ANYWHERE)
    if not is_unmistakable and not (is_successive and seen.is_like(other, _MOMENTS_APART)):
        return False
    pair = Pair(atlas, seen.view, other.view)
    for one, two in ((seen, other), (other, seen)):
        if (agreement := pair.agreement(one, [two])) is not None:
            return agreement[0] > _PLAINLY_ONE
    return is_unmistakable or pair.could_have_moved(seen, other)


def _by_geometry(
    objects: Sequence[Seen], successive: Sequence[tuple[int, int]], atlas: Atlas, shelf: Shelf, progress: Progress
) -> Iterator[Link]:
    places: dict[int, list[int]] = defaultdict(list)
    for place, seen in enumerate(objects):
        places[seen.view].append(place)
    pairs = {(view, other) for view in places for other in atlas.like(view, _NEIGHBOURS) if other in places}
    pairs |= {(objects[one].view, objects[other].view) for one, other in successive}
    ordered = sorted({(min(pair), max(pair)) for pair in pairs})
    for done, (view, other) in enumerate(ordered, 1):
        if (saved := shelf.get(key := f"links {view} {other}")) is None:
            pair, links = Pair(atlas, view, other), []
            for own, others in ((places[view], places[other]), (places[other], places[view])):
                here, there = ([objects[each] for each in some] for some in (own, others))
                for place in own:
                    ious = pair.agreement(objects[place], there, here) or []
                    links += [Link((1 + iou) / 2, place, each) for each, iou in zip(others, ious, strict=False) if iou]
            shelf.put(key, links)
        yield from map(Link._make, saved.fields) if saved else links
        if shelf.is_due:
            shelf.save()
        progress("matching", done, len(ordered))


def _alike(objects: Sequence[Seen]) -> Iterator[tuple[int, int]]:
    distinct = {
        at: each.appearance for at, each in enumerate(objects) if each.appearance and each.appearance.is_distinct
    }
    places, features = list(distinct), np.array([each.features for each in distinct.values()])
    for start in range(0, len(places), _BLOCK):
        for row, likeness in enumerate(features[start : start + _BLOCK] @ features[: start + _BLOCK].T, start):
            earlier = np.flatnonzero(likeness[:row] > _ANYWHERE[0])
            yield from ((places[at], places[row]) for at in earlier[np.argsort(-likeness[earlier])][:_MOST_ALIKE])


def _likeness(seen: Seen, other: Seen) -> float:
    return float(seen.appearance.features @ other.appearance.features) if seen.appearance and other.appearance else 0


class _Groups:
    def __init__(self, objects: Sequence[Seen]) -> None:
        self._objects = objects
        self._group = list(range(len(objects)))
        self._members = {place: {seen.view: place} for place, seen in enumerate(objects)}
        self._certainty = [1.0] * len(objects)

    def could_be_one(self, one: int, other: int) -> bool:
        """By appearance. Small steps of likeness must not lead from one thing to quite another."""
        groups = [self._members[self._group[place]] for place in (one, other)]
        if not groups[0].keys().isdisjoint(groups[1]):
            return False
        first, second = (self._objects[next(iter(group.values()))] for group in groups)
        return _likeness(first, second) > _MOMENTS_APART[0] / 2

    def join(self, link: Link) -> None:
        numbers = sorted((self._group[link.one], self._group[link.other]))
        kept, joining = sorted(numbers, key=lambda number: -len(self._members[number]))
        if not self._members[kept].keys().isdisjoint(self._members[joining]):
            return
        self._members[kept] |= (members := self._members.pop(joining))
        for place in members.values():
            self._group[place], self._certainty[place] = kept, min(self._certainty[place], link.certainty)

    def things(self) -> list[Thing]:
        return list(map(Thing, self._group, self._certainty, strict=True))
