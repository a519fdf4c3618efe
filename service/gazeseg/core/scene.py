"""The objects of one picture, with the rules for overlaps, near misses and clicks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.core.objects import Click, SceneObject
from gazeseg.core.people import with_people
from gazeseg.core.view import View
from gazeseg.gaze.frames import Points
from gazeseg.masks.mask import Mask, without_overlaps
from gazeseg.masks.outlines import without_specks
from gazeseg.models.candidates import AGREEMENT_IOU, PART_SHARE, SAME_OBJECT_IOU
from gazeseg.models.faces.face import Face

NO_OBJECT = 0
Ids = NDArray[np.int64]
# With less of its shape left than this, an object from gaze was only another outline of those that cover it.
_SLIVER_SHARE = 0.15
# In live gaze: how much of a new object must be free, and by how much a known one must grow to be sent again.
_LEAST_SHARE_FREE = 0.3
_LEAST_GROWTH = 0.05
# The first outline of a small thing is rough, so a closer look need not agree much to be of the same object.
_LEAST_IOU_REDRAWN = 0.25
# A box around a face has some background in its corners, so not all of a part need lie within its whole.
_LEAST_SHARE_WITHIN = 0.75
_LARGEST_PART_SHARE = 0.95
_FAIR_PART = 1 / 8


class Known(NamedTuple):
    known: SceneObject | None
    is_on_it: bool
    is_settled: bool  # the model need not be asked


class Scene:
    """`objects` are by id. A part lies within its whole, and no other masks overlap.

    One that is wholly covered stays, with an empty mask.
    """

    def __init__(self, objects: Iterable[SceneObject] = ()) -> None:
        self.objects = {each.id: each for each in objects}
        self.settle()

    @classmethod
    def from_gaze(
        cls, view: View, fixations: Points, clicks: Sequence[Click] = (), viewers: int = 1, faces: Sequence[Face] = ()
    ) -> tuple[Scene, Ids]:
        """The objects under the fixations and the people with those faces, and each fixation's object.

        One viewer's objects are numbered in the order in which they were first fixated, and several viewers' from
        the most fixated.
        """
        found = with_people(view, view.objects_at(fixations, clicks, viewers), faces)
        scene = cls(replace(each, id=number) for number, each in enumerate(found, 1))
        for each in scene.visible:
            if each.mask != each.shape:  # a neighbour in front may leave crumbs of it
                each.mask &= without_specks(each.mask)
        ids = scene.assign(fixations, view.scale.accuracy_px)

        def place(each: SceneObject) -> tuple[int, ...]:
            own = np.flatnonzero(ids == each.id)
            if viewers > 1:
                return -len(own), -each.area, *each.bbox
            return (int(own[0]) if len(own) else len(ids),)

        new_ids = np.zeros(len(found) + 1, np.int64)
        ordered = sorted(scene.visible, key=place)
        for number, each in enumerate(ordered, 1):
            new_ids[each.id] = number
            each.id, each.shape = number, each.mask
        scene.objects = {each.id: each for each in ordered}
        return scene, new_ids[ids]

    @property
    def visible(self) -> list[SceneObject]:
        return [each for each in self.objects.values() if each.area]

    @property
    def wholes(self) -> list[SceneObject]:
        """The visible ones."""
        return [each for each in self.parts_of(None) if each.area]

    def chain_to(self, object_id: int | None) -> list[int]:
        """The ids from its whole down to itself."""
        return [*self.chain_to(self.objects[object_id].parent), object_id] if object_id else []

    def parts_of(self, parent: int | None) -> list[SceneObject]:
        """With None, the whole objects."""
        return [each for each in self.objects.values() if each.parent == parent]

    def levels(self) -> Iterator[tuple[SceneObject | None, list[SceneObject]]]:
        """The whole objects, and then each object that has parts with those. A whole comes before its parts."""
        by_parent = defaultdict(list)
        for each in self.objects.values():
            by_parent[each.parent].append(each)
        waiting: list[SceneObject | None] = [None]
        for whole in waiting:
            parts = by_parent[whole.id if whole else None]
            yield whole, parts
            waiting += [part for part in parts if part.id in by_parent]

    def settle(self) -> None:
        """The rule for overlaps. What the user clicked or drew is in front, and otherwise the smaller object is."""
        for whole, objects in self.levels():
            shapes = [each.shape & whole.mask if whole else each.shape for each in objects]
            ranks = [(each.source == "gaze", each.part_kind is not None, each.shape.area) for each in objects]
            for each, mask in zip(objects, without_overlaps(shapes, ranks), strict=True):
                is_sliver = each.source == "gaze" and mask.area < _SLIVER_SHARE * each.shape.area
                each.mask = Mask(mask.width, mask.height) if is_sliver else mask

    def assign(self, points: Points, accuracy_px: float | NDArray[np.float64]) -> Ids:
        """The rule for near misses. A look is at the whole that it lies on, or the nearest within the accuracy."""
        return _nearest(self.parts_of(None), points, accuracy_px)[0]

    def assign_parts(self, points: Points, accuracy_px: NDArray[np.float64], wholes: Ids) -> Ids:
        """The deepest part of each look's object: the one that it lies on, or that it came nearest to from outside."""
        deepest = wholes.copy()
        for whole, parts in self.levels():
            if whole and (own := np.flatnonzero(deepest == whole.id)).size:
                ids, nearness = _nearest(parts, points[own], accuracy_px[own])
                is_on_part = 2 * nearness > whole.mask.nearness(points[own], accuracy_px[own])
                deepest[own[is_on_part]] = ids[is_on_part]
        return np.where(deepest == wholes, NO_OBJECT, deepest)

    def deepest_at(self, points: Points, accuracy_px: float, wholes: Ids | None = None) -> Ids:
        """Each look's deepest part, or else its whole, which may be known already."""
        wholes = self.assign(points, accuracy_px) if wholes is None else wholes
        parts = self.assign_parts(points, np.full(len(points), accuracy_px), wholes)
        return np.where(parts == NO_OBJECT, wholes, parts)

    def known_at(self, x: float, y: float, accuracy_px: float) -> Known:
        """For live gaze. Off the ground of what the model found, a look may be at a neighbour not yet found."""
        known = self.objects.get(self.assign(np.array([[x, y]]), accuracy_px)[0])
        if known is None:
            return Known(None, False, False)
        is_on_it = known.mask.holds((x, y))
        return Known(known, is_on_it, known.source != "gaze" or (is_on_it and known.sure_part.holds((x, y))))

    def put(self, new: SceneObject) -> None:
        """Adds an object, or replaces the one with its id."""
        self.objects[new.id] = new
        self.settle()

    def remove(self, object_id: int) -> None:
        take_out(object_id, self.objects)
        self.settle()

    def gutted_by(self, clicked: SceneObject) -> SceneObject | None:
        """The rule for clicks. They may cut a part off a drawn object, but not copy it or take most of it."""
        others = [each for each in self.visible if each.source != "gaze" and each.id != clicked.id]
        others = [replace(each, parent=None) for each in others if each.parent == clicked.parent and not each.part_kind]
        after = Scene(replace(each) for each in [*others, replace(clicked, parent=None)])
        for each in others:
            loses_most = after.objects[each.id].area < each.area / 2
            if each.source == "drawn" and (loses_most or each.mask.iou(clicked.shape) > SAME_OBJECT_IOU):
                return each
        return None

    def add_sighting(self, seen: SceneObject, looked_at: int = NO_OBJECT) -> None:
        """For live gaze, where an object keeps its id and its ground, which is what the model was sure of.

        `seen` adds to the known object that it shows, or else is a new one. It gets the pixels that are free, and if
        the look lay on a doubtful part of the object `looked_at`, what it is surer of there.
        """
        known = self._same_object(seen)
        if known and known.source != "gaze":
            return
        gained, giver = self._free_part(seen.shape), self.objects.get(looked_at)
        if giver and giver is not known:
            gained |= _doubtful_part(giver, seen) & seen.shape
        if known is None:
            if gained.area <= _LEAST_SHARE_FREE * seen.shape.area:
                return
            self.objects[seen.id] = replace(seen, shape=gained, mask=gained)
        else:
            if known.ground is not None and seen.ground is not None:
                known.ground = known.ground | seen.ground
            if gained.area <= _LEAST_GROWTH * known.area:
                return
            known.shape, known.mask = known.shape | gained, known.mask | gained
            known.score = max(known.score or 0, seen.score or 0)
        if giver and giver is not known:
            giver.shape, giver.mask = giver.shape - gained, giver.mask - gained

    def redraw(self, object_id: int, shape: Mask) -> None:
        """For live gaze: a closer look's outline is taken if it shows the same object. All of it is then its ground."""
        known = self.objects[object_id]
        shape = reduce(or_, (part.mask for part in self.parts_of(object_id)), shape)
        shape = self._free_part(shape) | (shape & known.mask)
        if shape.iou(known.mask) > _LEAST_IOU_REDRAWN:
            known.shape = known.mask = shape
        known.ground, known.had_second_look = None, True

    def _free_part(self, shape: Mask) -> Mask:
        for each in self.wholes:
            shape -= each.mask
        return shape

    def _same_object(self, seen: SceneObject) -> SceneObject | None:
        """As when a request's fixations are merged: the masks agree, or one lies within the other."""
        best, best_iou = None, 0.0
        for known in self.wholes:
            shared = (known.mask & seen.shape).area
            iou = shared / (known.area + seen.shape.area - shared)
            is_within = shared > PART_SHARE * min(known.area, seen.shape.area)
            # A drawn button is no part of the panel around it.
            if known.source != "gaze" and known.area < seen.shape.area:
                is_within = False
            if (iou > AGREEMENT_IOU or is_within) and known.model_class == seen.model_class and iou > best_iou:
                best, best_iou = known, iou
        return best


def is_one(mask: Mask, other: Mask) -> bool:
    """For outlines from two frames: they agree, or one is a fair part of the other."""
    shared, (smaller, larger) = (mask & other).area, sorted((mask.area, other.area))
    return mask.iou(other) > SAME_OBJECT_IOU or (shared > PART_SHARE * smaller and smaller >= _FAIR_PART * larger)


def take_out(object_id: int, objects: dict[int, SceneObject]) -> None:
    """A face takes its features with it. Other parts stay."""
    if gone := objects.pop(object_id, None):
        for part in [each for each in objects.values() if each.parent == object_id]:
            part.parent = gone.parent
            if gone.part_kind and part.part_kind:
                take_out(part.id, objects)


def whole_of(shape: Mask, objects: Iterable[SceneObject]) -> int | None:
    """The rule for parts. A drawn shape is a part of the smallest clearly larger object that holds most of it."""
    larger = (each for each in objects if each.shape.area * _LARGEST_PART_SHARE > shape.area > 0)
    x, y, width, height = shape.bbox
    near = (each for each in larger if not each.shape.is_clear_of(x, y, x + width, y + height))
    holders = [each for each in near if (each.shape & shape).area >= _LEAST_SHARE_WITHIN * shape.area]
    return min(holders, key=lambda each: each.shape.area).id if holders else None


def _nearest(
    objects: Sequence[SceneObject], points: Points, accuracy_px: float | NDArray[np.float64]
) -> tuple[Ids, NDArray[np.float64]]:
    ids, best = np.full(len(points), NO_OBJECT), np.zeros(len(points))
    if not len(points) or not objects:
        return ids, best
    (xs, ys), reach = points.T.tolist(), float(np.max(accuracy_px))
    around = min(xs) - reach, min(ys) - reach, max(xs) + reach, max(ys) + reach
    nearby = [each for each in objects if not each.mask.is_clear_of(*around)]
    # The smaller of two that are equally near wins, so that their numbers do not matter.
    for each in sorted(nearby, key=lambda each: (each.area, each.bbox)):
        nearness = each.mask.nearness(points, accuracy_px)
        ids[nearness > best] = each.id
        best = np.maximum(best, nearness)
    return ids, best


def _doubtful_part(found: SceneObject, neighbour: SceneObject) -> Mask:
    """What it gives up where only the neighbour is sure: never its ground, and never most of itself."""
    part = (found.mask & neighbour.sure_part) - found.sure_part
    return part if part.area < found.area / 2 else Mask(part.width, part.height)
