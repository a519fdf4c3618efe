"""The tracking network, from the requests' side: where in a frame it looks, and what it remembers of each object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.engine import Engine
from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask
from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.models.inputs import unpack_logits
from gazeseg.models.tracker.inputs import (
    CELL,
    FIRST_SLOT,
    LATEST_SLOT,
    LONGEST_SIDE,
    MOST_POINTERS,
    SIDE_STEP,
    apart,
    joined,
    places_of,
)
from gazeseg.video.decoding import Frame
from gazeseg.video.motion import shrunk
from gazeseg.windows import Window

# The network sees the part of a frame that holds the objects, enlarged or shrunk to about so many cells.
_CELLS_FOR_ONE, _CELLS_FOR_ALL = 320, 576
# What it sees around an object: a share of the object's size, and one of the frame's.
_OWN_MARGIN, _FRAME_MARGIN = 0.3, 0.08
_LEAST_MARGIN_CELLS = 3
_OBJECTS_A_JOB = 24
# Finding an object anew takes more certainty than keeping it, since a like thing may have come by.
_PRESENCE_TO_RETURN = 2.0


class Memory(NamedTuple):
    """An object as it was in one frame."""

    cells: NDArray[np.float16]
    places: NDArray[np.float32]
    pointers: NDArray[np.float32]  # which sum it up: its own, and those of the frames before, the latest first


class Query(NamedTuple):
    first: Memory
    latest: Memory
    expected: Window | None  # its box, or None if it has been lost


class Found(NamedTuple):
    mask: Mask  # empty if the object is not there
    memory: Memory | None


@dataclass(frozen=True)
class Tracker:
    engine: Engine
    bundle: Bundle

    def learn(self, frame: Frame, masks: Sequence[Mask], boxes_beside: Sequence[Window] = ()) -> list[Memory]:
        """None of the masks may be empty. Other objects' boxes make it look as closely as it will later."""
        sight = _Sight.of([*map(box_of, masks), *boxes_beside], frame.size)
        patches = [sight.patch(box_of(mask)) for mask in masks]
        inputs = [patch.inputs() | {"mask": patch.cover(mask)} for patch, mask in zip(patches, masks, strict=True)]
        return [
            Memory(outputs["memory"], patch.places(), outputs["pointer"][None])
            for patch, outputs in zip(patches, self._run("start", frame, sight, inputs), strict=True)
        ]

    def find(self, frame: Frame, queries: Sequence[Query], remembers: bool = True) -> list[Found]:
        """An object that is not wholly where it was expected is looked for in all of the frame."""
        found, doubts = self._find(frame, queries, remembers, everywhere=False)
        if doubts:
            again, _ = self._find(frame, [queries[place] for place in doubts], remembers, everywhere=True)
            for place, each in zip(doubts, again, strict=True):
                found[place] = each if each.mask.area else found[place]
        return found

    def _find(
        self, frame: Frame, queries: Sequence[Query], remembers: bool, everywhere: bool
    ) -> tuple[list[Found], list[int]]:
        if not queries:
            return [], []
        sight = _Sight.of([None if everywhere else query.expected for query in queries], frame.size)
        patches = [sight.patch(query.expected, everywhere) for query in queries]
        inputs = [patch.inputs() | _memory_inputs(query) for patch, query in zip(patches, queries, strict=True)]
        answers = self._run("follow" if remembers else "find", frame, sight, inputs)
        found, doubts = [], []
        for place, (query, patch, outputs) in enumerate(zip(queries, patches, answers, strict=True)):
            mask, memory = Mask(*frame.size), None
            if outputs["presence"][0] > (0 if query.expected and not everywhere else _PRESENCE_TO_RETURN):
                mask = Mask.from_logits(unpack_logits(outputs["logits"]), *frame.size, patch.window)
            if mask.area and remembers:
                pointers = np.concatenate([outputs["pointer"][None], query.latest.pointers])[: MOST_POINTERS - 1]
                memory = patch.memory_around(box_of(mask), outputs["memory"], pointers)
            found.append(Found(mask, memory))
            if patch.may_miss(mask):
                doubts.append(place)
        return found, doubts

    def _run(self, kind: str, frame: Frame, sight: _Sight, objects: Sequence[Arrays]) -> list[Arrays]:
        left, top, right, bottom = sight.window
        part = frame.rgb()[top:bottom, left:right]
        method = cv2.INTER_AREA if sight.size[0] < right - left else cv2.INTER_LINEAR
        image = cv2.resize(part, sight.size, interpolation=method)[None]
        answers = []
        for start in range(0, len(objects), _OBJECTS_A_JOB):
            inputs = joined(objects[start : start + _OBJECTS_A_JOB]) | {"image": image}
            answers += apart(self.engine.run(self.bundle, kind, inputs))
        return answers


def box_of(mask: Mask) -> Window:
    x, y, width, height = mask.bbox
    return Window(x, y, x + width, y + height)


def _memory_inputs(query: Query) -> Arrays:
    memories, slots = [query.first], [FIRST_SLOT]
    pointers = query.first.pointers
    if query.latest is not query.first:
        memories, slots = [query.first, query.latest], [FIRST_SLOT, LATEST_SLOT]
        pointers = np.concatenate([query.latest.pointers, pointers])
    return {
        "memory": np.concatenate([each.cells for each in memories]),
        "memory_places": np.concatenate([each.places for each in memories]),
        "slots": np.repeat(slots, [len(each.cells) for each in memories]).astype(np.int64),
        "pointers": pointers,
        "ages": np.arange(1, len(pointers) + 1, dtype=np.float32),
    }


def _surroundings(box: Window | None, frame: Size) -> Window:
    if box is None:
        return Window.whole(frame)
    margin = math.ceil(_OWN_MARGIN * math.sqrt(math.prod(box.size)) + _FRAME_MARGIN * math.sqrt(math.prod(frame)))
    left, top, right, bottom = box
    return Window(max(left - margin, 0), max(top - margin, 0), min(right + margin, frame[0]), min(bottom + margin, frame[1]))


class _Sight(NamedTuple):
    """The part of a frame that is encoded, and the size that it is given."""

    window: Window
    size: Size
    frame: Size

    @classmethod
    def of(cls, boxes: Sequence[Window | None], frame: Size) -> _Sight:
        each = np.array([_surroundings(box, frame) for box in boxes])
        window = Window(*each[:, :2].min(0).tolist(), *each[:, 2:].max(0).tolist())
        cells = _CELLS_FOR_ONE if len(boxes) == 1 and boxes[0] else _CELLS_FOR_ALL
        scale = CELL * math.sqrt(cells / math.prod(window.size))
        width, height = (min(max(round(side * scale / SIDE_STEP), 2) * SIDE_STEP, LONGEST_SIDE) for side in window.size)
        return cls(window, (width, height), frame)

    @property
    def cell_size(self) -> NDArray[np.float64]:
        """In the frame's pixels."""
        return CELL * np.divide(self.window.size, self.size)

    def cells_around(self, box: Window | None) -> Window:
        limit = np.array(self.size) // CELL
        if box is None:
            return Window(0, 0, *limit.tolist())
        own, around = (
            (np.reshape(each, (2, 2)) - self.window.corner) / self.cell_size
            for each in (box, _surroundings(box, self.frame))
        )
        corner = np.floor(np.minimum(around[0], own[0] - _LEAST_MARGIN_CELLS)).clip(0, limit - 2)
        far_corner = np.ceil(np.maximum(around[1], own[1] + _LEAST_MARGIN_CELLS)).clip(corner + 2, limit)
        return Window(*corner.astype(int).tolist(), *far_corner.astype(int).tolist())

    def patch(self, box: Window | None, everywhere: bool = False) -> _Patch:
        return _Patch(self, self.cells_around(None if everywhere else box), (box or self.window).centre)


class _Patch(NamedTuple):
    """The cells of a sight in which one object is looked for."""

    sight: _Sight
    cells: Window
    centre: tuple[float, float]  # the object's, in the frame's pixels

    @property
    def window(self) -> Window:
        corners = np.reshape(self.cells, (2, 2)) * self.sight.cell_size + self.sight.window.corner
        return Window(*corners.round().astype(int).ravel().tolist())

    def places(self) -> NDArray[np.float32]:
        centre = np.subtract(self.centre, self.sight.window.corner) / self.sight.cell_size - self.cells.corner
        return places_of(*self.cells.size, centre)

    def inputs(self) -> Arrays:
        return {"window": np.array(self.cells, np.int64), "places": self.places()}

    def cover(self, mask: Mask) -> NDArray[np.uint8]:
        left, top, right, bottom = self.window
        columns, rows = self.cells.size
        return shrunk(mask.sampled(np.arange(left, right), np.arange(top, bottom)), (columns * CELL, rows * CELL))

    def memory_around(self, box: Window, cells: NDArray[np.float16], pointers: NDArray[np.float32]) -> Memory:
        """Without the cells far from the object, which would only take time."""
        near = self.sight.cells_around(box).holds(places_of(*self.cells.size, -np.array(self.cells.corner, float)))
        return Memory(cells[near], self._replace(centre=box.centre).places()[near], pointers)

    def may_miss(self, mask: Mask) -> bool:
        """Whether the object, or some of it, could lie in the rest of the frame."""
        window = np.array(self.window)
        is_inner_side = window != Window.whole(self.sight.frame)
        return bool((is_inner_side & (window == box_of(mask)) if mask.area else is_inner_side).any())
