"""The key frames of one place, whoever filmed them.

Encoding a frame is slow, and people look at the same things again and again. So a fixation is moved to a key frame in
which its surroundings look the same, and only where there is none does its own frame become one.
"""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from gazeseg.gaze.frames import Points
from gazeseg.gaze.lens import Calibration
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.matching import Located, Overlap, Warp
from gazeseg.glasses.shelf import Shelf
from gazeseg.glasses.stills import Corners, Still

_RECENT, _RECALLED = 2, 3
_HELD = 24  # stills in memory
# A key frame must show the place at least this large, and this share of its shorter side away from its edges.
_LEAST_ZOOM, _MOST_ZOOM, _MARGIN = 0.6, 2.5, 0.06


class Placement(NamedTuple):
    view: int  # the key frame's number, from 0
    located: Located


class Atlas:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        count, recent = saved.fields if (saved := shelf.get("atlas")) else (0, [])
        self.count: int = count
        self._recent = deque[int](recent, _RECENT)
        self.still = lru_cache(_HELD)(self._load)

    def place(self, still: Still, point: Points) -> Placement:
        placement = self.find(still, point) or self.add(still, point)
        self._shelf.put("atlas", [self.count, list(self._recent)])
        return placement

    def find(self, still: Still, point: Points) -> Placement | None:
        for view in self._candidates(still):
            key = self.still(view)
            located = Overlap(still, key).locate(point)
            if (
                located
                and _LEAST_ZOOM < located.zoom < _MOST_ZOOM
                and _room(key, located.point) >= min(_MARGIN, _room(still, point) / 2)
            ):
                self._use(view)
                return Placement(view, located)
        return None

    def add(self, still: Still, point: Points) -> Placement:
        view, self.count = self.count, self.count + 1
        _, jpeg = cv2.imencode(".jpg", still.rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
        fields = [still.camera.size, still.camera.calibration]
        self._shelf.put(f"still {view}", fields, jpeg=jpeg, **still.corners._asdict())
        self._shelf.list_under(_words(still), view)
        self._use(view)
        return Placement(view, Located(point, Warp(still.camera, still.camera, np.eye(3)), 1, 1))

    def forget(self, view: int) -> None:
        self._shelf.unlist(_words(self.still(view)), view)
        self._shelf.remove(f"still {view}")
        self.still.cache_clear()
        if view in self._recent:
            self._recent.remove(view)

    def like(self, view: int, most: int) -> list[int]:
        """The other key frames that share the most corners with it."""
        return [each for each in self._shelf.views_with(_words(self.still(view)), most + 1) if each != view][:most]

    def _candidates(self, still: Still) -> Iterator[int]:
        recent = list(self._recent)
        yield from recent[:1]
        recalled = self._shelf.views_with(_words(still), _RECALLED + 1)
        yield from [view for view in dict.fromkeys([*recalled, *recent]) if view not in recent[:1]]

    def _use(self, view: int) -> None:
        if view in self._recent:
            self._recent.remove(view)
        self._recent.appendleft(view)

    def _load(self, view: int) -> Still:
        item = self._shelf.get(f"still {view}")
        assert item
        rgb = cv2.imdecode(item.arrays["jpeg"], cv2.IMREAD_COLOR_RGB)
        return Still(_camera_of(*item.fields), rgb, Corners(item.arrays["rays"], item.arrays["codes"]))


def _camera_of(size: list[int], calibration: list[Any]) -> Camera:
    focal, centre, distortion, is_fisheye = calibration
    return Camera((size[0], size[1]), Calibration(tuple(focal), tuple(centre), tuple(distortion), is_fisheye))


def _room(still: Still, point: Points) -> float:
    size = np.array(still.camera.size)
    return float(min(point.min(), (size - point).min()) / size.min())


def _words(still: Still) -> list[int]:
    """Pieces of 24 bits from the corners' codes. Two pictures of one corner share one by chance, and others hardly."""
    pieces = still.corners.codes[:, 8:].reshape(-1, 8, 3)[:, ::2].astype(np.int64) @ (1, 2**8, 2**16)
    return np.unique(pieces + np.arange(pieces.shape[1]) * 2**24).tolist()
