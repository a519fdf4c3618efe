"""One stimulus's AOIs: given or found, then edited, then widened; and each fixation's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gazeseg.core.aoi_file import empty_aois
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.errors import InvalidRequest
from gazeseg.images import ImageInfo
from gazeseg.names import listed
from gazeseg.study.aois.edits import Edited, check_titles, edit_aois
from gazeseg.study.aois.given import GivenAois, Labelled
from gazeseg.study.aois.reshape import with_margin, words_for
from gazeseg.study.options import Edits, Point
from gazeseg.study.scanpaths import Scanpath, pooled_points
from gazeseg.study.stimuli import Stimulus

# An AOI that gives up less than this share to its neighbours has only had its edge trimmed.
_NOTABLE_LOSS = 0.02


@dataclass
class Analysed:
    """One stimulus, with its AOIs and the scanpaths on it."""

    stimulus: Stimulus
    image: ImageInfo
    aois: list[SceneObject]  # as they are measured, with any margin. Each whole is followed by its parts
    outlines: list[SceneObject]  # the same without a margin
    scanpaths: list[Scanpath]
    model: str | None  # that labelled the AOIs, now or earlier
    is_edited: bool
    before: dict[int, SceneObject]  # as they were found or given
    by_number: set[int]  # those to which an edit referred so, where the model found them just now
    last_number: int

    def anchors(self) -> dict[int, Point]:
        return {number: aoi.mask.inner_point() for number, aoi in self.before.items() if aoi.area}


def outline(
    stimulus: Stimulus,
    view: View,
    scanpaths: list[Scanpath],
    given: GivenAois,
    edits: Edits,
    margin_deg: float,
    notes: list[str],
) -> Analysed:
    is_given = given.covers(stimulus)
    labelled = given.aois_of(stimulus, scanpaths) if is_given else _found(view, scanpaths)
    before = labelled.scene
    try:
        last_number = max([labelled.last_number, *before.objects])
        edited = edit_aois(before, last_number, edits, view) if edits.has_edits else Edited(before, last_number)
        check_titles(edited.scene.visible)
    except InvalidRequest as error:
        raise InvalidRequest(f"{stimulus.name}: {error}") from None
    scene, by_number = edited.scene, set() if is_given else edited.by_number
    own_notes = [*_notes_on_lost_pixels(scene), *_notes_on_numbers(by_number, before)]
    notes += [f"{stimulus.name}: {note}" for note in own_notes]
    measured = with_margin(scene, margin_deg * view.scale.pixels_per_degree) if margin_deg else scene
    _assign(scanpaths, measured, margin_deg)
    return Analysed(
        stimulus,
        replace(view.image, data=None),
        _in_order(measured),
        _in_order(scene),
        scanpaths,
        labelled.model,
        labelled.is_edited or edits.has_edits,
        before.objects,
        by_number,
        edited.last_number,
    )


def _notes_on_lost_pixels(scene: Scene) -> Iterator[str]:
    yield from (f"{problem}, and is left out" for problem in empty_aois(scene))
    if not scene.objects:
        yield "it has no AOIs"
    losses = []
    for aoi in scene.visible:
        area = (aoi.shape & scene.objects[aoi.parent].mask if aoi.parent else aoi.shape).area
        if aoi.area < (1 - _NOTABLE_LOSS) * area:
            losses.append(f"AOI {aoi.title} keeps {aoi.area:,} of its {area:,} pixels")
    if losses:
        yield f"an overlap goes to the smaller or earlier AOI, so {listed(losses, 5)}"


def _notes_on_numbers(by_number: set[int], before: Scene) -> Iterator[str]:
    if not by_number:
        return
    found = before.objects
    ways = [
        f"@{words_for(found[number].mask.inner_point())} for {number}" if number in found else f"a name for {number}"
        for number in sorted(by_number)
    ]
    yield f"numbers can change with the settings or the data, so pass `aois`, or use {', '.join(ways)}"


def unify_categories(analysed: Sequence[Analysed]) -> None:
    """Those that differ only in letter case get their first spelling."""
    spellings: dict[str, str] = {}
    for aoi in (aoi for each in analysed for aoi in (*each.outlines, *each.aois) if aoi.category):
        aoi.category = aoi.category and spellings.setdefault(aoi.category.casefold(), aoi.category)


def _found(view: View, scanpaths: Sequence[Scanpath]) -> Labelled:
    viewers = {scanpath.trial.participant for scanpath in scanpaths if scanpath.usable.any()}
    scene, _ = Scene.from_gaze(view, pooled_points(scanpaths), viewers=max(len(viewers), 1))
    for aoi in scene.visible:
        aoi.name, aoi.category = (f"{aoi.label} {aoi.id}" if aoi.label else None), aoi.label
    return Labelled(scene, view.bundle.title)


def _assign(scanpaths: Sequence[Scanpath], scene: Scene, margin_deg: float) -> None:
    """A margin is a part of the allowance for the tracker's error, and not on top of it."""
    counts = [int(scanpath.usable.sum()) for scanpath in scanpaths]
    allowances = [max(each.scale.accuracy_deg - margin_deg, 0) * each.scale.pixels_per_degree for each in scanpaths]
    points, reach, ends = pooled_points(scanpaths), np.repeat(allowances, counts), np.cumsum(counts)[:-1]
    wholes = scene.assign(points, reach)
    parts = scene.assign_parts(points, reach, wholes)
    for scanpath, own, own_parts in zip(scanpaths, np.split(wholes, ends), np.split(parts, ends), strict=True):
        scanpath.aois[scanpath.usable], scanpath.parts[scanpath.usable] = own, own_parts


def _in_order(scene: Scene) -> list[SceneObject]:
    parts = {whole.id if whole else None: objects for whole, objects in scene.levels()}

    def within(parent: int | None) -> list[SceneObject]:
        return [each for aoi in parts.get(parent, []) if aoi.area for each in (aoi, *within(aoi.id))]

    return within(None)
