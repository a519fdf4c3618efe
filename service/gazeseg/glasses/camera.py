"""Between a scene camera's pixels and directions. Its lens bends lines, so geometry is done on the directions."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Points, Size
from gazeseg.gaze.lens import ASSUMED_WIDTH_DEG, Calibration, Lens

_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01)


@dataclass(frozen=True)
class Camera:
    """A ray is a direction, as the x and y at which it is one unit in front of the camera."""

    size: Size
    calibration: Calibration  # in the pixels of that size

    @classmethod
    def of(cls, lens: Lens, size: Size, pixels_per_degree: float | None = None) -> Camera:
        """`pixels_per_degree` is the user's word, and comes before all else."""
        if lens.calibration and not pixels_per_degree:
            zoom = np.divide(size, own_size(lens, size))
            (focal_x, focal_y), (x, y) = (zoom * lens.calibration.focal).tolist(), (zoom * lens.calibration.centre)
            return cls(size, lens.calibration._replace(focal=(focal_x, focal_y), centre=(float(x), float(y))))
        focal = math.degrees(pixels_per_degree or size[0] / (lens.width_deg or ASSUMED_WIDTH_DEG))
        return cls(size, Calibration((focal, focal), (size[0] / 2, size[1] / 2)))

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


def own_size(lens: Lens, video: Size) -> Size:
    """The size to which a tracker's pixels refer. It differs from the video's if someone has shrunk that."""
    if lens.calibration is None or lens.size is None:
        return video
    misfits = {size: abs(size[0] - 2 * lens.calibration.centre[0]) for size in (video, lens.size)}
    return min(misfits, key=misfits.__getitem__)
