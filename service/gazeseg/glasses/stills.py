"""A small copy of one frame, with the corners by which it is found in another."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Points, Size
from gazeseg.glasses.camera import Camera
from gazeseg.video.decoding import Pixels

_PIXELS = 640 * 480
_LEAST_SIDE = 16
_CORNERS, _LEVELS, _LEVEL_STEP = 900, 6, 1.25
# The grey filler frames of Pupil Cloud, and a covered lens, vary less than this.
_BLANK_BELOW = 1.5


class Corners(NamedTuple):
    rays: Points
    codes: NDArray[np.uint8]  # ORB's 32 bytes for each


@dataclass
class Still:
    camera: Camera
    rgb: Pixels  # of `still_size`
    corners: Corners

    @classmethod
    def of(cls, rgb: Pixels, camera: Camera, most: int = _CORNERS, levels: int = _LEVELS) -> Still:
        # Evening out the contrast lets dim parts of a room have corners too.
        grey = cv2.createCLAHE(2, (4, 4)).apply(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        finder = cv2.ORB.create(most, _LEVEL_STEP, levels, edgeThreshold=19, fastThreshold=12)
        found, codes = finder.detectAndCompute(grey, None)
        places = (np.array([each.pt for each in found]).reshape(-1, 2) + 0.5) * camera.size / grey.shape[::-1]
        return cls(camera, rgb, Corners(camera.rays(places), codes if found else np.zeros((0, 32), np.uint8)))

    @property
    def shrink(self) -> float:
        """The frame's pixels for each of its own."""
        return self.camera.size[0] / self.rgb.shape[1]

    @cached_property
    def smooth(self) -> Pixels:
        """So that a sharp frame and a slightly blurred one look alike."""
        return cv2.GaussianBlur(self.rgb, (0, 0), 1.2)

    @cached_property
    def signs(self) -> NDArray[np.float32]:
        """Each bit of the codes as 1 or -1, so that one product of matrices compares all pairs."""
        return np.unpackbits(self.corners.codes, axis=1).astype(np.float32) * 2 - 1


def still_size(frame: Size, pixels: int = _PIXELS) -> Size:
    scale = min(math.sqrt(pixels / (frame[0] * frame[1])), 1)
    return max(round(frame[0] * scale), _LEAST_SIDE), max(round(frame[1] * scale), _LEAST_SIDE)


def is_blank(grey: Pixels) -> bool:
    return bool(grey[::4, ::4].std() < _BLANK_BELOW)


def sharpness(grey: Pixels) -> float:
    return float(np.abs(cv2.Laplacian(grey, cv2.CV_16S)).mean())
