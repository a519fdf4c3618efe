"""A mask as a PNG, without painting it.

PNG can store each row as its difference from the row above. For a mask, that is zero except at the ends of its
runs, which is ten times quicker to write than pixels are.
"""

import struct

import numpy as np
from zlib_ng import zlib_ng

from gazeseg.masks.mask import Mask

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DIFFERENCE_FROM_ABOVE = 2
_ON, _OFF = 255, 1  # sums wrap around at 256


def mask_png(mask: Mask) -> bytes:
    """8-bit grey: 255 on the mask, 0 elsewhere."""
    rows = np.zeros((mask.height, 1 + mask.width), np.uint8)
    rows[:, 0] = _DIFFERENCE_FROM_ABOVE
    for edges, step in ((mask.edges[::2], _ON), (mask.edges[1::2], _OFF)):
        xs, ys = np.divmod(edges[edges % mask.height > 0], mask.height)
        rows[ys, 1 + xs] = step
    rows[0, 1:] = _ON * mask.contains(np.arange(mask.width), 0)
    header = struct.pack(">IIBBBBB", mask.width, mask.height, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib_ng.compress(rows.data, 2), b"IEND")
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib_ng.crc32(chunk)) for chunk in chunks
    )
