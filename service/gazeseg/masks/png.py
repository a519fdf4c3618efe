"""A mask as a PNG, without painting it.

PNG can store each row as its difference from the row above. For a mask, that is zero except at the ends of its
runs, which is ten times quicker to write than pixels are.
"""

import struct
from collections.abc import Mapping

import numpy as np
from zlib_ng import zlib_ng

from gazeseg.masks.mask import Mask

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DIFFERENCE_FROM_ABOVE = 2
WHITE = 255


def mask_png(mask: Mask) -> bytes:
    """8-bit grey: 255 on the mask, 0 elsewhere."""
    return labels_png({WHITE: mask}, mask.width, mask.height)


def labels_png(masks: Mapping[int, Mask], width: int, height: int) -> bytes:
    """8-bit grey, with each mask's number on its pixels. They must not overlap."""
    rows = np.zeros((height, 1 + width), np.uint8)
    rows[:, 0] = _DIFFERENCE_FROM_ABOVE
    for number, mask in masks.items():
        # Sums wrap around at 256.
        for edges, step in ((mask.edges[::2], number), (mask.edges[1::2], 256 - number)):
            xs, ys = np.divmod(edges[edges % height > 0], height)
            rows[ys, 1 + xs] += step
        rows[0, 1:][mask.contains(np.arange(width), 0)] = number
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib_ng.compress(rows.data, 2), b"IEND")
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib_ng.crc32(chunk)) for chunk in chunks
    )
