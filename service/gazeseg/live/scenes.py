"""A session's scenes, AOI file and examples. They are large, so they are stored apart and read only when needed."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json
from safetensors.numpy import load, save

from gazeseg.core.aoi_file import AoiFile
from gazeseg.core.objects import Click, SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask
from gazeseg.models import Arrays

_MOST_SCENES = 64
_AOI_FILE, _EXAMPLES = "aois", "examples"
_PLAIN_FIELDS = (
    *("id", "source", "score", "name", "clicks", "had_second_look", "model_class"),
    *("label", "label_confidence", "labelled_area", "parent", "part_kind", "is_for_its_face"),
)


class Setting(NamedTuple):
    size: Size
    accuracy_px: float


class Scenes:
    """`kept` is the state's record of the images that have a scene. `read` gives what `take_changes` once gave."""

    def __init__(self, kept: dict[str, Setting], read: Callable[[str], bytes | None] = lambda key: None) -> None:
        self.kept, self._read = kept, read
        self._scenes: dict[str, Scene] = {}
        self._aoi_file: AoiFile | None = None
        self._examples: Arrays = {}
        self._things: Scene | None = None
        self._changed: set[str] = set()

    def get(self, image_id: str) -> Scene:
        if image_id not in self._scenes:
            stored = self._read(image_id) if image_id in self.kept else None
            if not stored:
                return Scene()
            self._scenes[image_id] = _unpack(stored, self.kept[image_id].size)
        return self._scenes[image_id]

    def put(self, view: View, scene: Scene) -> None:
        image_id = view.image.id
        self._scenes[image_id] = scene
        self._changed.add(image_id)
        self.kept.pop(image_id, None)
        self.kept[image_id] = Setting(view.image.size, view.scale.accuracy_px)
        if len(self.kept) > _MOST_SCENES:
            oldest = next(iter(self.kept))
            del self.kept[oldest]
            self._scenes.pop(oldest, None)
            self._changed.add(oldest)

    def things(self, last_id: int, size: Size) -> Scene:
        """A head-worn session's objects. Each is from a frame of its own, so they may overlap, and are stored apart."""
        if self._things is None:
            self._things = Scene()
            for stored in filter(None, (self._read(f"thing{number}") for number in range(1, last_id + 1))):
                self._things.objects |= _unpack(stored, size).objects
        return self._things

    def put_thing(self, thing: SceneObject) -> None:
        """After `things` has been asked."""
        assert self._things
        self._things.objects[thing.id], self._scenes[f"thing{thing.id}"] = thing, Scene([thing])
        self._changed.add(f"thing{thing.id}")

    def aoi_file(self) -> AoiFile | None:
        if self._aoi_file is None and (stored := self._read(_AOI_FILE)):
            self._aoi_file = AoiFile.read(stored)
        return self._aoi_file

    def put_aoi_file(self, aoi_file: AoiFile) -> None:
        self._aoi_file = aoi_file
        self._changed.add(_AOI_FILE)

    def examples(self, names: Iterable[str]) -> Arrays:
        """Their embeddings, which outlast the pictures."""
        self._examples = self._examples or load(self._read(_EXAMPLES) or save({}))
        return {name: self._examples[str(number)] for number, name in enumerate(names)}

    def put_examples(self, examples: Arrays) -> None:
        self._examples = {str(number): rows for number, rows in enumerate(examples.values())}
        self._changed.add(_EXAMPLES)

    def take_changes(self) -> dict[str, bytes]:
        """What to store under each key. Empty bytes drop one."""
        changes = {key: _pack(self._scenes[key]) if key in self._scenes else b"" for key in self._changed}
        if _AOI_FILE in changes:
            changes[_AOI_FILE] = to_json(self._aoi_file)
        if _EXAMPLES in changes:
            changes[_EXAMPLES] = save(self._examples)
        self._changed.clear()
        return changes


def _pack(scene: Scene) -> bytes:
    facts = [{name: getattr(each, name) for name in _PLAIN_FIELDS} for each in scene.objects.values()]
    arrays: Arrays = {}
    for each in scene.objects.values():
        arrays[f"{each.id}.shape"] = each.shape.edges
        if each.ground is not None:
            arrays[f"{each.id}.ground"] = each.ground.edges
    return save(arrays | {"facts": np.frombuffer(to_json(facts), np.uint8)})


def _unpack(data: bytes, size: Size) -> Scene:
    arrays, objects = load(data), []
    for facts in from_json(arrays["facts"].tobytes()):
        facts["clicks"] = [Click(*click) for click in facts["clicks"]]
        facts["shape"] = Mask(*size, arrays[f"{facts['id']}.shape"])
        if (ground := arrays.get(f"{facts['id']}.ground")) is not None:
            facts["ground"] = Mask(*size, ground)
        objects.append(SceneObject(**facts))
    return Scene(objects)
