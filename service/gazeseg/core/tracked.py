"""The objects of a video. In each frame they are a scene, with its rules."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene, whole_of
from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Span, Track


class Stretch(NamedTuple):
    """Frames in which no mask changes."""

    first: int
    end: int  # just after the last
    scene: Scene


@dataclass
class TrackedScene:
    """`objects` say what each is, and `tracks` where."""

    size: Size
    frames: int
    objects: dict[int, SceneObject] = field(default_factory=dict)
    tracks: dict[int, Track] = field(default_factory=dict)

    def put(self, new: SceneObject, track: Track) -> None:
        self.objects[new.id], self.tracks[new.id] = new, track

    def put_still(self, new: SceneObject) -> None:
        """It stays where it is, in every frame."""
        self.put(new, Track(*self.size))
        self.tracks[new.id].put(0, self.frames, new.shape)

    def copy(self) -> TrackedScene:
        tracks = {number: replace(track, spans=list(track.spans)) for number, track in self.tracks.items()}
        return TrackedScene(self.size, self.frames, dict(self.objects), tracks)

    def scene_at(self, frame: int) -> Scene:
        """Copies of all objects. Those that are absent have empty masks."""
        return self._scene({number: track.at(frame) for number, track in self.tracks.items()})

    def stretches(self) -> Iterator[Stretch]:
        """They cover every frame. Each scene has only the objects that are there, and their wholes."""
        beginning: dict[int, list[tuple[int, Span]]] = defaultdict(list)
        ending: dict[int, list[int]] = defaultdict(list)
        for number, track in self.tracks.items():
            for span in track.spans:
                beginning[span.first].append((number, span))
                ending[span.end].append(number)
        shapes: dict[int, Mask] = {}
        for first, end in pairwise(sorted({0, *beginning, *ending, self.frames})):
            for number in ending.pop(first, ()):
                del shapes[number]
            shapes |= {number: self.tracks[number].mask_of(span) for number, span in beginning.pop(first, ())}
            yield Stretch(first, end, self._scene(shapes))

    def settled(self, keeps_shapes: bool = False) -> TrackedScene:
        """Without overlaps, and without the objects that are then in no frame. Each one's mask is its largest.

        If it `keeps_shapes`, the tracks still overlap, and only each frame's scene does not.
        """
        result = TrackedScene(self.size, self.frames)
        for stretch in self.stretches():
            result.record(stretch)
        result.objects = {number: result.objects[number] for number in self.objects if number in result.objects}
        if keeps_shapes:
            result.tracks = {number: self.tracks[number] for number in result.objects}
        return result

    def always_holds(self, whole: int, part: int) -> bool:
        """The rule for parts, in every frame that has the part."""
        outer, inner = self.tracks[whole], self.tracks[part]
        for span in inner.spans:
            around, shape = outer.within(span.first, span.end), inner.mask_of(span)
            if sum(each.end - each.first for each in around) < span.end - span.first:
                return False
            if not all(whole_of(shape, [SceneObject(whole, outer.mask_of(each))]) for each in around):
                return False
        return bool(inner.spans)

    def record(self, stretch: Stretch) -> None:
        for each in stretch.scene.visible:
            if each.id not in self.objects or each.area > self.objects[each.id].area:
                self.objects[each.id] = replace(each, shape=each.mask, frame=stretch.first)
            self.tracks.setdefault(each.id, Track(*self.size)).put(stretch.first, stretch.end, each.mask)

    def _scene(self, shapes: dict[int, Mask]) -> Scene:
        numbers = set(shapes)
        for number in shapes:
            while (number := self.objects[number].parent or 0) in self.objects and number not in numbers:
                numbers.add(number)
        absent = Mask(*self.size)
        return Scene(
            replace(self.objects[number], shape=shapes.get(number, absent), source="drawn")
            for number in sorted(numbers)
        )
