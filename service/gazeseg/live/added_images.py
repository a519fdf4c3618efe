"""The images that a library user has added, so that a session can change to one that the cache has dropped."""

from collections import defaultdict
from pathlib import Path
from weakref import WeakValueDictionary

from gazeseg.engine import Engine
from gazeseg.errors import ImageNotFound
from gazeseg.images import ImageInfo


class AddedImages:
    """It holds no file in memory: it knows those that the user still holds, and the paths."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._held = WeakValueDictionary[str, ImageInfo]()
        self._paths: dict[str, Path] = {}
        self._names: defaultdict[str, set[str]] = defaultdict(set)

    def remember(self, image: ImageInfo, path: Path | None) -> ImageInfo:
        if path:
            self._paths[image.id] = path.absolute()
            self._names[image.id].add(path.name)
        return self._held.setdefault(image.id, image)

    def name_of(self, image_id: str) -> str | None:
        """None if the picture came under no name, or under several."""
        names = self._names.get(image_id, ())
        return next(iter(names)) if len(names) == 1 else None

    def find(self, image_id: str) -> ImageInfo:
        """With its file, so that it lasts for as long as the session shows it."""
        if image := self._held.get(image_id):
            return image
        data, path = self._engine.store.image_data(image_id), self._paths.get(image_id)
        if data is None and path and path.is_file():
            data = path.read_bytes()
        image = self._engine.keep_image(data) if data else None
        if image is None or image.id != image_id:  # the file may have changed
            raise ImageNotFound("no image has this id, or the cache has dropped it: keep what add_image gives")
        return image
