"""The user's changes to a video's AOIs. Each is made on one frame as on a picture, and then carried through time."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gazeseg.core.objects import SceneObject
from gazeseg.core.tracked import TrackedScene
from gazeseg.errors import InvalidRequest
from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Span, Track
from gazeseg.study.aois.edits import Edited, edit_aois
from gazeseg.study.options import Edits, FrameEdits, SceneEdits
from gazeseg.video.checkpoints import Start
from gazeseg.video.passes import Passes
from gazeseg.video.views import FrameViews

# Every object is absent here.
_NO_FRAME = -1


@dataclass
class TrackEditor:
    """It changes `tracked`."""

    tracked: TrackedScene
    last_number: int
    passes: Passes
    views: FrameViews
    by_number: set[int] = field(default_factory=set)
    categorised: set[int] = field(default_factory=set)

    def edit(self, edits: Edits) -> None:
        """Those at a frame come first, in the order of the frames."""
        _check_timeless(edits)
        for frame in edits.frames:
            self.passes.video.check_frame(frame, "edits")
        for frame, own in sorted(edits.frames.items()):
            try:
                if named := [each for each in own.drop if not each.strip().startswith("@")]:
                    raise InvalidRequest(
                        f"drop: that would take {named[0]} out of all frames. Use `end`, or give no frame"
                    )
                self._edit_at(frame, own, edits.drop)
            except InvalidRequest as error:
                raise InvalidRequest(f"{error} (in frame {frame})") from None
        self._edit_at(_NO_FRAME, edits)

    def _edit_at(self, frame: int, edits: SceneEdits, dropped_later: Collection[str] = ()) -> None:
        tracked, first, scene = self.tracked, max(frame, 0), self.tracked.scene_at(frame)
        parents = {each.id: each.parent for each in tracked.objects.values()}
        for each in scene.objects.values():
            if {str(each.id), each.title.casefold()} & {reference.strip().casefold() for reference in dropped_later}:
                each.shape = each.mask = Mask(*tracked.size)  # so that a new AOI can take its place
        with self.views.of(self.passes.video.frame(first)) as view:
            to_end = edits.end if isinstance(edits, FrameEdits) else []
            edited = edit_aois(scene, self.last_number, edits, view, to_end)
        self.last_number = edited.last_number
        self.by_number |= edited.by_number
        self.categorised |= edited.categorised
        self._carry_outlines(edited, first)
        for other, kept in edited.merged:
            if other in tracked.tracks:
                tracked.tracks.setdefault(kept, Track(*tracked.size)).add(tracked.tracks[other])
        tracked.objects = edited.scene.objects
        tracked.tracks = {number: tracked.tracks[number] for number in tracked.objects}
        for number in edited.ended & tracked.tracks.keys():
            tracked.tracks[number].put_span(Span(first, tracked.frames, ""))
        for number in sorted(edited.drawn.keys() & tracked.objects.keys()):
            self._nest(tracked.objects[number], parents)

    def _nest(self, drawn: SceneObject, parents: dict[int, int | None]) -> None:
        """A shape is a part, or has parts, only where that holds throughout. `parents` are from before the edit."""
        tracked = self.tracked
        for each in tracked.objects.values():
            if each.parent == drawn.id:
                each.parent = parents.get(each.id) if parents.get(each.id) in tracked.objects else None
        holders = [each for each in tracked.objects.values() if tracked.always_holds(each.id, drawn.id)]
        drawn.parent = next(
            (each.id for each in holders if not any(other.parent == each.id for other in holders)), None
        )
        for each in tracked.objects.values():
            if each.parent == drawn.parent and tracked.always_holds(drawn.id, each.id):
                each.parent = drawn.id

    def _carry_outlines(self, edited: Edited, frame: int) -> None:
        tracked, objects = self.tracked, edited.scene.objects
        for number, shape in edited.drawn.items():
            tracked.tracks[number] = Track(*tracked.size)
            tracked.tracks[number].put(frame, tracked.frames, shape)
        new = [Start(number, frame, shape) for number, shape in edited.new.items()]
        if new:
            tracked.tracks |= self.passes.from_starts(new)
        corrected = edited.corrected & (objects.keys() - edited.new.keys())
        if starts := [Start(number, frame, objects[number].shape) for number in sorted(corrected)]:
            for number, track in self.passes.from_starts(starts, backwards=False).items():
                tracked.tracks[number].put_span(Span(frame, tracked.frames, ""))
                tracked.tracks[number].add(track)


def _check_timeless(edits: Edits) -> None:
    references = [*(each for group in edits.merge for each in group), *edits.drop, *edits.name, *edits.category]
    has_points = any(each.strip().startswith("@") for each in references) or any(each.clicks for each in edits.add)
    if has_points or edits.refine or edits.redraw or edits.split:
        raise InvalidRequest("edits: a point on a video needs its frame: put the edit under `frames`")
