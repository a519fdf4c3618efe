"""Which part of a frame the tracking network is shown, and in which of its cells it looks for each object."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask
from gazeseg.models import Arrays
from gazeseg.models.tracker.inputs import CELL, LONGEST_SIDE, SIDE_STEP, places_of
from gazeseg.video.decoding import Pixels
from gazeseg.video.motion import shrunk
from gazeseg.windows import Window

# A frame is shrunk to about so many cells. Its scale stays the same, which keeps objects apart best.
_FRAME_CELLS = 480
# An object that starts out narrower than so many of those is followed in close-ups, for as long as it fits one.
_TINY_CELLS, _FITTING_CELLS = 1.5, 5
_CLOSE_UP_SIDE, _CLOSE_UP_ZOOM = 256, 2
# What is searched around an object: a share of its own size, and some cells.
_MARGIN_SHARE, _MARGIN_CELLS = 0.3, 3


def box_of(mask: Mask) -> Window:
    x, y, width, height = mask.bbox
    return Window(x, y, x + width, y + height)


def is_tiny(box: Window, frame: Size) -> bool:
    return _side(box) < _TINY_CELLS * _cell(frame) and fits_a_close_up(box, frame)


def fits_a_close_up(box: Window, frame: Size) -> bool:
    return max(box.size) < _FITTING_CELLS * _cell(frame)


def sight_of(frame: Size, tiny: Window | None = None) -> Sight:
    """All of the frame, or a close-up of that box."""
    cell = _cell(frame)
    if tiny and fits_a_close_up(tiny, frame):
        reach = np.minimum(math.ceil(_CLOSE_UP_SIDE / CELL * cell / _CLOSE_UP_ZOOM), frame)
        corner = (tiny.centre - reach / 2).astype(int).clip(0, frame - reach)
        return Sight(Window(*corner.tolist(), *(corner + reach).tolist()), (_CLOSE_UP_SIDE,) * 2, frame)
    width, height = (min(max(round(CELL * side / cell / SIDE_STEP), 2) * SIDE_STEP, LONGEST_SIDE) for side in frame)
    return Sight(Window.whole(frame), (width, height), frame)


def _cell(frame: Size) -> float:
    return math.sqrt(math.prod(frame) / _FRAME_CELLS)


def _side(box: Window) -> float:
    return math.sqrt(math.prod(box.size))


class Sight(NamedTuple):
    """The part of a frame that is encoded, and the size that it is given."""

    window: Window
    size: Size
    frame: Size

    @property
    def cell_size(self) -> NDArray[np.float64]:
        """In the frame's pixels."""
        return CELL * np.divide(self.window.size, self.size)

    def image(self, rgb: Pixels) -> Pixels:
        left, top, right, bottom = self.window
        method = cv2.INTER_AREA if self.size[0] < right - left else cv2.INTER_LINEAR
        return cv2.resize(rgb[top:bottom, left:right], self.size, interpolation=method)[None]

    def cells_around(self, box: Window | None) -> Window:
        limit = np.array(self.size) // CELL
        if box is None:
            return Window(0, 0, *limit.tolist())
        corner, far_corner = (np.reshape(box, (2, 2)) - self.window.corner) / self.cell_size
        margin = _MARGIN_SHARE * _side(box) / self.cell_size + _MARGIN_CELLS
        corner = np.floor(corner - margin).clip(0, limit - 2)
        far_corner = np.ceil(far_corner + margin).clip(corner + 2, limit)
        return Window(*corner.astype(int).tolist(), *far_corner.astype(int).tolist())

    def patch(self, box: Window | None) -> Patch:
        return Patch(self, self.cells_around(box), (box or self.window).centre)


class Patch(NamedTuple):
    """The cells of a sight in which one object is looked for."""

    sight: Sight
    cells: Window
    centre: tuple[float, float]  # the object's, in the frame's pixels

    @property
    def window(self) -> Window:
        corners = np.reshape(self.cells, (2, 2)) * self.sight.cell_size + self.sight.window.corner
        return Window(*corners.round().astype(int).ravel().tolist())

    def places(self) -> NDArray[np.float32]:
        centre = np.subtract(self.centre, self.sight.window.corner) / self.sight.cell_size - self.cells.corner
        return places_of(*self.cells.size, centre)

    def inputs(self) -> Arrays:
        return {"window": np.array(self.cells, np.int64), "places": self.places()}

    def cover(self, mask: Mask) -> Pixels:
        left, top, right, bottom = self.window
        columns, rows = self.cells.size
        return shrunk(mask.sampled(np.arange(left, right), np.arange(top, bottom)), (columns * CELL, rows * CELL))

    def cells_near(self, box: Window) -> NDArray[np.bool_]:
        centres = places_of(*self.cells.size, np.zeros(2)) + np.array(self.cells.corner, np.float64)
        return self.sight.cells_around(box).holds(centres)

    def cuts_off(self, mask: Mask) -> bool:
        """Whether the mask reaches a side beyond which the frame goes on."""
        window = np.array(self.window)
        return bool(mask.area and ((window != Window.whole(self.sight.frame)) & (window == box_of(mask))).any())
