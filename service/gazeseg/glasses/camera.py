"""Between a scene camera's pixels and directions. Its lens bends lines, so geometry is done on the directions."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Points, Size
from gazeseg.gaze.lens import Calibration, Lens

_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01)


@dataclass(frozen=True)
class Camera:
    """A ray is a direction, as the x and y at which it is one unit in front of the camera."""

    size: Size
    calibration: Calibration  # in the pixels of that size

    @classmethod
    def of(cls, lens: Lens, size: Size, pixels_per_degree: float | None = None) -> Camera:
        """`pixels_per_degree` is the user's word, and comes before all else."""
        return cls(size, (Lens(size[0] / pixels_per_degree) if pixels_per_degree else lens).calibration_for(size))

    @property
    def pixels_per_degree(self) -> float:
        """In the middle of the picture."""
        return math.radians(sum(self.calibration.focal) / 2)

    def rays(self, pixels: Points) -> Points:
        calibration = self.calibration
        if not self._bends_lines or not len(pixels):
            return (pixels - calibration.centre) / calibration.focal
        undistort = cv2.fisheye.undistortPoints if calibration.is_fisheye else cv2.undistortPoints
        points = np.asarray(pixels, float).reshape(-1, 1, 2)
        rays = undistort(points, self._matrix, np.array(calibration.distortion), criteria=_UNTIL_EXACT).reshape(-1, 2)
        return np.where(np.isfinite(pixels).all(1, keepdims=True), rays, np.nan)

    def pixels(self, rays: Points) -> Points:
        calibration = self.calibration
        if not self._bends_lines or not len(rays):
            return rays * calibration.focal + calibration.centre
        # Beyond the picture a calibration can fold back into it, so rays go on straight from its corners' distance.
        beyond = np.maximum(np.linalg.norm(rays, axis=1, keepdims=True) / self._farthest_ray, 1)
        within, distortion = (rays / beyond).reshape(-1, 1, 2), np.array(calibration.distortion)
        if calibration.is_fisheye:
            points = cv2.fisheye.distortPoints(within, self._matrix, distortion)
        else:
            ahead = np.dstack([within, np.ones((len(rays), 1))])
            points, _ = cv2.projectPoints(ahead, np.zeros(3), np.zeros(3), self._matrix, distortion)
        return (points.reshape(-1, 2) - calibration.centre) * beyond + calibration.centre

    def degrees(self, pixels: Points) -> Points:
        """To the right of the camera's axis, and below it."""
        x, y = self.rays(pixels).T
        return np.degrees(np.column_stack([np.arctan(x), np.arctan2(y, np.hypot(x, 1))]))

    @property
    def _bends_lines(self) -> bool:
        return self.calibration.is_fisheye or any(self.calibration.distortion)

    @cached_property
    def _matrix(self) -> NDArray[np.float64]:
        (focal_x, focal_y), (x, y) = self.calibration.focal, self.calibration.centre
        return np.array([[focal_x, 0, x], [0, focal_y, y], [0, 0, 1]])

    @cached_property
    def _farthest_ray(self) -> float:
        corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float) * self.size
        # OpenCV gives a huge number for a corner that the calibration does not reach.
        return min(float(np.linalg.norm(self.rays(corners), axis=1).max()), 3)
