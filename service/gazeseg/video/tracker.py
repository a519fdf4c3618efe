"""The tracking network, from the requests' side: what it remembers of an object, and when its answer is believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.engine import Engine
from gazeseg.masks.mask import Mask
from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.models.inputs import unpack_logits
from gazeseg.models.tracker.inputs import FIRST_SLOT, LATEST_SLOT, MOST_POINTERS, apart, joined
from gazeseg.video.decoding import Frame
from gazeseg.video.sights import Patch, box_of, fits_a_close_up, is_tiny, sight_of
from gazeseg.windows import Window

_OBJECTS_A_JOB = 16
# The network gives a logit for the object's presence, and the IoU that it expects of its mask.
_SURE_PRESENCE, _GOOD_QUALITY = 3.5, 0.7
# The cosine between a remembered pointer and the new one. Below these, the network may have jumped to another object.
_LEAST_LIKENESS, _LIKENESS_TO_LATEST = 0.4, 0.6


class Memory(NamedTuple):
    """An object as it was in one frame."""

    cells: NDArray[np.float16]
    places: NDArray[np.float32]
    pointers: NDArray[np.float32]  # which sum it up: its own, and those of the frames before, the latest first
    is_tiny: bool = False


class Query(NamedTuple):
    first: Memory
    latest: Memory | None
    expected: Window | None  # its box, or None if it could be anywhere


class Found(NamedTuple):
    mask: Mask  # empty if the object is not there
    memory: Memory | None  # unless the mask is too poor to learn from
    presence: float
    is_poor: bool
    is_cut_off: bool

    @property
    def is_sure(self) -> bool:
        return self.presence > _SURE_PRESENCE


@dataclass(frozen=True)
class Tracker:
    engine: Engine
    bundle: Bundle

    def learn(self, frame: Frame, masks: Sequence[Mask]) -> list[Memory]:
        """None of the masks may be empty."""
        boxes = [box_of(mask) for mask in masks]
        patches = [sight_of(frame.size, box if is_tiny(box, frame.size) else None).patch(box) for box in boxes]
        inputs = [{"mask": patch.cover(mask)} for patch, mask in zip(patches, masks, strict=True)]
        return [
            Memory(outputs["memory"], patch.places(), outputs["pointer"][None], is_tiny(box, frame.size))
            for box, patch, outputs in zip(boxes, patches, self._run("start", frame, patches, inputs), strict=True)
        ]

    def find(self, frame: Frame, queries: Sequence[Query], remembers: bool = True) -> list[Found]:
        """An object that is not surely and wholly where it was expected is looked for in all of the frame."""
        found = self._find(frame, queries, remembers)
        doubts = [at for at, each in enumerate(found) if (each.is_poor or each.is_cut_off) and queries[at].expected]
        anywhere = [queries[at]._replace(expected=None) for at in doubts]
        for at, again in zip(doubts, self._find(frame, anywhere, remembers), strict=True):
            near = found[at]
            if again.mask.area and (near.is_cut_off or not near.mask.area or again.presence > near.presence):
                found[at] = again
        return found

    def _find(self, frame: Frame, queries: Sequence[Query], remembers: bool) -> list[Found]:
        patches = [
            sight_of(frame.size, each.expected if each.first.is_tiny else None).patch(each.expected) for each in queries
        ]
        answers = self._run("follow" if remembers else "find", frame, patches, list(map(_memory_inputs, queries)))
        return list(map(_found, queries, patches, answers, strict=True))

    def _run(self, kind: str, frame: Frame, patches: Sequence[Patch], inputs: Sequence[Arrays]) -> list[Arrays]:
        """Objects that have the same sight share a job, and so its encoding."""
        answers: dict[int, Arrays] = {}
        for sight in dict.fromkeys(patch.sight for patch in patches):
            image, sharing = sight.image(frame.rgb()), [at for at, patch in enumerate(patches) if patch.sight == sight]
            for some in batched(sharing, _OBJECTS_A_JOB, strict=False):
                job = joined([patches[at].inputs() | inputs[at] for at in some]) | {"image": image}
                answers |= dict(zip(some, apart(self.engine.run(self.bundle, kind, job)), strict=True))
        return [answers[at] for at in range(len(patches))]


def _memory_inputs(query: Query) -> Arrays:
    memories = {LATEST_SLOT: query.latest, FIRST_SLOT: query.first} if query.latest else {FIRST_SLOT: query.first}
    pointers = np.concatenate([each.pointers for each in memories.values()])
    return {
        "memory": np.concatenate([each.cells for each in memories.values()]),
        "memory_places": np.concatenate([each.places for each in memories.values()]),
        "slots": np.repeat(list(memories), [len(each.cells) for each in memories.values()]).astype(np.int64),
        "pointers": pointers,
        "ages": np.arange(1, len(pointers) + 1, dtype=np.float32),
    }


def _likeness(pointer: NDArray[np.float32], memory: Memory) -> float:
    return float(pointer @ memory.pointers[0] / (np.linalg.norm(pointer) * np.linalg.norm(memory.pointers[0])))


def _found(query: Query, patch: Patch, outputs: Arrays) -> Found:
    presence, pointer = float(outputs["presence"][0]), outputs["pointer"]
    is_sure, is_alike = presence > _SURE_PRESENCE, _likeness(pointer, query.first) > _LEAST_LIKENESS
    if query.expected:
        # An object can change, step by step, until it is unlike its first self.
        goes_on = query.latest is not None and _likeness(pointer, query.latest) > _LIKENESS_TO_LATEST
        is_there = is_sure or (presence > 0 and (is_alike or goes_on))
    else:
        # Finding it anew takes more than keeping it, since a like thing may have come by.
        is_there = is_sure and is_alike
    mask, memory = Mask(*patch.sight.frame), None
    if is_there:
        mask = Mask.from_logits(unpack_logits(outputs["logits"]), *patch.sight.frame, patch.window)
    # What was learnt in a close-up is like a larger thing of its kind, when all of the frame is searched.
    if query.first.is_tiny and not query.expected and not fits_a_close_up(box_of(mask), patch.sight.frame):
        mask = Mask(*patch.sight.frame)
    is_poor = not is_sure and outputs["quality"][0] < _GOOD_QUALITY
    if mask.area and "memory" in outputs and not is_poor:
        # Cells far from the object would only take time.
        box = box_of(mask)
        near, places = patch.cells_near(box), patch._replace(centre=box.centre).places()
        pointers = np.array([pointer, *(query.latest.pointers if query.latest else [])][: MOST_POINTERS - 1])
        memory = Memory(outputs["memory"][near], places[near], pointers)
    return Found(mask, memory, presence, is_poor or not mask.area, patch.cuts_off(mask))
