"""A session's scenes and its AOI file. They are large, so they are stored apart and read only when needed."""

from collections.abc import Callable

import numpy as np
from pydantic_core import from_json, to_json
from safetensors.numpy import load, save

from gazeseg.core.aoi_file import AoiFile
from gazeseg.core.objects import Click, SceneObject
from gazeseg.core.scene import Scene
from gazeseg.images import ImageInfo
from gazeseg.masks.mask import Mask
from gazeseg.models import Arrays

_MOST_SCENES = 64
_AOI_FILE = "aois"
_MASKS = ("shape", "ground")


class Scenes:
    """`images` is the state's list of those with a scene. `read` gives what `take_changes` gave under a key."""

    def __init__(self, images: list[str], read: Callable[[str], bytes | None] = lambda key: None) -> None:
        self._images, self._read = images, read
        self._scenes: dict[str, Scene] = {}
        self._aoi_file: AoiFile | None = None
        self._changed: set[str] = set()

    def __contains__(self, image: ImageInfo) -> bool:
        return image.id in self._images

    def get(self, image: ImageInfo) -> Scene:
        if image.id not in self._scenes:
            stored = self._read(image.id) if image in self else None
            if not stored:
                return Scene()
            self._scenes[image.id] = _unpack(stored, image)
        return self._scenes[image.id]

    def put(self, image: ImageInfo, scene: Scene) -> None:
        self._scenes[image.id] = scene
        self._changed.add(image.id)
        if image in self:
            self._images.remove(image.id)
        self._images.append(image.id)
        if len(self._images) > _MOST_SCENES:
            oldest = self._images.pop(0)
            self._scenes.pop(oldest, None)
            self._changed.add(oldest)

    def aoi_file(self) -> AoiFile | None:
        if self._aoi_file is None and (stored := self._read(_AOI_FILE)):
            self._aoi_file = AoiFile.read(stored)
        return self._aoi_file

    def put_aoi_file(self, aoi_file: AoiFile) -> None:
        self._aoi_file = aoi_file
        self._changed.add(_AOI_FILE)

    def take_changes(self) -> dict[str, bytes]:
        """What to store under each key. Empty bytes drop one."""
        changes = {key: _pack(self._scenes[key]) if key in self._scenes else b"" for key in self._changed}
        if _AOI_FILE in changes:
            changes[_AOI_FILE] = to_json(self._aoi_file)
        self._changed.clear()
        return changes


def _pack(scene: Scene) -> bytes:
    plain_fields = ("id", "source", "score", "name", "label", "clicks")
    facts = [{name: getattr(each, name) for name in plain_fields} for each in scene.objects.values()]
    arrays: Arrays = {
        f"{each.id}.{name}": getattr(each, name).edges for each in scene.objects.values() for name in _MASKS
    }
    return save(arrays | {"facts": np.frombuffer(to_json(facts), np.uint8)})


def _unpack(data: bytes, image: ImageInfo) -> Scene:
    arrays, objects = load(data), []
    for facts in from_json(arrays["facts"].tobytes()):
        facts["clicks"] = [Click(*click) for click in facts["clicks"]]
        facts |= {name: Mask(*image.size, arrays[f"{facts['id']}.{name}"]) for name in _MASKS}
        objects.append(SceneObject(**facts))
    return Scene(objects)
