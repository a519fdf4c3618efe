"""One stimulus's AOIs: given or found, then edited, then widened; and each fixation's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gazeseg.core.aoi_file import empty_aois
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.errors import InvalidRequest
from gazeseg.images import ImageInfo
from gazeseg.study.aois.edits import Edited, check_titles, edit_aois
from gazeseg.study.aois.given import GivenAois, Labelled
from gazeseg.study.aois.reshape import with_margin, words_for
from gazeseg.study.options import Edits, Point
from gazeseg.study.scanpaths import Scanpath, pooled_points
from gazeseg.study.stimuli import Stimulus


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
    # Where the model found the AOIs: each one's mask before any edit, and those to which an edit referred by number.
    found: dict[int, SceneObject] | None
    by_number: set[int]

    def anchors(self) -> dict[int, Point]:
        """A point in each AOI that the model found."""
        return {number: aoi.mask.inner_point() for number, aoi in (self.found or {}).items()}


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
        edited = edit_aois(before, edits, view) if edits.has_edits else Edited(before)
        check_titles(edited.scene.visible)
    except InvalidRequest as error:
        raise InvalidRequest(f"{stimulus.name}: {error}") from None
    scene, own_notes = edited.scene, edited.notes
    own_notes += [f"{problem}, and is left out" for problem in empty_aois(scene)]
    if not scene.objects:
        own_notes.append("it has no AOIs")
    if edited.by_number and not is_given:
        points = (
            f"@{words_for(before.objects[number].mask.inner_point())} for {number}"
            for number in sorted(edited.by_number)
        )
        own_notes.append(
            f"numbers can change with the settings or the data, so pass `aois`, or edit by a point: {', '.join(points)}"
        )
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
        None if is_given else before.objects,
        set() if is_given else edited.by_number,
    )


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
