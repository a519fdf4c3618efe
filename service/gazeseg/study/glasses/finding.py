"""The thing that each fixation is on. Each key frame is segmented like a picture, with all the gaze that came to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gazeseg.core.appearance import Appearance
from gazeseg.core.faces import add_faces, faces_in
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.gaze.frames import Points
from gazeseg.gaze.viewing import Scale
from gazeseg.glasses.atlas import Atlas
from gazeseg.glasses.footage import Footage
from gazeseg.glasses.identity import Seen, things_of
from gazeseg.glasses.matching import Warp
from gazeseg.glasses.outlines import moved, outline_of
from gazeseg.glasses.shelf import Shelf
from gazeseg.glasses.stills import Still
from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.progress import Progress
from gazeseg.study.glasses.coding import Look
from gazeseg.video.views import FrameViews

_MOMENTS_MS = 1500
_NEAR_MISS = 0.6  # of its certainty is left to a fixation beside its object


class Placed(NamedTuple):
    """A fixation in a key frame, as a scan keeps it."""

    view: int
    x: float
    y: float
    likeness: float
    homography: list[list[float]]


@dataclass
class Sighted:
    look: Look
    footage: Footage
    participant: str
    scale: Scale
    placed: Placed
    seen: int | None = None  # its object's place among those of all key frames
    thing: int | None = None


@dataclass
class Finder:
    shelf: Shelf
    views: FrameViews
    face_finder: Bundle | None
    margin_deg: float

    def __post_init__(self) -> None:
        self._atlas = Atlas(self.shelf)

    def place(self, still: Still, point: Points) -> Placed:
        view, located = self._atlas.place(still, point)
        x, y = located.point.tolist()
        return Placed(view, x, y, located.likeness, located.warp.homography.tolist())

    def find(self, sighted: Sequence[Sighted], progress: Progress) -> None:
        """Gives each its `thing`, and its look an outline. They are in the order in which they were placed."""
        by_view: dict[int, list[Sighted]] = defaultdict(list)
        for each in sighted:
            by_view[each.placed.view].append(each)
        self._outline_all(by_view, progress)
        objects: list[Seen] = []
        for view, own in by_view.items():
            objects += self._take(view, own, len(objects))
        things = things_of(objects, _successive(sighted), self._atlas, self.shelf, progress)
        for each in sighted:
            if each.seen is not None:
                each.thing, certainty = things[each.seen]
                each.look.certainty = round((each.look.certainty or 0) * certainty, 3)

    def _outline_all(self, by_view: dict[int, list[Sighted]], progress: Progress) -> None:
        waiting = [own[0] for view, own in by_view.items() if self.shelf.get(f"objects {view}") is None]
        done = len(by_view) - len(waiting)
        for _, same in groupby(waiting, lambda each: each.footage.key):
            by_frame: dict[int, list[Sighted]] = defaultdict(list)
            for first in same:
                by_frame[first.look.frame or 0].append(first)
            for frame in first.footage.frames(sorted(by_frame)):
                for first in by_frame[frame.number]:
                    # From close by, what is left of a marker that was drawn at the gaze seems an object.
                    detail = "fast" if first.footage.marker else self.views.detail
                    with replace(self.views, scale=first.scale, detail=detail).of(frame) as view:
                        fields, arrays = self._outline(view, by_view[first.placed.view])
                    self.shelf.put(f"objects {first.placed.view}", fields, **arrays)
                    self.shelf.save()
                    progress("outlining", done := done + 1, len(by_view))

    def _outline(self, view: View, own: Sequence[Sighted]) -> tuple[dict[str, Any], Arrays]:
        points = np.array([(each.placed.x, each.placed.y) for each in own])
        faces = faces_in(view, self.face_finder) if self.face_finder else []
        scene, _ = Scene.from_gaze(view, points, viewers=len({each.participant for each in own}), faces=faces)
        add_faces(scene, faces, view, len(scene.objects) + 1)
        reach_px = np.maximum([each.scale.accuracy_deg for each in own], self.margin_deg) * view.scale.pixels_per_degree
        wholes = scene.assign(points, reach_px)
        parts = scene.assign_parts(points, reach_px, wholes)
        numbers, objects = np.unique(wholes[wholes > 0]).tolist(), []
        arrays: Arrays = {}
        for place, found in enumerate(scene.objects[number] for number in numbers):
            hits = [point for point in points[wholes == found.id].tolist() if found.mask.holds(point)]
            appearance = view.appearance_of(found)
            objects.append(
                {
                    "outline": outline_of(found.mask),
                    "anchors": [found.mask.inner_point(), *hits[:1]],
                    "is_distinct": appearance and appearance.is_distinct,
                    "area_share": _share(found),
                    "part_shares": {
                        each.part_kind: _share(each)
                        for each in scene.visible
                        if each.part_kind and found.id in scene.chain_to(each.id)
                    },
                }
            )
            if appearance:
                arrays |= {f"features {place}": appearance.features, f"colours {place}": appearance.colours}
        looks: list[dict[str, Any] | None] = []
        for point, whole, part in zip(points.tolist(), wholes.tolist(), parts.tolist(), strict=True):
            if not whole:
                looks.append(None)
                continue
            found, chain = scene.objects[whole], scene.chain_to(part or whole)
            kinds = [kind for number in chain if (kind := scene.objects[number].part_kind)]
            certainty = (found.score or 1) * (1 if found.mask.holds(point) else _NEAR_MISS)
            looks.append({"object": numbers.index(whole), "parts": kinds, "certainty": certainty})
        return {"objects": objects, "looks": looks}, arrays

    def _take(self, view: int, own: Sequence[Sighted], first_place: int) -> Iterator[Seen]:
        item, camera = self.shelf.get(f"objects {view}"), own[0].footage.camera
        assert item
        objects = item.fields["objects"]
        for each, answer in zip(own, item.fields["looks"], strict=True):
            if answer:
                found, look = objects[answer["object"]], each.look
                back = Warp(each.footage.camera, camera, np.array(each.placed.homography)).inverse()
                look.outline, look.parts = moved(found["outline"], back), answer["parts"]
                look.area_share, look.part_shares = found["area_share"], found["part_shares"]
                look.certainty = answer["certainty"] * min(each.placed.likeness, 1)
                each.seen = first_place + answer["object"]
        for place, found in enumerate(objects):
            appearance = None
            if found["is_distinct"] is not None:
                vectors = (item.arrays[f"{name} {place}"] for name in ("features", "colours"))
                appearance = Appearance(next(vectors), next(vectors), found["is_distinct"])
            yield Seen(view, camera.size, found["outline"], np.array(found["anchors"]), appearance)


def _share(found: SceneObject) -> float:
    return round(found.area / (found.mask.width * found.mask.height), 7)


def _successive(sighted: Sequence[Sighted]) -> Iterator[tuple[int, int]]:
    recent: list[Sighted] = []
    for each in sighted:
        since_ms = each.look.start_ms - _MOMENTS_MS
        recent = [other for other in recent if other.footage is each.footage and other.look.end_ms > since_ms]
        if each.seen is not None:
            yield from ((other.seen, each.seen) for other in recent if other.seen is not None)
            recent.append(each)
