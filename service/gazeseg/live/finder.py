"""Finds the object under a fixation or clicks, and enters it in the scene."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazeseg.engine import Engine
from gazeseg.gaze.viewing import Scale
from gazeseg.live.scene import MAX_OBJECTS, Clicks, Scene, Tracked
from gazeseg.masks.mask import Mask
from gazeseg.models.bundle import Bundle
from gazeseg.models.candidates import Prompt, clicked_object, to_bits
from gazeseg.segmentation import ImageInfo


class Finding(NamedTuple):
    object: Tracked | None
    is_changed: bool = False  # its shape was set, so the scene must settle


@dataclass
class Finder:
    engine: Engine
    bundle: Bundle
    image: ImageInfo
    scale: Scale
    scene: Scene
    next_id: Callable[[], int]

    def fixate(self, x: float, y: float, current_id: int | None) -> Finding:
        point, scene = np.array([[x, y]]), self.scene

        def is_within(found: Tracked | None, reach: float) -> bool:
            return bool(found and found.mask.nearness(point, np.array([reach]))[0])

        # Gaze stays with its object until it is further off than the tracker's error, so that edges do not flicker.
        if is_within(current := scene.objects.get(current_id or 0), self.scale.error_px):
            return Finding(current)
        if known := scene.at(x, y):
            return Finding(known)

        # With no threshold, so that a near miss can still match a known object.
        candidates = self.engine.find_objects(self.image, self.bundle, Prompt(self.image.size, self.scale, 0, point))
        if (seen := next((found for found in candidates if found.members), None)) is None:
            return Finding(None)
        bits = to_bits(seen.logits[None])[0]
        known, adds_to_it = scene.match(bits, seen.label)
        if seen.score < self.bundle.manifest.score_threshold or (known and (known.clicks or not adds_to_it)):
            return Finding(known if is_within(known, self.scale.near_miss_px) else None)
        shape = Mask.from_logits(seen.logits, *self.image.size)
        if known:
            known.shape, known.bits, known.score = known.shape | shape, known.bits | bits, max(known.score, seen.score)
        elif shape.area and len(scene.objects) < MAX_OBJECTS:
            known = self._new_object()
            known.shape, known.bits, known.score, known.anchor, known.label = (
                shape,
                bits,
                seen.score,
                (x, y),
                seen.label,
            )
        return Finding(known, is_changed=known is not None)

    def click(self, clicks: Clicks, found: Tracked | None) -> Finding:
        """Gives `found`, or a new object, the mask of all of its clicks. With none, that is empty."""
        points, positive = np.array([click[:2] for click in clicks]).reshape(-1, 2), [click[2] for click in clicks]
        prompt = Prompt(self.image.size, self.scale, 0, clicks=points, positive=positive)
        if seen := clicked_object(self.engine.find_objects(self.image, self.bundle, prompt)):
            found = found or self._new_object()
            found.clicks, found.score, found.label = clicks, seen.score, seen.label
            found.shape, found.bits = Mask.from_logits(seen.logits, *self.image.size), to_bits(seen.logits[None])[0]
        elif found:
            found.shape, found.clicks = Mask(*self.image.size), []
        return Finding(found, is_changed=found is not None)

    def _new_object(self) -> Tracked:
        empty = Mask(*self.image.size)
        found = Tracked(self.next_id(), 0, (0, 0), [], np.zeros(0, np.uint64), empty, empty)
        self.scene.objects[found.id] = found
        return found
