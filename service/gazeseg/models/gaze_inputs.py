"""What the `gaze` networks take and give. Training imports these, so that both sides agree."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

INPUT_SIDE = 512
MASK_SIDE = 128
_STEPS_PER_LOGIT = 8


def network_input(rgb: Image.Image) -> NDArray[np.uint8]:
    """The picture stretched to a square: (1, INPUT_SIDE, INPUT_SIDE, 3)."""
    return np.array(rgb.resize((INPUT_SIDE, INPUT_SIDE), Image.Resampling.BILINEAR))[None]


def pack_logits(logits: NDArray[np.float32]) -> NDArray[np.int8]:
    """A byte per cell, since masks cross the queue. The step moves an edge by far less than a cell."""
    scaled = logits * np.float32(_STEPS_PER_LOGIT)
    return np.rint(scaled.clip(-127, 127, out=scaled), out=scaled).astype(np.int8)


def unpack_logits(packed: NDArray[np.int8]) -> NDArray[np.float32]:
    return packed * np.float32(1 / _STEPS_PER_LOGIT)
