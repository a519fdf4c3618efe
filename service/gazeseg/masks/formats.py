"""The three forms in which a mask travels."""

import base64
import math
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco

from gazeseg.images import to_png
from gazeseg.masks.mask import Mask
from gazeseg.masks.outlines import outlines
from gazeseg.masks.png import mask_png

_MOST_TRACED_PIXELS = 4_000_000


def encode_mask(mask: Mask, mask_format: str) -> dict[str, Any]:
    size = [mask.height, mask.width]
    if mask_format == "png":
        return _png_field(size, mask_png(mask))
    if mask_format == "polygons":
        return {"size": size, "polygons": _polygons(mask)}
    rle = coco.frPyObjects({"size": size, "counts": mask.run_lengths.tolist()}, *size)
    return {"size": size, "counts": rle["counts"].decode()}


def encode_picture(picture: Image.Image) -> dict[str, Any]:
    return _png_field([picture.height, picture.width], to_png(picture))


def _png_field(size: list[int], file: bytes) -> dict[str, Any]:
    return {"size": size, "png": base64.b64encode(file).decode()}


def _polygons(mask: Mask) -> list[dict[str, Any]]:
    """Outlines that hold the centres of the mask's pixels. A very large mask is traced on every nth pixel."""
    left, top, width, height = mask.bbox
    if not width:
        return []
    step = math.ceil(math.sqrt(width * height / _MOST_TRACED_PIXELS))
    xs, ys = np.arange(left, left + width, step), np.arange(top, top + height, step)
    polygons = []
    for piece in outlines(mask.sampled(xs, ys)):
        exterior, *holes = (
            ((ring[::-1] - 0.5) * step + (left + 0.5, top + 0.5)).clip(0, (mask.width, mask.height)).tolist()
            for ring in piece
        )
        polygons.append({"exterior": exterior, "holes": holes})
    return polygons
