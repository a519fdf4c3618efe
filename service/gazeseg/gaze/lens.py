"""What is known of a head-worn tracker's scene camera."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gazeseg.gaze.frames import Size

GLASSES_ACCURACY_DEG = 1.0
ASSUMED_WIDTH_DEG = 90


class Calibration(NamedTuple):
    """As OpenCV has it, in the pixels of the camera's own pictures."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: Sequence[float] = ()
    is_fisheye: bool = False

    @classmethod
    def of(
        cls, matrix: Sequence[Sequence[float]], distortion: Sequence[float], is_fisheye: bool = False
    ) -> Calibration:
        (focal_x, _, centre_x), (_, focal_y, centre_y), _ = matrix
        if not (min(focal_x, focal_y) > 1 and math.isfinite(sum([focal_x, focal_y, centre_x, centre_y, *distortion]))):
            raise ValueError("its camera matrix is not one")
        if len(distortion) not in ((4,) if is_fisheye else (0, 4, 5, 8, 12, 14)):
            raise ValueError(f"it has {len(distortion)} distortion coefficients")
        return cls((focal_x, focal_y), (centre_x, centre_y), tuple(distortion), is_fisheye)


class Lens(NamedTuple):
    # A picture's width over the pixels that one degree takes in its middle. None if the model is not known.
    width_deg: float | None = None
    calibration: Calibration | None = None
    size: Size | None = None  # of the camera's own pictures, where it is known

    def calibration_for(self, video: Size) -> Calibration:
        """In the pixels of a video of that size. With none of its own, the lens is taken to keep lines straight."""
        if self.calibration is None:
            focal = math.degrees(video[0] / (self.width_deg or ASSUMED_WIDTH_DEG))
            return Calibration((focal, focal), (video[0] / 2, video[1] / 2))
        across, down = (new / old for new, old in zip(video, self.own_size(video), strict=True))
        (focal_x, focal_y), (x, y) = self.calibration.focal, self.calibration.centre
        return self.calibration._replace(focal=(focal_x * across, focal_y * down), centre=(x * across, y * down))

    def own_size(self, video: Size) -> Size:
        """The size to which a tracker's pixels refer. It differs from the video's if someone has shrunk that."""
        if self.calibration is None or self.size is None:
            return video
        misfits = {size: abs(size[0] - 2 * self.calibration.centre[0]) for size in (video, self.size)}
        return min(misfits, key=misfits.__getitem__)


# Pupil Labs' lenses give a degree about the same width everywhere, so these are their fields of view.
NEON = Lens(103, size=(1600, 1200))
INVISIBLE = Lens(82, size=(1088, 1080))
PUPIL_CORE = Lens(92)
# Tobii's keep lines straight, so their 82° and 95° take fewer pixels in the middle than at the sides.
TOBII_GLASSES_2 = Lens(98)
TOBII_GLASSES_3 = Lens(122)
