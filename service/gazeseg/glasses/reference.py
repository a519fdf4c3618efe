"""A picture of a flat thing, and where gaze lies on it."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import Points, Size, lie_on
from gazeseg.gaze.lens import Lens
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.matching import Overlap, Warp
from gazeseg.glasses.stills import Still, still_size
from gazeseg.video.decoding import Pixels

# It may fill a frame many times over, or a small part of one.
_PIXELS, _CORNERS, _LEVELS = 700_000, 4000, 10
_FEWEST_CORNERS = 50
_GRID = 16  # of the still's pixels, between those at which the warp is worked out
_LEAST_CORRELATION = 0.5
_LEAST_PIXELS = 1000


class Mapped(NamedTuple):
    x: float
    y: float
    pixels_per_degree: float  # the reference's, there


class Reference:
    def __init__(self, rgb: Image.Image, size: Size) -> None:
        small = np.asarray(rgb.resize(still_size(size, _PIXELS), Image.Resampling.LANCZOS))
        self._still = Still.of(small, Camera.of(Lens(), size), _CORNERS, _LEVELS)
        if len(self._still.corners.rays) < _FEWEST_CORNERS:
            raise InvalidRequest("reference: it has too little detail to be found in a video")
        self._pyramid = [cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)]
        for _ in range(3):
            half = [max(side // 2, 1) for side in self._pyramid[-1].shape[::-1]]
            self._pyramid.append(cv2.resize(self._pyramid[-1], half, interpolation=cv2.INTER_AREA))

    def map(self, still: Still, point: Points) -> Mapped | None:
        """None unless the frame shows the reference. The place may lie beside it."""
        overlap = Overlap(still, self._still)
        if overlap.warp is None or self._correlation(still, overlap.warp) < _LEAST_CORRELATION:
            return None
        x, y = overlap.warp.apply(point[None])[0].tolist()
        area = float(np.linalg.det(overlap.warp.slopes_at(point)))
        if not area > 0:
            return None
        return Mapped(x, y, math.sqrt(area) * still.camera.pixels_per_degree)

    def _correlation(self, still: Still, warp: Warp) -> float:
        """Between the detail of the frame and of the reference. A few corners can agree where only a logo does."""
        grey, size = cv2.cvtColor(still.rgb, cv2.COLOR_RGB2GRAY), self._still.camera.size
        columns, rows = (max(side // _GRID, 2) for side in grey.shape[::-1])
        grid = np.stack(np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows), -1)
        coarse = np.nan_to_num(warp.apply(grid.reshape(-1, 2) * still.camera.size) / size, nan=-1).clip(-1, 2)
        shares = cv2.resize(coarse.reshape(rows, columns, 2).astype(np.float32), grey.shape[::-1])
        is_on = lie_on(shares.reshape(-1, 2), (1, 1)).reshape(grey.shape)
        if is_on.sum() < _LEAST_PIXELS:
            return 0
        seen_share = np.prod(np.ptp(shares[is_on], axis=0))
        fitting = min(self._pyramid, key=lambda level: abs(math.log(level.size * seen_share / is_on.sum() + 1e-9)))
        places = shares * np.float32(fitting.shape[::-1]) - np.float32(0.5)
        expected = cv2.remap(fitting, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        one, other = _detail(grey)[is_on], _detail(np.where(is_on, expected, grey))[is_on]
        return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))


def _detail(grey: Pixels) -> np.ndarray:
    """Edges at an even contrast, so that light and shade count for little."""
    values = grey.astype(np.float32)
    edges = cv2.GaussianBlur(values, (0, 0), 1.5) - cv2.blur(values, (13, 13))
    return edges / (cv2.blur(np.abs(edges), (25, 25)) + 2)
