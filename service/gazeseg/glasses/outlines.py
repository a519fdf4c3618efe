"""An object's outline as a few points, which are cheap to keep and to move from frame to frame."""

import cv2
import numpy as np

from gazeseg.core.aoi_file import shape_of_polygons
from gazeseg.gaze.frames import Size
from gazeseg.glasses.matching import Warp
from gazeseg.masks.formats import polygons_of
from gazeseg.masks.mask import Mask

# For each piece: x, y, x, y and so on. It has no holes.
Outline = list[list[int]]
_TOLERANCE = 0.008  # of the root of its area


def outline_of(mask: Mask) -> Outline:
    tolerance = max(_TOLERANCE * mask.area**0.5, 1)
    rings = (cv2.approxPolyDP(np.float32(each.exterior), tolerance, True) for each in polygons_of(mask))
    return [ring.round().astype(int).ravel().tolist() for ring in rings if len(ring) >= 3]


def mask_of(outline: Outline, size: Size) -> Mask:
    return shape_of_polygons([list(map(float, ring)) for ring in outline], size) if outline else Mask(*size)


def moved(outline: Outline, warp: Warp) -> Outline:
    """Within the other frame."""
    rings = (warp.apply(np.reshape(ring, (-1, 2)).astype(float)) for ring in outline)
    kept = (ring[np.isfinite(ring).all(1)].clip(0, warp.target.size) for ring in rings)
    return [ring.round().astype(int).ravel().tolist() for ring in kept if len(ring) >= 3]
