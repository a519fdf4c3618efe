"""One stimulus's AOIs: given or found, then edited, then widened; and each fixation's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from PIL import Image

from gazeseg.core.aoi_file import empty_aois
from gazeseg.core.faces import Blur, add_faces, faces_in
from gazeseg.core.naming import Namer
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.tracked import TrackedScene
from gazeseg.core.view import View
from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.images import ImageInfo, Picture, read_picture
from gazeseg.masks.mask import Mask
from gazeseg.models.bundle import Bundle
from gazeseg.names import listed
from gazeseg.study.aois.describing import add_faces_to_given, label_aois, notes_on_bodies, with_bodies
from gazeseg.study.aois.edits import Edited, check_titles, edit_aois
from gazeseg.study.aois.given import GivenAois, Origin
from gazeseg.study.aois.reshape import with_margin, words_for
from gazeseg.study.options import Edits, Point
from gazeseg.study.scanpaths import Scanpath, pooled_points
from gazeseg.study.stimuli import Stimulus

if TYPE_CHECKING:
    from gazeseg.study.glasses.world import World
    from gazeseg.study.video.gaze import PooledGaze
    from gazeseg.video.media import Video

# An AOI that gives up less than this share to its neighbours has only had its edge trimmed.
NOTABLE_LOSS = 0.02


@dataclass
class Film:
    """What a video has beyond a picture."""

    video: Video
    outlines: TrackedScene
    before: TrackedScene  # as they were found or given
    gaze: PooledGaze
    visible: dict[int, list[tuple[int, int]]]  # by AOI: each run of frames that it is in, as the first and the end


@dataclass
class Analysed:
    """One stimulus, with its AOIs and the scanpaths on it. A video's AOIs are here as each is at its largest."""

    stimulus: Stimulus
    image: ImageInfo
    aois: list[SceneObject]  # as they are measured, with any margin. Each whole is followed by its parts
    outlines: list[SceneObject]  # the same without a margin
    scanpaths: list[Scanpath]
    origin: Origin
    before: Scene  # a picture's, as they were found or given
    by_number: set[int]  # those to which an edit referred so, where the model found them just now
    film: Film | None = None
    world: World | None = None  # for head-worn recordings, whose AOIs are here as each is in one frame
    areas: dict[int, int] = field(default_factory=dict)  # by AOI, where that changes over time: the mean
    blur: Blur | None = None  # for the pictures that are written

    def picture(self, engine: Engine, enough_side: int, frame: int = 0) -> Picture:
        """`frame` is an AOI's."""
        source = self.stimulus.source
        if self.world or self.film:
            filmed = self.film.video.frame(frame) if self.film else cast("World", self.world).frame_of(frame)
            picture = Picture(Image.fromarray(filmed.rgb()), *filmed.size)
        elif isinstance(source, ImageInfo):
            with engine.decoding:
                picture = engine.picture(source.id, enough_side)
        else:
            with engine.decoding:
                picture = read_picture(source.read_bytes(), self.image.width * self.image.height, enough_side)
        return replace(picture, rgb=self.blur(picture.rgb)) if self.blur else picture

    def anchors(self) -> dict[int, tuple[float, ...]]:
        """A point in each AOI before any edit. In a video, its frame follows."""
        if self.film:
            return {aoi.id: (*aoi.mask.inner_point(), aoi.frame) for aoi in self.film.before.objects.values()}
        return {aoi.id: _anchor(aoi, self.before) for aoi in self.before.visible}

    def mask_before(self, number: int, frame: int) -> Mask | None:
        if self.film:
            return self.film.before.tracks[number].at(frame) if number in self.film.before.tracks else None
        return self.before.objects[number].mask if number in self.before.objects else None


class Describers(NamedTuple):
    """Each is there only if the study asks for it."""

    namer: Namer | None
    face_finder: Bundle | None
    adds_bodies: bool
    keeps_labels: bool  # the namer is there only to find bodies


def outline(
    stimulus: Stimulus,
    view: View,
    scanpaths: list[Scanpath],
    given: GivenAois,
    edits: Edits,
    margin_deg: float,
    describers: Describers,
    notes: list[str],
) -> Analysed:
    is_given = given.covers(stimulus)
    if is_given:
        before, origin = given.aois_of(stimulus, scanpaths)
        origin = _with_faces(before, origin, view, describers.face_finder)
    else:
        before, origin = _found(view, scanpaths, describers)
    try:
        if edits.frames:
            raise InvalidRequest("edits: it is a picture, and has no frames")
        last_number = max([origin.last_number, *before.objects])
        edited = edit_aois(before, last_number, edits, view) if edits.has_edits else Edited(before, last_number)
        check_titles(edited.scene.visible)
    except InvalidRequest as error:
        raise InvalidRequest(f"{stimulus.name}: {error}") from None
    scene, by_number = edited.scene, set() if is_given else edited.by_number
    if describers.namer:
        label_aois(scene, describers.namer, view, edited.categorised, describers.keeps_labels)
    own_notes = [*_notes_on_lost_pixels(scene), *_notes_on_numbers(by_number, before)]
    own_notes += notes_on_bodies(scene) if describers.adds_bodies else []
    notes += [f"{stimulus.name}: {note}" for note in own_notes]
    if is_given and any(aoi.part_kind for aoi in scene.wholes):
        notes.append("a face that none of your AOIs holds is an AOI of its own, and can take near misses from them")
    measured = as_measured(scene, margin_deg * view.scale.pixels_per_degree, describers.adds_bodies)
    _assign(scanpaths, measured, margin_deg)
    return Analysed(
        stimulus,
        replace(view.image, data=None),
        in_order(measured.visible),
        in_order(scene.visible),
        scanpaths,
        origin._replace(is_edited=origin.is_edited or edits.has_edits, last_number=edited.last_number),
        before,
        by_number,
    )


def as_measured(scene: Scene, margin_px: float, adds_bodies: bool) -> Scene:
    measured = with_margin(scene, margin_px) if margin_px else scene
    return with_bodies(measured) if adds_bodies else measured


def _notes_on_lost_pixels(scene: Scene) -> Iterator[str]:
    yield from (f"{problem}, and is left out" for problem in empty_aois(scene))
    if not scene.objects:
        yield "it has no AOIs"
    losses = []
    for aoi in scene.visible:
        area = (aoi.shape & scene.objects[aoi.parent].mask if aoi.parent else aoi.shape).area
        if aoi.area < (1 - NOTABLE_LOSS) * area:
            losses.append(f"{aoi.part_kind or 'AOI'} {aoi.title} keeps {aoi.area:,} of its {area:,} pixels")
    if losses:
        winner = "the smaller or earlier AOI"
        if any(aoi.part_kind for aoi in scene.visible):
            winner += ", and a drawn one before a face"
        yield f"an overlap goes to {winner}, so {listed(losses, 5)}"


def _notes_on_numbers(by_number: set[int], before: Scene) -> Iterator[str]:
    if not by_number:
        return
    found = before.objects
    ways = [
        f"@{words_for(_anchor(found[number], before))} for {number}" if number in found else f"a name for {number}"
        for number in sorted(by_number)
    ]
    yield f"numbers can change with the settings or the data, so pass `aois`, or use {', '.join(ways)}"


def _anchor(aoi: SceneObject, scene: Scene) -> Point:
    """A point by which an edit can refer to it, so not on one of its parts."""
    own = reduce(Mask.__sub__, (part.mask for part in scene.parts_of(aoi.id)), aoi.mask)
    return (own if own.area else aoi.mask).inner_point()


def unify_categories(analysed: Sequence[Analysed]) -> None:
    """Those that differ only in letter case get their first spelling."""
    spellings: dict[str, str] = {}
    for aoi in (aoi for each in analysed for aoi in (*each.outlines, *each.aois) if aoi.category):
        aoi.category = aoi.category and spellings.setdefault(aoi.category.casefold(), aoi.category)


def _found(view: View, scanpaths: Sequence[Scanpath], describers: Describers) -> tuple[Scene, Origin]:
    viewers, finder = {each.trial.participant for each in scanpaths if each.usable.any()}, describers.face_finder
    faces = faces_in(view, finder) if finder else []
    scene, _ = Scene.from_gaze(view, pooled_points(scanpaths), viewers=max(len(viewers), 1), faces=faces)
    for aoi in scene.visible:
        if describers.namer:
            aoi.label = None
        aoi.name, aoi.category = (f"{aoi.label} {aoi.id}" if aoi.label else None), aoi.label
    add_faces(scene, faces, view, len(scene.objects) + 1)
    return scene, Origin(view.bundle.title, face_finder=finder.title if finder else None)


def _with_faces(scene: Scene, given: Origin, view: View, finder: Bundle | None) -> Origin:
    """Only once, or a face that the user dropped would come back."""
    if finder is None or given.face_finder:
        return given
    add_faces_to_given(scene, faces_in(view, finder), view, given.last_number)
    return given._replace(face_finder=finder.title)


def _assign(scanpaths: Sequence[Scanpath], scene: Scene, margin_deg: float) -> None:
    counts = [int(scanpath.usable.sum()) for scanpath in scanpaths]
    allowances = [each.allowance_px(margin_deg) for each in scanpaths]
    points, reach, ends = pooled_points(scanpaths), np.repeat(allowances, counts), np.cumsum(counts)[:-1]
    wholes = scene.assign(points, reach)
    parts = scene.assign_parts(points, reach, wholes)
    for scanpath, own, own_parts in zip(scanpaths, np.split(wholes, ends), np.split(parts, ends), strict=True):
        scanpath.aois[scanpath.usable], scanpath.parts[scanpath.usable] = own, own_parts


def in_order(aois: Iterable[SceneObject]) -> list[SceneObject]:
    """Each whole is followed by its parts."""
    parts = defaultdict(list)
    for aoi in aois:
        parts[aoi.parent].append(aoi)

    def within(parent: int | None) -> list[SceneObject]:
        return [each for aoi in parts.get(parent, []) for each in (aoi, *within(aoi.id))]

    return within(None)
