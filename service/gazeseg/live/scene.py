"""A session's objects on one image. An object keeps its id however its mask changes."""

import uuid
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json
from safetensors.numpy import load, save

from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask, without_overlaps
from gazeseg.models import Arrays
from gazeseg.models.candidates import PART_SHARE, SAME_OBJECT_IOU, count_bits, overlaps
from gazeseg.segmentation import SegmentedObject

MAX_OBJECTS = 256
# A mask takes in a known object only if that is a fair share of it: a person takes in a torso, but not a cup.
_LEAST_SHARE_TO_GROW = 0.2
_LEAST_SHARE_LEFT = 0.15

Clicks = list[tuple[float, float, bool]]


@dataclass
class Tracked:
    id: int
    score: float
    anchor: tuple[float, float]  # a point on it, to stand for it when clicks refine it
    clicks: Clicks
    bits: NDArray[np.uint64]  # its mask at the network's resolution
    shape: Mask  # its whole mask
    mask: Mask  # less what other objects hold
    label: str | None = None

    def describe(self, fixations: list[int], duration_ms: float) -> SegmentedObject:
        return SegmentedObject(self.id, self.mask, self.score, fixations, duration_ms, bool(self.clicks), self.label)


@dataclass
class Scene:
    objects: dict[int, Tracked] = field(default_factory=dict)
    revision: str = ""  # tells a replica whether its copy is current

    def at(self, x: float, y: float) -> Tracked | None:
        return next((found for found in self.objects.values() if found.mask.contains(int(x), int(y))), None)

    def match(self, bits: NDArray[np.uint64], label: str | None) -> tuple[Tracked | None, bool]:
        """The known object that a new mask shows, and whether the mask adds a good deal to it."""
        known = [found for found in self.objects.values() if found.mask.area and found.label == label]
        if not known:
            return None, False
        known_bits = np.stack([found.bits for found in known])
        ious, shared, areas, area = (
            overlaps(known_bits, bits),
            count_bits(known_bits & bits),
            count_bits(known_bits),
            count_bits(bits),
        )
        is_part = shared > PART_SHARE * area
        is_whole = (shared > PART_SHARE * areas) & (ious > _LEAST_SHARE_TO_GROW)
        matches = (ious > SAME_OBJECT_IOU) | is_part | is_whole
        if not matches.any():
            return None, False
        best = int((ious * matches).argmax())
        return known[best], bool(area - shared[best] > 0.15 * areas[best])

    def settle(self) -> list[Tracked]:
        """Shares out overlaps after a change, and gives the objects whose masks are now different.

        Clicked objects come first, the smaller before the larger. Among the rest the older
        wins, so that a new object never changes a mask that was already sent.
        """
        objects = list(self.objects.values())
        ranks = [(0, found.shape.area) if found.clicks else (1, found.id) for found in objects]
        changed = []
        for found, mask in zip(objects, without_overlaps([found.shape for found in objects], ranks), strict=True):
            if mask.area < _LEAST_SHARE_LEFT * found.shape.area and not found.clicks:
                mask = Mask(mask.width, mask.height)  # only slivers are left
            if mask != found.mask:
                found.mask = mask
                changed.append(found)
        self.revision = uuid.uuid4().hex[:12]
        return changed

    def pack(self) -> bytes:
        facts = [(found.id, found.score, found.anchor, found.clicks, found.label) for found in self.objects.values()]
        arrays: Arrays = {"facts": np.frombuffer(to_json([self.revision, facts]), np.uint8)}
        for found in self.objects.values():
            arrays |= {
                f"{found.id}.bits": found.bits,
                f"{found.id}.shape": found.shape.edges,
                f"{found.id}.mask": found.mask.edges,
            }
        return save(arrays)

    @classmethod
    def unpack(cls, data: bytes, size: Size) -> "Scene":
        arrays = load(data)
        revision, facts = from_json(arrays["facts"].tobytes())
        objects = {
            id_: Tracked(
                id_, score, tuple(anchor), [tuple(click) for click in clicks], arrays[f"{id_}.bits"],
                Mask(*size, arrays[f"{id_}.shape"]), Mask(*size, arrays[f"{id_}.mask"]), label,
            )
            for id_, score, anchor, clicks, label in facts
        }  # fmt: skip
        return cls(objects, revision)
