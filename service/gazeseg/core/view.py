"""One picture, and what a model can tell about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from gazeseg.core.appearance import Appearance, appearance_in
from gazeseg.core.objects import Click, SceneObject, obeying, positive_points
from gazeseg.core.pane import Gaze, Pane, Sighting
from gazeseg.core.second_look import second_look
from gazeseg.core.tiling import followed, joined, tile_for_clicks, tile_numbers
from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.drift import DriftEstimator
from gazeseg.gaze.frames import NO_POINTS, Points, lie_on
from gazeseg.gaze.viewing import Scale
from gazeseg.images import ImageInfo, Picture
from gazeseg.models.bundle import Bundle
from gazeseg.models.candidates import SAME_OBJECT_IOU
from gazeseg.models.families import FAMILIES, tiles_for
from gazeseg.models.irisnet.objects import class_map
from gazeseg.request import Detail
from gazeseg.windows import Window

_FIRST_LOOK_DOUBT = 0.8
# What bounds the cost of `fine`: each crop takes as long as a new image.
_CROPS_A_TILE = 6
_CROPS_AN_IMAGE = 32


@dataclass(frozen=True)
class View:
    """Points are in the image's pixels. Objects may overlap, and have no ids until a scene takes them."""

    engine: Engine
    bundle: Bundle
    image: ImageInfo
    scale: Scale
    detail: Detail = "fast"

    def objects_at(self, fixations: Points, clicks: Sequence[Click] = (), viewers: int = 1) -> list[SceneObject]:
        """The objects that the fixations of so many viewers show, and the one object that the clicks describe."""
        clicks = [click for click in clicks if lie_on(np.array([(click.x, click.y)]), self.image.size)[0]]
        sightings = self._sightings(Gaze(fixations, viewers, threshold=self.bundle.manifest.score_threshold), clicks)
        objects = [_object_of(each) for each in sightings if not each.clicked]
        if pieces := [each for each in sightings if each.clicked]:
            shape = reduce(or_, (piece.shape for piece in pieces))
            if FAMILIES[self.bundle.manifest.family].takes_negative_clicks:
                shape = obeying(shape, clicks)
            objects.append(replace(_object_of(pieces[0]), shape=shape, source="clicks", clicks=list(clicks)))
        return objects

    def object_at(self, x: float, y: float, earlier: Points) -> SceneObject | None:
        """The object that one fixation shows. The viewer's earlier fixations help to outline it."""
        threshold = self.bundle.manifest.score_threshold
        # The model finds objects too readily with few other fixations to go by, and a session cannot take one back.
        threshold = 1 - (1 - threshold) ** (1 + _FIRST_LOOK_DOUBT / (1 + len(earlier)))
        for seen in self._sightings(Gaze(np.array([[x, y]]), earlier=earlier, threshold=threshold)):
            if seen.members:
                return replace(_object_of(seen), ground=seen.ground)
        return None

    def object_from(self, clicks: Sequence[Click]) -> SceneObject | None:
        if not any(click.positive for click in clicks):
            return None
        return next((found for found in self.objects_at(NO_POINTS, clicks) if found.clicked), None)

    def weigh_drift(self, estimator: DriftEstimator, points: Points, scale: Scale) -> None:
        """Gives the estimator one scanpath, with the map of where people tend to look."""
        if not self.bundle.has_salience:
            raise InvalidRequest(f"correct_drift: the model {self.bundle.name} cannot estimate drift. Use gaze")
        points = points[lie_on(points, self.image.size)]
        numbers = tile_numbers(self._tiles, points)
        for number in np.unique(numbers):
            tile = self._tiles[number]
            estimator.add(tile.salience, points[numbers == number] - tile.window.corner, tile.window.size, scale)

    def appearance_of(self, found: SceneObject) -> Appearance | None:
        """None from a model that has no features of appearance."""
        if self.bundle.manifest.family != "gaze":
            return None
        pane = replace(self._tiles[0], window=found.seen_in or self._tiles[0].window)
        return appearance_in(pane.decode("likeness", {})["likeness"], pane.window, found.mask, self.picture())

    def class_map(self) -> NDArray[np.uint8]:
        """(height, width) indices into the model's classes."""
        if not self.bundle.manifest.classes:
            raise InvalidRequest(f"class_map: the model {self.bundle.name} has no classes. Use irisnet")
        return class_map(self._tiles[0].decode, self.image.size)

    @cached_property
    def picture(self) -> Callable[[], Picture]:
        """It is decoded at the first call."""
        return cache(partial(self.engine.close_picture, self.image))

    @cached_property
    def _tiles(self) -> list[Pane]:
        whole = Pane(self.engine, self.bundle, self.image, self.scale, Window.whole(self.image.size), self.picture)
        windows = tiles_for(self.image.size, self.bundle.manifest)
        if "image_fills_screen" in self.scale.assumed:
            # Then the scale is only a guess, and what fills a screen is more likely one tile.
            return [whole.crop(window) for window in windows]
        return [replace(whole, window=window) for window in windows]

    def _sightings(self, gaze: Gaze, clicks: Sequence[Click] = ()) -> list[Sighting]:
        tiles = self._tiles
        if len(tiles) == 1:
            return self._seen_in(tiles[0], gaze, np.arange(len(gaze.fixations)), clicks, _CROPS_A_TILE)
        fixated, pieces = self._fixated_in_tiles(gaze), self._clicked_in_tiles(clicks)
        apart = [each for each in fixated if all(each.shape.iou(piece.shape) <= SAME_OBJECT_IOU for piece in pieces)]
        return apart + pieces

    def _fixated_in_tiles(self, gaze: Gaze) -> list[Sighting]:
        numbers = tile_numbers(self._tiles, gaze.fixations)
        with_gaze, by_tile = np.unique(numbers).tolist(), []
        for number in with_gaze:
            most_crops = min(_CROPS_A_TILE, _CROPS_AN_IMAGE // len(with_gaze))
            seen = self._seen_in(self._tiles[number], gaze, np.flatnonzero(numbers == number), (), most_crops)
            by_tile.append([followed(each, self._tiles, number) for each in seen])
        return joined(by_tile)

    def _clicked_in_tiles(self, clicks: Sequence[Click]) -> list[Sighting]:
        """The pieces of one object. Clicks that no piece has reached yet start the next."""
        pieces: list[Sighting] = []
        waiting = positive_points(clicks)
        while len(waiting):
            number = tile_for_clicks(self._tiles, waiting)
            waiting = waiting[~self._tiles[number].window.holds(waiting)]
            for seen in self._seen_in(self._tiles[number], Gaze(NO_POINTS), np.arange(0), clicks, 0):
                pieces.append(followed(seen, self._tiles, number, clicks))
                waiting = waiting[~pieces[-1].shape.contains(*waiting.astype(int).T)]
        return pieces

    def _seen_in(
        self, tile: Pane, gaze: Gaze, among: NDArray[np.int64], clicks: Sequence[Click], most_crops: int
    ) -> list[Sighting]:
        seen = tile.sightings(gaze, among, clicks)
        if self.detail == "fine" and FAMILIES[self.bundle.manifest.family].looks_closer:
            return second_look(tile, gaze, among, clicks, seen, most_crops)
        return seen


def _object_of(seen: Sighting) -> SceneObject:
    return SceneObject(
        0, seen.shape, score=seen.score, label=seen.label, model_class=seen.label, seen_in=seen.pane.window
    )
