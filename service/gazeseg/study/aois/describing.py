"""A stimulus's faces, labels and bodies."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from gazeseg.core.faces import add_faces
from gazeseg.core.naming import Namer
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene, whole_of
from gazeseg.core.view import View
from gazeseg.masks.mask import Mask
from gazeseg.models.faces.face import Face
from gazeseg.models.names.vocabulary import is_a_person

# Bodies are worked out anew in every run. This keeps their numbers the same, and above all others.
BODY_NUMBERS = 100_000


def add_faces_to_given(scene: Scene, faces: Sequence[Face], view: View, last_number: int) -> None:
    """An AOI that was drawn within a face becomes its part, and so keeps its pixels."""
    given = list(scene.objects.values())
    add_faces(scene, faces, view, max([last_number, *scene.objects]) + 1)
    for aoi in given:
        around = (each for each in scene.parts_of(aoi.parent) if each.part_kind == "face")
        aoi.parent = whole_of(aoi.shape, around) or aoi.parent
    scene.settle()


def label_aois(
    scene: Scene, namer: Namer, view: View, categorised: Collection[int], keeps_labels: bool, only: Collection[int] = ()
) -> None:
    """A label fills the category, unless the user set that or took it away.

    One that was taken away just now still gets its label, by which later runs know that.
    """
    aois = []
    for aoi in (each for each in scene.visible if not only or each.id in only):
        is_on_a_face = any(scene.objects[number].part_kind for number in scene.chain_to(aoi.id))
        if not is_on_a_face and needs_label(aoi, keeps_labels):
            aois.append(aoi)
    if aois:
        namer.label(view, aois)
    for aoi in aois:
        aoi.category = None if aoi.id in categorised else aoi.label


def needs_label(aoi: SceneObject, keeps_labels: bool) -> bool:
    is_new = aoi.category is None and aoi.label is None and aoi.label_confidence is None
    return is_new or (aoi.has_models_category and not keeps_labels)


def with_bodies(scene: Scene) -> Scene:
    """A body is what its parts leave of a person."""
    bodies = []
    for person in scene.visible:
        wholes = [scene.objects[number] for number in scene.chain_to(person.parent)]
        if _is_a_person(person) and not any(_is_a_person(whole) or whole.part_kind for whole in wholes):
            rest = reduce(Mask.__sub__, (part.mask for part in scene.parts_of(person.id)), person.mask)
            bodies.append(SceneObject.as_part("body", BODY_NUMBERS + person.id, rest, person.id))
    return Scene([*(replace(aoi, shape=aoi.mask, source="drawn") for aoi in scene.visible), *bodies])


def notes_on_bodies(scene: Scene) -> Iterator[str]:
    for aoi in scene.wholes:
        has_face = any(part.part_kind == "face" for part in scene.parts_of(aoi.id))
        if has_face and aoi.category and not aoi.has_models_category and not _is_a_person(aoi):
            yield (
                f"AOI {aoi.title} has a face and no body, as {aoi.category!r} is not known to be a person. "
                "If it is one, make that its name, and person its category"
            )


def _is_a_person(aoi: SceneObject) -> bool:
    return is_a_person(aoi.category or "")
