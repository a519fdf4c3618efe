"""Everyone's gaze on one video, frame by frame, and the AOI of each look."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeseg.core.scene import Scene
from gazeseg.gaze.frames import lie_on
from gazeseg.masks.track import Track
from gazeseg.recordings.rows import ends_of, points_of
from gazeseg.study.scanpaths import Scanpath


class PooledGaze:
    """A row is one look in one frame. Rows are in the order of the frames, and looks are numbered over all trials."""

    def __init__(self, scanpaths: Sequence[Scanpath], margin_deg: float) -> None:
        self._scanpaths, self._margin_deg = scanpaths, margin_deg
        self._pool()
        self.wholes, self._parts = np.zeros((2, len(self.looks)), np.int64)
        self._of_looks = np.zeros(self._ends[-1], np.int64)

    def _pool(self) -> None:
        scanpaths, margin_deg = self._scanpaths, self._margin_deg
        self._ends = np.cumsum([len(each.fixations) for each in scanpaths])
        people = {name: number for number, name in enumerate({each.trial.participant: 0 for each in scanpaths})}
        parts = []
        for each, end in zip(scanpaths, self._ends, strict=True):
            glances = each.glances[each.usable[each.glances["look"].astype(int)]]
            points = points_of(glances) - (each.drift.in_pixels(each.scale) if each.drift else 0)
            columns = {
                "look": glances["look"].astype(np.int64) + end - len(each.fixations),
                "frame": glances["frame"].astype(np.int64),
                "start_ms": glances["start_ms"],
                "duration_ms": glances["duration_ms"],
                "x": points[:, 0],
                "y": points[:, 1],
            }
            shared = {"reach": float(each.allowance_px(margin_deg)), "viewer": people[each.trial.participant]}
            parts.append(pl.DataFrame(columns).with_columns(**shared).filter(lie_on(points, each.image)))
        rows = pl.concat(parts).sort("frame", maintain_order=True)
        self.looks, self.frames, self.viewers = (rows[name].to_numpy() for name in ("look", "frame", "viewer"))
        self.points = rows.select("x", "y").to_numpy(order="c")
        self.reach_px, self._durations_ms = rows["reach"].to_numpy(), rows["duration_ms"].to_numpy()
        self._starts_ms = rows["start_ms"].to_numpy()

    def within(self, first: int, end: int) -> slice:
        """The rows of those frames."""
        return slice(*np.searchsorted(self.frames, [first, end]).tolist())

    def one_a_look(self, first: int, end: int) -> NDArray[np.int64]:
        """Of those frames' rows, each look's middle one."""
        rows = self.within(first, end)
        order = np.argsort(self.looks[rows], kind="stable")
        _, starts, counts = np.unique(self.looks[rows][order], return_index=True, return_counts=True)
        return rows.start + order[starts + counts // 2]

    def assign(self, scene: Scene, first: int, end: int) -> None:
        """Those frames' rows, by the rule for pictures."""
        rows = self.within(first, end)
        self.wholes[rows] = scene.assign(self.points[rows], self.reach_px[rows])
        self._parts[rows] = scene.assign_parts(self.points[rows], self.reach_px[rows], self.wholes[rows])

    def divide_at_changes(self, tracks: Mapping[int, Track]) -> None:
        """A look becomes two where the AOI under it comes or goes, so that none is on an AOI that is not there."""
        order = np.lexsort((self._starts_ms, self.looks))
        earlier, later = order[:-1], order[1:]
        changes = (self.looks[earlier] == self.looks[later]) & (self.wholes[earlier] != self.wholes[later])
        times_ms = defaultdict(list)
        for one, other in zip(earlier[changes], later[changes], strict=True):
            pairs = (self.wholes[one], self.frames[other]), (self.wholes[other], self.frames[one])
            if any(aoi and not tracks[aoi].span_at(frame) for aoi, frame in pairs):
                times_ms[int(np.searchsorted(self._ends, self.looks[one], "right"))].append(self._starts_ms[other])
        # Gaze may also have strayed from the look's own AOI just then.
        self.conclude()
        for trial, each in enumerate(self._scanpaths):
            for aoi in np.unique(each.aois[each.aois > 0]).tolist():
                looks, edges = each.fixations[each.aois == aoi], each.playback.times_of(tracks[aoi].stretches()).ravel()
                is_within = (edges[:, None] > looks["start_ms"]) & (edges[:, None] < ends_of(looks))
                times_ms[trial] += edges[is_within.any(1)].tolist()
        for trial, own in times_ms.items():
            self._scanpaths[trial].divide(own)
        self._pool()

    def conclude(self) -> NDArray[np.int64]:
        """Gives each look the AOI that it was on for longest, which may be none, and likewise a part of that one."""
        rows = pl.DataFrame({"look": self.looks, "whole": self.wholes, "part": self._parts, "ms": self._durations_ms})
        wholes, parts = np.zeros((2, self._ends[-1]), np.int64)
        longest = _longest(rows, "whole")
        wholes[longest["look"]] = longest["whole"]
        longest = _longest(rows.join(longest, ["look", "whole"], "semi"), "part")
        parts[longest["look"]] = longest["part"]
        for each, end in zip(self._scanpaths, self._ends, strict=True):
            own = slice(end - len(each.fixations), end)
            each.aois, each.parts = wholes[own], parts[own]
        self._of_looks = wholes
        return wholes

    def marks(self, frame: int) -> list[tuple[float, float, int]]:
        """Each look's x, y and AOI there."""
        rows = self.within(frame, frame + 1)
        return [
            (x, y, aoi)
            for (x, y), aoi in zip(self.points[rows].tolist(), self._of_looks[self.looks[rows]].tolist(), strict=True)
        ]


def _longest(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A tie goes to an AOI before none, and then to the lower number."""
    times = rows.group_by("look", column).agg(pl.col("ms").sum().round(6))
    return times.sort(-pl.col("ms"), pl.col(column) == 0, column).unique("look", keep="first")
