"""The user's changes to a stimulus's AOIs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gazeseg.core.aoi_file import next_number
from gazeseg.core.objects import Click, SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.errors import InvalidRequest
from gazeseg.study.options import Edits

# An AOI that gives up less than this share to an added one has only had its edge trimmed.
_NOTABLE_LOSS = 0.02


def edit_aois(before: Scene, edits: Edits, view: View) -> tuple[Scene, list[str]]:
    """The edited scene, and a sentence on each AOI that an added one took pixels from."""
    # The user has seen these masks, so from here on they count as drawn, wherever they came from.
    by_number = {aoi.id: replace(aoi, source="drawn") for aoi in before.objects.values()}

    def known(number: int, field: str) -> SceneObject:
        if number not in by_number:
            numbers = ", ".join(map(str, by_number)) or "none"
            raise InvalidRequest(f"{field}: there is no AOI {number}; there are {numbers}")
        return by_number[number]

    places: dict[int, str] = {}  # of the clicks, by the number of the AOI that holds each
    for x, y in edits.add:
        number = next_number(by_number)
        by_number[number] = SceneObject(number, _clicked_at(x, y, view).shape, "drawn")
        places[number] = f"{x:g},{y:g}"
    for kept, *others in edits.merge:
        whole = known(kept, "merge")
        for number in dict.fromkeys(others):
            if number != kept:
                part = by_number.pop(known(number, "merge").id)
                whole.shape, whole.name = whole.shape | part.shape, whole.name or part.name
                if number in places:
                    places[kept] = places.pop(number)
    for number in dict.fromkeys(edits.drop):
        del by_number[known(number, "drop").id]
    for number, name in edits.name.items():
        known(number, "name").name = name.strip()

    # The added ones go in last, so that one may take the place of an AOI that is dropped or merged with it.
    scene = Scene(aoi for aoi in by_number.values() if aoi.id not in places)
    areas = {aoi.id: aoi.area for aoi in scene.visible}
    for added in (aoi for aoi in by_number.values() if aoi.id in places):
        if victim := scene.gutted_by(added):
            raise InvalidRequest(
                f"add: the object at {places[added.id]} is all or most of AOI {victim.title}. To replace that, "
                f"drop {victim.id} too; to split it, add its smaller part; or draw the part and pass `aois`"
            )
        scene.put(added)
        if not added.area:
            raise InvalidRequest(f"add: other AOIs already cover the object at {places[added.id]}")
    scene.objects = by_number
    notes = []
    for number, area in areas.items():
        aoi = by_number[number]
        if aoi.area < area / 2:
            raise InvalidRequest(f"add: together they take most of AOI {aoi.title}. To replace it, drop {number} too")
        if aoi.area < (1 - _NOTABLE_LOSS) * area:
            notes.append(f"AOI {aoi.title} keeps {aoi.area:,} of its {area:,} pixels; the rest went to an added AOI")
    return scene, notes


def check_titles(aois: Sequence[SceneObject]) -> None:
    for title, count in Counter(aoi.title for aoi in aois).items():
        if count > 1:
            raise InvalidRequest(f"name: two AOIs are called {title!r}. Merge them, or name them apart")


def _clicked_at(x: float, y: float, view: View) -> SceneObject:
    image = view.image
    if not (0 <= x < image.width and 0 <= y < image.height):
        raise InvalidRequest(f"add: {x:g},{y:g} is off the {image.width}×{image.height} image")
    if (found := view.object_from([Click(x, y)])) is None:
        raise InvalidRequest(f"add: the model finds no object at {x:g},{y:g}")
    return found
