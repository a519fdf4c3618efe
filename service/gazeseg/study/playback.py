"""Which frame of a video was on the screen when, and where gaze lay in each. Times are ms from the onset."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import InvalidRequest
from gazeseg.recordings.rows import Rows, ends_of, points_of, rows_of
from gazeseg.recordings.timeline import Showing

if TYPE_CHECKING:
    from gazeseg.video.media import Video

# Less than this on one side of a cut is no look of its own.
_SHORTEST_LOOK_MS = 60


class Playback(NamedTuple):
    starts_ms: NDArray[np.float64]  # of each frame that was shown, and then the end of the last
    frames: NDArray[np.int64]

    @classmethod
    def of(cls, showing: Showing, video: Video) -> Playback:
        """By the recording's own list of frames, or else by the video's clock."""
        if showing.video_frames is None:
            return cls(video.times_ms, np.arange(len(video)))
        frames = showing.video_frames["frame"].astype(np.int64)
        # Some players count one frame more than there is.
        if frames.max() > len(video):
            raise InvalidRequest(f"it shows frame {frames.max():,}, but {video.name} has {len(video):,} frames")
        starts_ms = np.append(showing.video_frames["t_ms"] - showing.onset_ms, math.inf)
        starts_ms[0] = 0
        return cls(starts_ms.clip(0), frames.clip(0, len(video) - 1))

    @property
    def end_ms(self) -> float:
        return float(self.starts_ms[-1])

    def times_of(self, stretches: Iterable[tuple[int, int]]) -> NDArray[np.float64]:
        """(N, 2): when a frame of those stretches, each a first frame and an end, was on the screen."""
        borders = np.array(list(stretches), np.int64).ravel()
        is_shown = np.searchsorted(borders, self.frames, "right") % 2
        return self.starts_ms[np.flatnonzero(np.diff(is_shown, prepend=0, append=0))].reshape(-1, 2)

    def cut_looks(self, looks: Rows, settings: NDArray[np.int32]) -> Rows:
        """A look ends with the video, and one that goes on over a cut becomes two."""
        looks = looks[looks["start_ms"] < self.end_ms]
        looks["duration_ms"] = np.minimum(looks["duration_ms"], self.end_ms - looks["start_ms"])
        cuts_ms = self.starts_ms[[0, *np.flatnonzero(np.diff(settings[self.frames])) + 1]]
        return divided(looks, cuts_ms)

    def glances(self, looks: Rows, samples: Rows | None) -> Rows:
        """Each look's share of each frame: the `look`'s place, the `frame`, `x`, `y`, `start_ms` and `duration_ms`.

        A look that follows a moving thing is where its samples were at the time, and not at their mean.
        """
        starts, ends = looks["start_ms"], ends_of(looks)
        first = (np.searchsorted(self.starts_ms, starts, "right") - 1).clip(0)
        stop = np.searchsorted(self.starts_ms, np.maximum(ends, np.nextafter(starts, math.inf))).clip(
            0, len(self.frames)
        )
        counts = (stop - first).clip(0)
        look = np.repeat(np.arange(len(looks)), counts)
        shown = np.arange(len(look)) - np.repeat(np.cumsum(counts) - counts - first, counts)
        since, until = (
            np.maximum(starts[look], self.starts_ms[shown]),
            np.minimum(ends[look], self.starts_ms[shown + 1]),
        )
        points = points_of(looks)[look]
        if samples is not None and len(samples := samples[np.isfinite(points_of(samples)).all(1)]):
            times = np.ascontiguousarray(samples["t_ms"])
            own_first, own_last = np.searchsorted(times, starts)[look], np.searchsorted(times, ends, "right")[look] - 1
            has = own_first <= own_last
            middle = ((since + until) / 2)[has].clip(times[own_first[has]], times[own_last[has]])
            points[has] = np.column_stack([np.interp(middle, times, samples[axis]) for axis in "xy"])
        return rows_of(
            look=look,
            frame=self.frames[shown],
            x=points[:, 0],
            y=points[:, 1],
            start_ms=since,
            duration_ms=until - since,
        )


def divided(looks: Rows, times_ms: Iterable[float]) -> Rows:
    """A look that goes on over one of those times becomes two."""
    for time_ms in times_ms:
        is_cut = np.minimum(time_ms - looks["start_ms"], ends_of(looks) - time_ms) >= _SHORTEST_LOOK_MS
        for at in np.flatnonzero(is_cut)[::-1]:
            looks = np.insert(looks, at, looks[at])
            looks["duration_ms"][at] = time_ms - looks["start_ms"][at]
            looks["duration_ms"][at + 1] -= looks["duration_ms"][at]
            looks["start_ms"][at + 1] = time_ms
    return looks


# A picture is one endless frame.
STILL = Playback(np.array([0, math.inf]), np.array([0]))
