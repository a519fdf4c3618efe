"""A video's faces. They are located several times a second, and moved evenly between."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np

from gazeseg.core.faces import finder
from gazeseg.core.objects import SceneObject
from gazeseg.core.people import holder_of
from gazeseg.core.tracked import TrackedScene
from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Track
from gazeseg.models.bundle import Bundle
from gazeseg.models.faces.face import Face
from gazeseg.models.faces.regions import face_mask, feature_masks
from gazeseg.models.faces.search import find_faces
from gazeseg.progress import Progress
from gazeseg.video.media import Video
from gazeseg.video.views import FrameViews, picture_of

_STEP_MS = 120
_LONGEST_SIDE = 1280
# From one look to the next, a face stays within so many of its own radii. It may be missed once.
_REACH, _MOST_LOOKS_APART = 2, 2
_SHORTEST_MS = 200
_FRAMES_ASKED = 9


@dataclass
class _Chain:
    """One face, for as long as it is seen without a break."""

    faces: dict[int, Face] = field(default_factory=dict)  # by frame
    end: int = 0
    latest_look: int = 0

    @property
    def first(self) -> int:
        return next(iter(self.faces))

    @property
    def latest(self) -> Face:
        return next(reversed(self.faces.values()))


def add_faces(
    tracked: TrackedScene,
    video: Video,
    views: FrameViews,
    bundle: Bundle,
    first_id: int,
    may_reshape: bool,
    progress: Progress,
) -> None:
    """Each becomes a part of the object that mostly holds it, which keeps its face's number when that comes back."""
    chains = list(_chains(video, views, bundle, progress))
    holders = [_holder(chain, tracked) for chain in chains]
    people: list[tuple[int | None, list[_Chain]]] = []
    for chain, holder in zip(chains, holders, strict=True):
        same = (own for whose, own in people if holder and whose == holder and own[-1].end <= chain.first)
        if (own := next(same, None)) is None:
            people.append((holder, [chain]))
        else:
            own.append(chain)
    feature_ids = count(first_id + len(people))
    for number, (holder, own) in enumerate(people, first_id):
        tracks = _tracks(own, video, views.scale.accuracy_px)
        if holder and may_reshape:
            tracked.tracks[holder].add(tracks["face"])
        tracked.put(SceneObject.as_part("face", number, Mask(*video.size), holder), tracks.pop("face"))
        for kind, track in tracks.items():
            tracked.put(SceneObject.as_part(kind, next(feature_ids), Mask(*video.size), number), track)


def _chains(video: Video, views: FrameViews, bundle: Bundle, progress: Progress) -> Iterator[_Chain]:
    ends, cuts = video.spans_from(video.moments), {0, *video.cuts.tolist(), len(video)}
    looked_at, latest_ms = [], 0.0
    for first, end in ends.items():
        if first in cuts or end in cuts or video.times_ms[end] - latest_ms >= _STEP_MS:
            looked_at.append(first)
            latest_ms = video.times_ms[end]
    chains: list[_Chain] = []
    going: list[_Chain] = []
    for look, frame in enumerate(video.frames(looked_at)):
        going = [each for each in going if look - each.latest_look <= _MOST_LOOKS_APART and frame.number not in cuts]
        picture = picture_of(frame, _LONGEST_SIDE)
        for face in find_faces(finder(views.engine, bundle), picture, bundle.manifest.score_threshold):
            near = {
                float(max(each.latest.radii_to(face.centre), face.radii_to(each.latest.centre))): each
                for each in going
                if each.latest_look < look
            }
            if near and min(near) < _REACH:
                chain = near[min(near)]
            else:
                chains.append(chain := _Chain())
                going.append(chain)
            chain.faces[frame.number], chain.end, chain.latest_look = face, ends[frame.number], look
        progress("finding faces in", ends[frame.number], len(video))
    return (each for each in chains if video.times_ms[each.end] - video.times_ms[each.first] >= _SHORTEST_MS)


def _holder(chain: _Chain, tracked: TrackedScene) -> int | None:
    frames = list(chain.faces)[:: len(chain.faces) // _FRAMES_ASKED + 1]
    holders = (holder_of(face_mask(chain.faces[at], tracked.size), tracked.scene_at(at).visible) for at in frames)
    ((number, _),) = Counter(holder.id if holder else None for holder in holders).most_common(1)
    return number


def _tracks(chains: Sequence[_Chain], video: Video, accuracy_px: float) -> dict[str, Track]:
    """By the kind of part."""
    tracks: dict[str, Track] = {}
    for chain in chains:
        frames, rows = list(chain.faces), np.array([face.to_row() for face in chain.faces.values()])
        moments = video.moments[bisect_left(video.moments, chain.first) : bisect_left(video.moments, chain.end)]
        # By moments and not by time, since a face stays where it is while the picture stands still.
        known = np.searchsorted(moments, frames)
        between = np.column_stack([np.interp(np.arange(len(moments)), known, column) for column in rows.T])
        for (first, end), face in zip(pairwise([*moments, chain.end]), map(Face.from_row, between), strict=True):
            masks = {"face": face_mask(face, video.size), **feature_masks(face, video.size, accuracy_px)}
            for kind, mask in masks.items():
                tracks.setdefault(kind, Track(*video.size)).put(first, end, mask)
    return tracks
