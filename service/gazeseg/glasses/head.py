"""How the scene moves through the camera's picture, and gaze with that taken out."""

import cv2
import numpy as np

from gazeseg.gaze.frames import Points
from gazeseg.glasses.camera import Camera
from gazeseg.video.decoding import Pixels

_GRID = (np.stack(np.meshgrid(np.arange(11), np.arange(7)), -1).reshape(-1, 2) + 1) / (12, 8)
_NEAR_DEG = 10
_FEWEST_POINTS = 4


def scene_shift(before: Pixels, after: Pixels, camera: Camera, gaze: Points | None) -> Points:
    """In degrees, between two small grey frames. What is near the gaze counts most, as near things shift more."""
    size = np.array(before.shape[::-1])
    starts = (_GRID * size).astype(np.float32)
    ends, is_found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, starts, None, winSize=(17, 17), maxLevel=3, minEigThreshold=3e-4
    )
    is_found = is_found.ravel() > 0
    if is_found.sum() < _FEWEST_POINTS:
        return np.zeros(2)
    was, now = (camera.degrees(points[is_found] * (camera.size / size)) for points in (starts, ends))
    distances = np.linalg.norm(was - (0 if gaze is None else camera.degrees(gaze[None])), axis=1)
    weights = 1 / (1 + np.nan_to_num(distances / _NEAR_DEG, nan=0) ** 2) ** 2
    return np.nan_to_num(np.quantile(now - was, 0.5, axis=0, weights=weights, method="inverted_cdf"))
