"""Pupil Player draws the gaze into the video that it exports. The model would outline that as the thing looked at.

Unless it is set otherwise, it lays a see-through green disc on each sample, joins the samples by a red line, and puts
a yellow ring around a fixation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Points, Size
from gazeseg.video.decoding import Frame, Pixels

_DISC_RADIUS, _DISC_COLOUR, _DISC_OPACITY = 20, np.array([0, 178, 64]), 0.2
_RING_RADIUS = 25
# Under more discs than this, too little is left of the scene to bring back.
_MOST_DISCS = 6
_REACH = 60
_DISTANCES = np.hypot(*np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1])


class Marker(NamedTuple):
    has_discs: bool = False
    has_lines: bool = False


def marker_in(frame: Frame, gaze: Points) -> Marker:
    patch = cv2.getRectSubPix(frame.rgb(), _DISTANCES.shape, gaze.tolist())
    is_red, is_yellow = _line_colours(patch)
    has_dot = is_red[_DISTANCES < 5].any() and is_red.mean() < 0.02
    has_ring = is_yellow[abs(_DISTANCES - _RING_RADIUS) < 5].mean() > 0.2 and is_yellow[_DISTANCES < 12].mean() < 0.1
    greenness = patch[..., 1].astype(int) - patch[..., 0]
    within, around = (greenness[abs(_DISTANCES - _DISC_RADIUS - step) < 1] for step in (-4, 11))
    return Marker(bool(np.percentile(within, 25) - np.median(around) > 15), bool(has_dot or has_ring))


@dataclass
class Cleaned(Frame):
    """The discs' colour is taken off again, and the lines are painted over with what is beside them."""

    marker: Marker
    samples: Points  # that were drawn into it

    def rgb(self, size: Size | None = None) -> Pixels:
        return cv2.resize(self._cleaned, size or self.size, interpolation=cv2.INTER_AREA)

    @cached_property
    def _cleaned(self) -> Pixels:
        rgb = super().rgb().copy()
        corners = np.array([self.samples.min(0) - _REACH, self.samples.max(0) + _REACH]).clip(0, self.size)
        left, top, right, bottom = corners.astype(int).ravel().tolist()
        if not (part := rgb[top:bottom, left:right]).size:
            return rgb
        is_line, is_hidden = np.logical_or(*_line_colours(part)), np.zeros(part.shape[:2], bool)
        if self.marker.has_discs:
            ys, xs = np.mgrid[top:bottom, left:right] + 0.5
            distances = np.hypot(xs[..., None] - self.samples[:, 0], ys[..., None] - self.samples[:, 1])
            discs = (distances < _DISC_RADIUS).sum(2)
            is_hidden = (abs(distances - _DISC_RADIUS) < 2).any(2) | (discs > _MOST_DISCS)
            showing = (1 - _DISC_OPACITY) ** discs[..., None]
            part[:] = ((part - (1 - showing) * _DISC_COLOUR) / showing).clip(0, 255)
        if self.marker.has_lines:
            is_line |= np.logical_or(*_line_colours(part))  # a line may have been under a disc
            is_hidden |= cv2.dilate(is_line.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
        part[:] = cv2.inpaint(part, is_hidden.view(np.uint8), 3, cv2.INPAINT_TELEA)
        return rgb


def _line_colours(rgb: Pixels) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    red, green, blue = np.moveaxis(rgb, 2, 0)
    return (red > 170) & (green < 90) & (blue < 130), (red > 140) & (green > 200) & (blue < 90)
