"""Where a video is cut, and which of its shots show the same setting."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.video.decoding import Pixels
from gazeseg.video.motion import Flow, carried

_THUMBNAIL_SIZE = (96, 64)
# Shares of a frame's detail that flow does not explain. Fast action leaves up to 0.55, and another scene over 0.65.
_CUT_ABOVE, _SAME_SETTING_BELOW = 0.6, 0.4
# Violent action can leave more, but it builds up over some frames.
_SUDDEN_RISE = 0.3
# On a plain ground, a thing that appears is most of the detail, and still no cut.
_LEAST_DETAIL = 0.4
_SCROLLED_ABOVE = 0.7  # a correlation
_FADED_SHARE = 0.05
_SETTINGS_KEPT = 24


class _Thumbnail(NamedTuple):
    pixels: Pixels
    detail: NDArray[np.float32]  # its edges at an even contrast, so that a flash of light changes little

    @classmethod
    def of(cls, pixels: Pixels) -> _Thumbnail:
        edges = pixels - cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 4)
        return cls(pixels, edges / (cv2.GaussianBlur(np.abs(edges), (0, 0), 6) + 2))

    @property
    def richness(self) -> float:
        return float(np.square(self.detail).mean())

    def unlikeness(self, other: _Thumbnail) -> float:
        """0 for one picture, and about 1 for two that have nothing to do with each other."""
        return float(np.square(self.detail - other.detail).mean()) / max(self.richness + other.richness, _LEAST_DETAIL)

    def is_scrolled(self, other: _Thumbnail) -> bool:
        """A page can move further in one frame than flow reaches. One half of it is then somewhere in the other."""
        rows, columns = (side // 2 for side in self.detail.shape)
        halves = self.detail[:rows], self.detail[rows:], self.detail[:, :columns], self.detail[:, columns:]
        return any(
            cv2.matchTemplate(other.detail, half, cv2.TM_CCORR_NORMED).max() > _SCROLLED_ABOVE
            for half in halves
            if np.square(half).mean() > _LEAST_DETAIL / 2
        )


@dataclass
class _Setting:
    number: int
    first: _Thumbnail
    latest: _Thumbnail
    richest: float = 0

    def has_faded_to(self, thumbnail: _Thumbnail) -> bool:
        return self.richest > _LEAST_DETAIL and thumbnail.richness < _FADED_SHARE * self.richest


@dataclass
class Shots:
    """Takes a video's frames in order."""

    _settings: deque[_Setting] = field(default_factory=lambda: deque(maxlen=_SETTINGS_KEPT))
    _recent: deque[_Thumbnail] = field(default_factory=lambda: deque(maxlen=3))  # of this shot
    _flow: Flow = field(default_factory=Flow)
    _count: int = 0

    def setting_of(self, sketch: Pixels) -> int:
        """A number that changes at a cut. A shot that goes back to an earlier view gets that one's again."""
        thumbnail = _Thumbnail.of(cv2.resize(sketch, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA))
        if not self._settings or self._is_cut(thumbnail, self._settings[-1]):
            self._begin_shot(thumbnail)
            self._recent.clear()
        self._recent.append(thumbnail)
        setting = self._settings[-1]
        setting.latest, setting.richest = thumbnail, max(setting.richest, thumbnail.richness)
        return setting.number

    def _is_cut(self, thumbnail: _Thumbnail, setting: _Setting) -> bool:
        if setting.has_faded_to(thumbnail):
            return True
        previous = setting.latest
        if thumbnail.unlikeness(previous) <= _CUT_ABOVE:
            return False
        before = max((self._unexplained(later, earlier) for earlier, later in pairwise(self._recent)), default=0)
        is_sudden = self._unexplained(thumbnail, previous) > max(_CUT_ABOVE, before + _SUDDEN_RISE)
        return is_sudden and not thumbnail.is_scrolled(previous)

    def _begin_shot(self, thumbnail: _Thumbnail) -> None:
        earlier = [
            (min(self._unexplained(thumbnail, setting.first), self._unexplained(thumbnail, setting.latest)), place)
            for place, setting in enumerate(self._settings)
            if not setting.has_faded_to(thumbnail)
        ]
        unexplained, place = min(earlier, default=(1, 0))
        if unexplained < _SAME_SETTING_BELOW:
            setting = self._settings[place]
            del self._settings[place]
        else:
            setting, self._count = _Setting(self._count, thumbnail, thumbnail), self._count + 1
        self._settings.append(setting)

    def _unexplained(self, thumbnail: _Thumbnail, other: _Thumbnail) -> float:
        origins = self._flow.origins(thumbnail.pixels, other.pixels)
        return thumbnail.unlikeness(_Thumbnail.of(carried(other.pixels, origins)))
