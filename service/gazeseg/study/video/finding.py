"""Finds the objects that people looked at in a video, and follows each through it.

Every half second or so there is a survey: where gaze lies on no known object, the frame is segmented like a picture.
"""

from bisect import bisect_right
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from gazeseg.core.faces import faces_in
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import NO_OBJECT, Scene, is_one
from gazeseg.core.tracked import TrackedScene
from gazeseg.core.view import View
from gazeseg.gaze.frames import Points
from gazeseg.masks.mask import Mask
from gazeseg.masks.outlines import without_specks
from gazeseg.masks.track import Track
from gazeseg.models.bundle import Bundle
from gazeseg.models.candidates import PART_SHARE
from gazeseg.study.video.gaze import PooledGaze
from gazeseg.video.decoding import Frame, Pixels
from gazeseg.video.following import Sweep
from gazeseg.video.media import Video
from gazeseg.video.motion import changes
from gazeseg.video.passes import Passes
from gazeseg.video.views import FrameViews

# Sooner where all looks under way have begun since the last survey, as they do with few viewers.
_SURVEY_STEP_MS, _SHORTEST_SURVEY_STEP_MS = 500, 250
# So soon after a cut, the eyes are still where the last shot left them.
_REACTION_MS = 200
# After this long, a lost object is looked for only where someone looks at a thing that is not known.
_PATIENCE_MS = 4000
_MOST_RECALLED = 8
MOST_AT_ONCE = 64
# A known object is taken for a part of a new outline if it is at least this share of it, and otherwise for a neighbour.
_LEAST_PART, _LARGEST_PART = 0.25, 0.7
_FRAMES_COMPARED = 9
_LEAST_SHARED = 0.25  # of the frames of the one that has fewer
# A frame stands in for the last one that was surveyed if no more than this changed, and none of it near the gaze.
_SLIGHT_CHANGE, _NEAR_DEG = 0.01, 2


def find_objects(
    passes: Passes, gaze: PooledGaze, views: FrameViews, face_finder: Bundle | None, notes: list[str]
) -> TrackedScene:
    """Numbered from the most looked at. One that no look goes to is left out, unless faces are wanted."""
    video, surveys = passes.video, _surveys(passes.video, gaze)
    models = f"{views.bundle.version} {views.scale} {views.detail} {face_finder and face_finder.version}"
    work = [models.encode(), *(each.tobytes() for each in (gaze.frames, gaze.points, gaze.looks, gaze.reach_px))]
    with ExitStack() as latest_view:
        surveyor = _Surveyor(gaze, surveys, views, face_finder, latest_view)
        tracks = passes.run(surveys, surveyor.new_objects, work, _PATIENCE_MS)
    if surveyor.was_full:
        notes.append(f"it had over {MOST_AT_ONCE} objects at once, and no more were started then")
    _join_duplicates(tracks)
    found = TrackedScene(video.size, len(video))
    for number, track in tracks.items():
        found.put(SceneObject(number, Mask(*video.size)), track)
    for stretch in found.stretches():
        gaze.assign(stretch.scene, stretch.first, stretch.end)
    looks = np.bincount(gaze.conclude(), minlength=max(tracks, default=0) + 1)
    ranked = TrackedScene(video.size, len(video))
    kept = [number for number in tracks if looks[number] or face_finder]
    for new, number in enumerate(sorted(kept, key=lambda number: -looks[number]), 1):
        ranked.put(replace(found.objects[number], id=new), tracks[number])
    return ranked


def _surveys(video: Video, gaze: PooledGaze) -> dict[int, NDArray[np.int64]]:
    """Each one's frame, with its rows of gaze. Frames that repeat it share it, so a still screen has just one."""
    surveys: dict[int, NDArray[np.int64]] = {}
    shot_starts = [0, *video.cuts.tolist()]
    latest_ms, latest_looks = -np.inf, set[int]()
    for first, end in video.spans_from(video.moments).items():
        shot_ms = video.times_ms[shot_starts[bisect_right(shot_starts, first) - 1]]
        waited_ms = video.times_ms[end] - latest_ms
        if video.times_ms[end] - shot_ms <= _REACTION_MS or waited_ms < _SHORTEST_SURVEY_STEP_MS:
            continue
        rows = gaze.one_a_look(first, end)
        looks = set(gaze.looks[rows].tolist())
        is_long = video.times_ms[end] - video.times_ms[first] >= _SHORTEST_SURVEY_STEP_MS
        if looks and (is_long or waited_ms >= _SURVEY_STEP_MS or looks.isdisjoint(latest_looks)):
            surveys[first], latest_ms, latest_looks = rows, video.times_ms[end], looks
    return surveys


class _Surveyor:
    def __init__(
        self,
        gaze: PooledGaze,
        surveys: dict[int, NDArray[np.int64]],
        views: FrameViews,
        face_finder: Bundle | None,
        latest_view: ExitStack,
    ) -> None:
        self._gaze, self._surveys = gaze, surveys
        self._views, self._face_finder, self._held = views, face_finder, latest_view
        self._latest: tuple[View, Pixels] | None = None
        self.was_full = False

    def new_objects(self, sweep: Sweep) -> dict[int, Mask]:
        rows = self._surveys[sweep.frame.number]
        known = Scene(SceneObject(each.number, each.known.mask) for each in sweep.active if not each.is_lost)
        is_unknown = known.assign(self._gaze.points[rows], self._gaze.reach_px[rows]) == NO_OBJECT
        if not is_unknown.any() and not self._face_finder:
            return {}
        view = self._view_of(sweep.frame, self._gaze.points[rows][is_unknown])
        # Second looks are slow, and most surveys find nothing new.
        shapes = self._new_shapes(replace(view, detail="fast"), rows, is_unknown, known)
        if shapes and view.detail == "fine":
            shapes = self._new_shapes(view, rows, is_unknown, known)
        starts = self._recalled(sweep, shapes)
        room = max(MOST_AT_ONCE - len(known.objects) - len(starts), 0)
        self.was_full |= len(shapes) > room
        return starts | dict(enumerate(shapes[:room], max(sweep.tracks, default=0) + 1))

    def _new_shapes(
        self, view: View, rows: NDArray[np.int64], is_unknown: NDArray[np.bool_], known: Scene
    ) -> list[Mask]:
        faces = faces_in(view, self._face_finder) if self._face_finder else []
        viewers = len(np.unique(self._gaze.viewers[rows]))
        scene, ids = Scene.from_gaze(view, self._gaze.points[rows], viewers=viewers, faces=faces)
        wanted = [each.mask for each in scene.visible if each.id in ids[is_unknown] or each.is_for_its_face]
        return [shape for shape in (_new_part(mask, known) for mask in wanted) if shape.area]

    def _recalled(self, sweep: Sweep, shapes: list[Mask]) -> dict[int, Mask]:
        """The lost objects that are among the shapes, which are then taken out of that list."""
        lost = [each for each in sweep.followers.values() if each.is_lost and each.setting == sweep.setting]
        lost = (
            sorted(lost, key=lambda each: sweep.tracks[each.number].spans[-1].end)[-_MOST_RECALLED:] if shapes else []
        )
        recalled = {}
        for each, mask in reversed(list(zip(lost, sweep.found_anew(lost), strict=True))):
            if same := [shape for shape in shapes if is_one(mask, shape)]:
                recalled[each.number] = mask
                shapes[:] = [shape for shape in shapes if shape not in same]
        return recalled

    def _view_of(self, frame: Frame, points: Points) -> View:
        """Encoding takes long, and often all that has moved on a screen is the cursor."""
        if self._latest:
            view, sketch = self._latest
            changed = np.argwhere(changes(frame.sketch, sketch))[:, ::-1] * frame.size[0] / sketch.shape[1]
            if len(changed) <= _SLIGHT_CHANGE * sketch.size:
                distances = np.linalg.norm(changed[:, None] - points, axis=2)
                if not (distances < _NEAR_DEG * view.scale.pixels_per_degree).any():
                    return view
        self._held.close()
        self._latest = self._held.enter_context(self._views.of(frame)), frame.sketch
        return self._latest[0]


def _new_part(shape: Mask, known: Scene) -> Mask:
    """Empty if it is mostly known. All of it if it is the whole of one known part, with which it is joined later."""
    within = [each for each in known.visible if (each.mask & shape).area > PART_SHARE * each.area]
    rest = reduce(Mask.__sub__, (each.mask for each in known.visible), shape)
    if len(within) == 1 and _LEAST_PART * shape.area <= within[0].area < _LARGEST_PART * shape.area:
        return rest | within[0].mask
    if rest.area < shape.area / 2:
        return Mask(shape.width, shape.height)
    return without_specks(rest)


def _join_duplicates(tracks: dict[int, Track]) -> None:
    """Following one backwards can show that it was known already. Two are one if they are so in most shared frames."""
    stretches = {number: list(track.stretches()) for number, track in tracks.items()}
    joined_to: dict[int, int] = {}
    for one, other in combinations(sorted(tracks), 2):
        if stretches[one][-1][1] <= stretches[other][0][0] or stretches[other][-1][1] <= stretches[one][0][0]:
            continue
        shared = [range(max(a, c), min(b, d)) for a, b in stretches[one] for c, d in stretches[other]]
        frames = [frame for each in shared for frame in each]
        lengths = [sum(end - first for first, end in stretches[number]) for number in (one, other)]
        # One that is lost often ends on a neighbour for a moment.
        if len(frames) < _LEAST_SHARED * min(lengths):
            continue
        frames = frames[:: len(frames) // _FRAMES_COMPARED + 1]
        if sum(is_one(tracks[one].at(frame), tracks[other].at(frame)) for frame in frames) > len(frames) / 2:
            joined_to.setdefault(other, one)
    for other in sorted(joined_to, reverse=True):
        tracks[joined_to[other]].add(tracks.pop(other))
