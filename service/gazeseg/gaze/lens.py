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


# Pupil Labs' lenses give a degree about the same width everywhere, so these are their fields of view.
NEON = Lens(103, size=(1600, 1200))
INVISIBLE = Lens(82, size=(1088, 1080))
PUPIL_CORE = Lens(92)
# Tobii's keep lines straight, so their 82° and 95° take fewer pixels in the middle than at the sides.
TOBII_GLASSES_2 = Lens(98)
TOBII_GLASSES_3 = Lens(122)
