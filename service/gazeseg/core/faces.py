"""A picture's faces, and their place among its objects."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.core.objects import SceneObject
from gazeseg.core.people import holder_of
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.engine import Engine
from gazeseg.images import Picture
from gazeseg.models.bundle import Bundle
from gazeseg.models.faces.face import ROW_LENGTH, Face
from gazeseg.models.faces.regions import face_mask, feature_masks
from gazeseg.models.faces.search import Find, candidates, find_faces

Blur = Callable[[Image.Image], Image.Image]
_BLURRED_SHARE, _BLURRED_CELLS = 0.65, 4


def faces_in(view: View, bundle: Bundle) -> list[Face]:
    """The image keeps them, for the next request."""
    store = view.engine.store
    kept = store.features(view.image.id, bundle.version)
    if kept is None:
        faces = find_faces(finder(view.engine, bundle), view.picture(), bundle.manifest.score_threshold)
        kept = {"faces": np.array([face.to_row() for face in faces]).reshape(-1, ROW_LENGTH)}
        store.put_features(view.image.id, bundle.version, kept)
    return [Face.from_row(row) for row in kept["faces"]]


def add_faces(scene: Scene, faces: Sequence[Face], view: View, first_id: int) -> None:
    """Each becomes a part of what holds it, or else stands alone. Faces are numbered before any feature."""
    size, numbers = view.image.size, count(first_id)
    added = [SceneObject.as_part("face", next(numbers), face_mask(face, size), None, face.score) for face in faces]
    for face, whole in zip(faces, list(added), strict=True):
        for kind, mask in feature_masks(face, size, view.scale.accuracy_px).items():
            if mask.area:
                added.append(SceneObject.as_part(kind, next(numbers), mask, whole.id, face.score))
    scene.objects |= {each.id: each for each in added}
    find_holders(scene)


def find_holders(scene: Scene) -> None:
    """Gives each face its parent, as is needed again whenever wholes have come or gone."""
    holders = [each for each in scene.objects.values() if each.area or each.source != "gaze"]
    if faces := [each for each in scene.objects.values() if each.part_kind == "face"]:
        for face in faces:
            holder = holder_of(face.shape, holders)
            face.parent = holder.id if holder else None
        scene.settle()


def face_blur(engine: Engine, bundle: Bundle) -> Blur:
    """It takes all that may be a face, since one that is missed costs more than a blurred vase."""

    def blurred(rgb: Image.Image) -> Image.Image:
        result = rgb.copy()
        for face in candidates(finder(engine, bundle), Picture(rgb, *rgb.size)):
            reach = _BLURRED_SHARE * face.length
            corners = np.array([face.centre - reach, face.centre + reach]).clip(0, rgb.size)
            left, top, right, bottom = corners.round().astype(int).ravel().tolist()
            if left < right and top < bottom:
                cells = rgb.resize((_BLURRED_CELLS,) * 2, Image.Resampling.BOX, (left, top, right, bottom))
                result.paste(cells.resize((right - left, bottom - top), Image.Resampling.BICUBIC), (left, top))
        return result

    return blurred


def finder(engine: Engine, bundle: Bundle) -> Find:
    return partial(_find, engine, bundle)


def _find(engine: Engine, bundle: Bundle, image: NDArray[np.uint8]) -> NDArray[np.float32]:
    return engine.run(bundle, "find", {"image": image})["faces"]
