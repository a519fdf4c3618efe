"""The user's changes to a stimulus's AOIs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from gazeseg.core.aoi_file import box_ring, ellipse_ring, next_number, shape_of_polygons
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene, take_out, whole_of
from gazeseg.core.view import View
from gazeseg.errors import InvalidRequest
from gazeseg.masks.mask import Mask
from gazeseg.names import listed
from gazeseg.study.aois.describing import BODY_NUMBERS
from gazeseg.study.aois.reshape import clicked, halves, part_of, refined, words_for
from gazeseg.study.options import Added, Point, Refined, SceneEdits

_POINT = re.compile(r"@\s*(\d+\.?\d*)\s*,\s*(\d+\.?\d*)")


@dataclass
class Edited:
    scene: Scene
    last_number: int  # the highest that any of the stimulus's AOIs ever had
    by_number: set[int] = field(default_factory=set)  # the AOIs to which an edit referred so
    categorised: set[int] = field(default_factory=set)  # those whose category an edit set, or took away
    # What a video needs, to carry the edits through time.
    drawn: dict[int, Mask] = field(default_factory=dict)
    new: dict[int, Mask] = field(default_factory=dict)  # from clicks, or as the halves of a split
    corrected: set[int] = field(default_factory=set)
    merged: list[tuple[int, int]] = field(default_factory=list)  # each AOI that went, and the one that it went into
    ended: set[int] = field(default_factory=set)


def edit_aois(before: Scene, last_number: int, edits: SceneEdits, view: View, to_end: Sequence[str] = ()) -> Edited:
    done = Edited(before, last_number)
    editor = _Editor(done, view)
    for added in edits.add:
        editor.add(added)
    for change in edits.refine:
        editor.refine(change)
    for change in edits.redraw:
        editor.refine(change, is_anew=True)
    for first, second in edits.split:
        editor.split(first, second)
    for group in edits.merge:
        editor.merge(group)
    for aoi in editor.each_of(edits.drop, "drop"):
        editor.drop(aoi)
    for aoi in editor.each_of(to_end, "end"):
        done.ended.add(aoi.id)
        aoi.shape = Mask(*view.image.size)  # so that a new AOI can take its place
    # All are found before any is renamed, so that two names can be swapped.
    names = [(editor.find(reference, "name"), name) for reference, name in edits.name.items()]
    for aoi, name in names:
        aoi.name = name.strip() or None
    for reference, category in edits.category.items():
        aoi = editor.find(reference, "category")
        aoi.category = category.strip() or None
        if aoi.category:
            aoi.label, aoi.label_confidence = None, None
        done.categorised.add(aoi.id)
    done.scene, done.last_number = editor.settled(), max(editor.taken)
    return done


def check_titles(aois: Sequence[SceneObject]) -> None:
    for title, count in Counter(aoi.title for aoi in aois).items():
        if count > 1:
            raise InvalidRequest(
                f"name: two AOIs are called {title!r}. Merge them, name them apart, or give both that as a category"
            )


class _Editor:
    def __init__(self, done: Edited, view: View) -> None:
        # The user has seen these masks, so from here on they count as drawn, wherever they came from.
        self._aois = {aoi.id: replace(aoi, source="drawn") for aoi in done.scene.objects.values()}
        self._done, self._view, self.taken = done, view, {done.last_number, *self._aois}
        self._added: dict[int, Added] = {}  # until they are settled among the others
        self._areas_of_parts: dict[int, int] = {}  # before their wholes were refined

    def find(self, reference: str, edit: str) -> SceneObject:
        reference = reference.strip()
        if match := _POINT.fullmatch(reference):
            return self._at((float(match[1]), float(match[2])), edit)
        if reference.isdecimal() and int(reference) in self._aois:
            if any(aoi.name == reference and aoi.id != int(reference) for aoi in self._aois.values()):
                raise InvalidRequest(f"{edit}: {reference} is one AOI's number and another's name: give a point, @X,Y")
            self._done.by_number.add(int(reference))
            return self._aois[int(reference)]
        for is_same in (str.__eq__, lambda one, other: one.casefold() == other.casefold()):
            if named := [aoi for aoi in self._aois.values() if is_same(aoi.name or "", reference)]:
                return named[0]
        if reference.isdecimal() and int(reference) - BODY_NUMBERS in self._aois:
            raise InvalidRequest(f"{edit}: a body follows its person, so edit AOI {int(reference) - BODY_NUMBERS}")
        titles = listed((aoi.title for aoi in self._aois.values()), 30) or "none"
        raise InvalidRequest(f"{edit}: there is no AOI {reference}; there are {titles}")

    def each_of(self, references: Iterable[str], edit: str) -> list[SceneObject]:
        return list({(aoi := self.find(reference, edit)).id: aoi for reference in references}.values())

    def add(self, added: Added) -> None:
        self._check_on_image([*added.clicks, *added.without], "add")
        if added.clicks and added.as_part:
            whole = self._at(added.clicks[0], "add")
            shape = part_of(whole.shape, self._view, added.clicks, added.without)
        elif added.clicks:
            shape = clicked(self._view, added.clicks, added.without)
        else:
            shape = shape_of_polygons([_ring_of(added)], self._view.image.size)
        if not shape.area:
            problem = "the model finds no object at" if added.clicks else "no pixel of the image is in the shape at"
            raise InvalidRequest(f"add: {problem} {_place_of(added)}")
        aoi = self._new(shape)
        aoi.name, aoi.category = (text and text.strip() for text in (added.name, added.category))
        self._added[aoi.id] = added
        (self._done.new if added.clicks else self._done.drawn)[aoi.id] = shape

    def refine(self, change: Refined, is_anew: bool = False) -> None:
        edit = "redraw" if is_anew else "refine"
        aoi = self.find(change.aoi, edit)
        self._check_on_image([*change.clicks, *change.without], edit)
        if is_anew or not aoi.shape.area:
            shape = clicked(self._view, change.clicks, change.without)
            if not shape.area:
                raise InvalidRequest(f"{edit}: AOI {aoi.title} needs a click on something that the model can outline")
        else:
            shape = refined(aoi.shape, self._view, change.clicks, change.without)
        for other in self._aois.values():
            if other is aoi or other.parent != aoi.parent or other.id in self._added:
                continue
            contested = other.shape & (shape - aoi.shape)
            # A neighbour gives up pixels only if a click lies on it.
            if not any(other.shape.holds(point) for point in change.clicks):
                shape -= contested
            elif contested.area > other.shape.area / 2:
                raise InvalidRequest(f"{edit}: AOI {aoi.title} would take most of AOI {other.title}: merge the two")
            else:
                other.shape -= contested
        if aoi.parent and shape.area > max(2 * aoi.shape.area, self._aois[aoi.parent].shape.area / 2):
            raise InvalidRequest(
                f"{edit}: the part {aoi.title} would be most of its whole. Add clicks on what it is not"
            )
        self._areas_of_parts = {part.id: part.area for part in self._parts_of(aoi)} | self._areas_of_parts
        aoi.shape = shape
        self._done.corrected.add(aoi.id)
        if aoi.id in self._done.new:
            self._done.new[aoi.id] = shape

    def split(self, first: Point, second: Point) -> None:
        self._check_on_image([first, second], "split")
        holders = [aoi for aoi in self._aois.values() if aoi.shape.holds(first) and aoi.shape.holds(second)]
        if not holders or (int(first[0]), int(first[1])) == (int(second[0]), int(second[1])):
            raise InvalidRequest(f"split: {words_for(first)} and {words_for(second)} must be two points in one AOI")
        aoi = min(holders, key=lambda aoi: aoi.shape.area)
        if aoi.part_kind:
            raise InvalidRequest(
                f"split: both points lie in the {aoi.part_kind} {aoi.id}: draw the parts that you want"
            )
        aoi.shape, rest = halves(aoi.shape, self._view, first, second)
        half = self._new(rest)
        half.parent = aoi.parent
        self._done.new |= {aoi.id: aoi.shape, half.id: rest}
        _copy_category(aoi, half)
        if aoi.id in self._added:
            self._added[half.id] = self._added[aoi.id]
        for part in self._parts_of(aoi):
            if (part.shape & rest).area > (part.shape & aoi.shape).area:
                part.parent = half.id

    def merge(self, references: Sequence[str]) -> None:
        group = self.each_of(references, "merge")
        # A whole takes in its part, whichever was named first.
        kept, *others = sorted(group, key=lambda aoi: any(whole in group for whole in self._wholes_of(aoi)))
        for other in others:
            if other.part_kind and kept in self._wholes_of(other):
                self.drop(other)
            elif kept.part_kind or other.part_kind:
                self._join_features(kept, other)
        for other in (other for other in others if other.id in self._aois):
            del self._aois[other.id]
            self._done.merged.append((other.id, kept.id))
            kept.shape |= other.shape
            kept.name = kept.name or other.name
            if other.category and (not kept.category or (kept.has_models_category and other.label is None)):
                _copy_category(other, kept)
            if other.parent != kept.parent:
                kept.parent = whole_of(kept.shape, self._aois.values())
            for part in self._parts_of(other):
                part.parent = kept.id
            if other.id in self._added:
                self._added[kept.id] = self._added.pop(other.id)

    def _join_features(self, kept: SceneObject, other: SceneObject) -> None:
        """Together they are neither of the two, but a part for the user to name."""
        if "face" in (kept.part_kind, other.part_kind) or kept.parent != other.parent:
            found = kept if kept.part_kind else other
            raise InvalidRequest(
                f"merge: the {found.part_kind} {found.id} can only go into its own whole, or join a feature of its face"
            )
        for aoi in (kept, other):
            aoi.category = None if aoi.category == aoi.part_kind else aoi.category
            aoi.part_kind = aoi.label = None

    def drop(self, aoi: SceneObject) -> None:
        self._added.pop(aoi.id, None)
        take_out(aoi.id, self._aois)

    def settled(self) -> Scene:
        """The added ones go in last, so that one may take the place of an AOI that is dropped or merged with it."""
        scene = Scene(replace(aoi, parent=None) if aoi.parent in self._added else aoi for aoi in self._kept())
        for number, area in self._areas_of_parts.items():
            if (part := scene.objects.get(number)) and part.area < area / 2:
                raise InvalidRequest(f"refine: it takes away most of the part {part.title}, so drop {number} too")
        areas = {aoi.id: aoi.area for aoi in scene.visible}
        for number in sorted(self._added, key=lambda number: -self._aois[number].shape.area):
            self._put(self._aois[number], self._added[number], scene)
        for number, area in areas.items():
            if (aoi := scene.objects[number]).area < area / 2:
                raise InvalidRequest(
                    f"add: AOI {aoi.title} would lose most of itself. To replace it, drop {number} too"
                )
        scene.objects = {number: scene.objects[number] for number in self._aois}
        return scene

    def _kept(self) -> list[SceneObject]:
        return [aoi for aoi in self._aois.values() if aoi.id not in self._added]

    def _put(self, aoi: SceneObject, added: Added, scene: Scene) -> None:
        place = _place_of(added)
        if added.as_part or not added.clicks:
            aoi.parent = whole_of(aoi.shape, scene.visible)
        if added.as_part and aoi.parent is None:
            raise InvalidRequest(
                f"add: the object at {place} is no part of an AOI. Add clicks on what it does not include, or draw it"
            )
        # What a shape is drawn around becomes its part, and so do the parts of an AOI that was merged with it.
        for other in scene.parts_of(aoi.parent):
            if self._aois[other.id].parent == aoi.id or (not added.clicks and whole_of(other.shape, [aoi])):
                other.parent = aoi.id
        if victim := scene.gutted_by(aoi):
            raise InvalidRequest(
                f"add: what is at {place} is all or most of AOI {victim.title}. To replace that, drop {victim.id} too"
                + ("; or split it, or add this as a part" if added.clicks else "")
            )
        scene.put(aoi)
        if not aoi.area:
            raise InvalidRequest(f"add: other AOIs already cover the object at {place}")

    def _new(self, shape: Mask) -> SceneObject:
        number = next_number(self.taken)
        self.taken.add(number)
        self._aois[number] = SceneObject(number, shape, "drawn")
        return self._aois[number]

    def _parts_of(self, whole: SceneObject) -> list[SceneObject]:
        return [aoi for aoi in self._aois.values() if aoi.parent == whole.id]

    def _wholes_of(self, aoi: SceneObject) -> Iterator[SceneObject]:
        while aoi.parent:
            yield (aoi := self._aois[aoi.parent])

    def _at(self, point: Point, edit: str) -> SceneObject:
        """The smallest there. Nobody means to drop what they have just added."""
        self._check_on_image([point], edit)
        holders = [aoi for aoi in self._aois.values() if aoi.shape.holds(point)]
        if not holders:
            raise InvalidRequest(f"{edit}: there is no AOI at {words_for(point)}")
        return min(holders, key=lambda aoi: (edit in ("drop", "end") and aoi.id in self._added, aoi.shape.area))

    def _check_on_image(self, points: Iterable[Point], edit: str) -> None:
        width, height = self._view.image.size
        for x, y in points:
            if not (0 <= x < width and 0 <= y < height):
                raise InvalidRequest(f"{edit}: {x:g},{y:g} is off the {width}×{height} image")


def _copy_category(source: SceneObject, target: SceneObject) -> None:
    """With its label, which tells a model's category from the user's."""
    target.category, target.label, target.label_confidence = source.category, source.label, source.label_confidence


def _ring_of(added: Added) -> list[float]:
    if added.box:
        return box_ring(*added.box)
    if added.ellipse:
        return ellipse_ring(*added.ellipse)
    return [coordinate for point in added.polygon or [] for coordinate in point]


def _place_of(added: Added) -> str:
    x, y, *_ = added.clicks[0] if added.clicks else added.box or added.ellipse or _ring_of(added)
    return words_for((x, y))
