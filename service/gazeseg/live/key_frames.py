"""What a head-worn session has seen: its key frames, and the objects in each. Like frames, these are never stored."""

import io
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import NO_OBJECT, Scene
from gazeseg.core.view import View
from gazeseg.engine import Engine
from gazeseg.errors import InvalidImage, Unavailable
from gazeseg.gaze.frames import Points
from gazeseg.glasses.atlas import Atlas
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.identity import Pair, Seen, is_the_same
from gazeseg.glasses.outlines import mask_of, moved, outline_of
from gazeseg.glasses.shelf import Shelf
from gazeseg.glasses.stills import Still, is_blank, still_size
from gazeseg.images import read_picture
from gazeseg.live.frames import SceneFrame
from gazeseg.models.gaze.inputs import COMPANIONS

_MOST_KEPT, _MOST_ENCODED = 128, 24
_NEIGHBOURS = 3


@dataclass
class _KeyFrame:
    view: View
    scene: Scene = field(default_factory=Scene)  # with the session's ids
    seen: dict[int, Seen] = field(default_factory=dict)
    earlier: list[list[float]] = field(default_factory=list)


class Answer(NamedTuple):
    found: SceneObject | None  # with its mask in the fixation's frame


class KeyFrames:
    def __init__(self, camera: Camera, view: View) -> None:
        """`view` is the session's own, which has no picture."""
        self._camera, self._view = camera, view
        self._atlas = Atlas(shelf := Shelf())
        self._frames: dict[int, _KeyFrame] = {}  # the latest used last
        self._latest_id = self.highest_id = NO_OBJECT
        self.close = weakref.finalize(self, _close, view.engine, self._frames, shelf)

    def look(self, frame: SceneFrame, point: Points, new_id: int, may_encode: bool) -> Answer | None:
        """None if it cannot be told: the frame is blank, or it would have to be encoded and may not."""
        still = self._still_of(frame)
        if is_blank(still.rgb[..., 1]):
            return None
        placement = self._atlas.find(still, point)
        if placement is None:
            if not may_encode:
                return None
            image = self._view.engine.keep_image(_file_of(frame))
            placement = self._atlas.add(still, point)
            self._frames[placement.view] = _KeyFrame(replace(self._view, image=image))
        key = self._frames[placement.view] = self._frames.pop(placement.view)
        self._make_room()
        found = self._object_at(placement.view, placement.located.point, new_id, may_encode)
        key.earlier = [*key.earlier, placement.located.point.tolist()][-COMPANIONS:]
        if found is None:
            return Answer(None)
        self._latest_id = found.id
        outline = moved(outline_of(found.mask), placement.located.warp.inverse())
        mask = mask_of(outline, self._camera.size)
        return Answer(SceneObject(found.id, mask, score=found.score, mask=mask) if mask.area else None)

    def picture_of(self, object_id: int) -> tuple[View, SceneObject] | None:
        """The latest key frame that has it."""
        for key in reversed(self._frames.values()):
            if object_id in key.scene.objects:
                return replace(key.view), replace(key.scene.objects[object_id])
        return None

    def _still_of(self, frame: SceneFrame) -> Still:
        size = still_size(self._camera.size)
        if isinstance(frame.image, bytes):
            picture = read_picture(frame.image, 2 * self._camera.size[0] * self._camera.size[1], min(size))
            rgb, own_size = picture.rgb, (picture.width, picture.height)
        else:
            rgb, own_size = Image.fromarray(frame.image), frame.image.shape[1::-1]
        if own_size != self._camera.size:
            raise InvalidImage("it is {}×{}, and the camera's size is {}×{}".format(*own_size, *self._camera.size))
        return Still.of(np.asarray(rgb.resize(size, Image.Resampling.BOX, reducing_gap=1)), self._camera)

    def _object_at(self, number: int, point: Points, new_id: int, may_encode: bool) -> SceneObject | None:
        key, (x, y) = self._frames[number], point.tolist()
        # A copy, so that no decoded picture is held.
        view, scene = replace(key.view, detail=key.view.detail if may_encode else "fast"), key.scene
        known, is_on_it, is_settled = scene.known_at(x, y, view.scale.accuracy_px)
        if is_settled or (sighting := view.object_at(x, y, np.array(key.earlier).reshape(-1, 2))) is None:
            return known
        scene.add_sighting(replace(sighting, id=new_id), known.id if known and is_on_it else NO_OBJECT)
        if new := scene.objects.pop(new_id, None):
            anchors = np.array([new.mask.inner_point(), *([(x, y)] if new.mask.holds((x, y)) else [])])
            seen = Seen(number, view.image.size, outline_of(new.mask), anchors, view.appearance_of(new))
            new.id = self._known_id(seen) or new_id
            scene.objects[new.id], key.seen[new.id] = new, seen
            self.highest_id = max(self.highest_id, new.id)
        return scene.known_at(x, y, view.scale.accuracy_px).known

    def _known_id(self, seen: Seen) -> int | None:
        """By the rules of a study. An object that its own key frame has already is another."""
        taken, numbers = self._frames[seen.view].seen, [each for each in reversed(self._frames) if each != seen.view]
        for number in dict.fromkeys([*self._atlas.like(seen.view, _NEIGHBOURS), *numbers[:1]]):
            if others := {own: each for own, each in self._frames[number].seen.items() if own not in taken}:
                ious = Pair(self._atlas, seen.view, number).agreement(seen, list(others.values()), list(taken.values()))
                if ious and max(ious):
                    return list(others)[ious.index(max(ious))]
        asked = set(taken)
        for number in numbers:
            for own, other in self._frames[number].seen.items():
                if own not in asked and is_the_same(other, seen, own == self._latest_id, self._atlas):
                    return own
                asked.add(own)
        return None

    def _make_room(self) -> None:
        numbers = list(self._frames)
        if len(numbers) > _MOST_ENCODED:
            _delete(self._view.engine, [self._frames[numbers[-_MOST_ENCODED - 1]]])
        for number in numbers[:-_MOST_KEPT]:
            self._atlas.forget(number)
            del self._frames[number]


def _file_of(frame: SceneFrame) -> bytes:
    if isinstance(frame.image, bytes):
        return frame.image
    Image.fromarray(frame.image).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def _delete(engine: Engine, keys: Iterable[_KeyFrame]) -> None:
    with suppress(Unavailable):  # then they expire
        for key in keys:
            engine.store.delete_image(key.view.image.id)


def _close(engine: Engine, frames: dict[int, _KeyFrame], shelf: Shelf) -> None:
    _delete(engine, frames.values())
    frames.clear()
    shelf.close()
