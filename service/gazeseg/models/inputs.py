"""What all networks take and give. Training imports these, so that both sides agree."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.gaze.frames import Size

_STEPS_PER_LOGIT = 8
_STRIDE = 32


def stretched(rgb: Image.Image, size: Size) -> NDArray[np.uint8]:
    """(1, height, width, 3)."""
    return np.array(rgb.resize(size, Image.Resampling.BILINEAR))[None]


def fitted_size(image: Size, longest_side: int) -> Size:
    """About the image's shape, at the scale that a U-Net was trained on and in steps that it can halve."""
    width, height = (max(round(side * longest_side / max(image) / _STRIDE), 1) * _STRIDE for side in image)
    return width, height


def pack_logits(logits: NDArray[np.float32]) -> NDArray[np.int8]:
    """A byte per cell, since masks cross the queue. The step moves an edge by far less than a cell."""
    scaled = logits * np.float32(_STEPS_PER_LOGIT)
    return np.rint(scaled.clip(-127, 127, out=scaled), out=scaled).astype(np.int8)


def unpack_logits(packed: NDArray[np.int8] | NDArray[np.float32]) -> NDArray[np.float32]:
    return packed * np.float32(1 / _STEPS_PER_LOGIT)
