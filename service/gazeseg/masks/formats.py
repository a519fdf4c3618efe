"""The three forms in which a mask travels."""

import base64
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.answers import PngMask, Polygon, PolygonMask, RleMask
from gazeseg.images import to_png
from gazeseg.masks.mask import Mask
from gazeseg.masks.outlines import outlines
from gazeseg.masks.png import mask_png

_LONGEST_NUMBER = 9  # characters
_MOST_TRACED_PIXELS = 4_000_000


def encode_mask(mask: Mask, mask_format: str) -> RleMask | PngMask | PolygonMask:
    size = mask.height, mask.width
    if mask_format == "png":
        return PngMask(size=size, png=base64.b64encode(mask_png(mask)).decode())
    if mask_format == "polygons":
        return PolygonMask(size=size, polygons=polygons_of(mask))
    return RleMask(size=size, counts=mask.counts)


def decode_rle(size: Sequence[int], counts: str | bytes | list[int]) -> Mask:
    """From COCO's run lengths, compressed or not. pycocotools gives only pixels, and trusts what may be damaged."""
    height, width = size
    if isinstance(counts, list):
        runs = np.array(counts if max(map(abs, counts), default=0) <= width * height else [-1], np.int64)
    else:
        runs = _uncompressed(counts.encode() if isinstance(counts, str) else counts)
    if runs.min(initial=0) < 0 or runs.max(initial=0) > width * height or runs.sum() != width * height:
        raise ValueError("the run lengths do not add up to the mask's size")
    return Mask.from_flips(runs[: len(runs) // 2 * 2].cumsum(), width, height)


def _uncompressed(counts: bytes) -> NDArray[np.int64]:
    """Five bits a character, the lowest first. Bit 5 says that more follow, and the last one's bit 4 is the sign.

    From the fourth on, a number is the difference from the run two before.
    """
    bits = np.frombuffer(counts, np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(bits & 32 == 0) + 1
    lengths = np.diff(ends, prepend=0)
    if not len(ends) or lengths.max() > _LONGEST_NUMBER:
        raise ValueError("the run lengths are damaged")
    shifts = 5 * (np.arange(ends[-1]) - np.repeat(ends - lengths, lengths))
    runs = np.add.reduceat((bits[: ends[-1]] & 31) << shifts, ends - lengths)
    runs -= (bits[ends - 1] & 16 > 0) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def encode_picture(picture: Image.Image) -> PngMask:
    return PngMask(size=(picture.height, picture.width), png=base64.b64encode(to_png(picture)).decode())


def polygons_of(mask: Mask) -> list[Polygon]:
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
        polygons.append(Polygon(exterior=exterior, holes=holes))
    return polygons
