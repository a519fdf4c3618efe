"""What the `gaze` networks take and give. Training imports these, so that both sides agree."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.models import Arrays
from gazeseg.models.inputs import stretched

INPUT_SIDE = 512
MASK_SIDE = 128
COMPANIONS = 8


def network_input(rgb: Image.Image) -> NDArray[np.uint8]:
    return stretched(rgb, (INPUT_SIDE, INPUT_SIDE))


def fixation_inputs(points: NDArray[np.float64], error: float) -> Arrays:
    """For a scanpath in 0..1. `error` is the tracker's, as a share of the image's diagonal.

    Each fixation carries some of the others, so that it can share a batch with any. In a short scanpath
    these are all of them, and in a long one an even sample.
    """
    count = len(points)
    steps = np.linspace(0, count, min(count, COMPANIONS + 1), endpoint=False).astype(int)[1:]
    companions = np.full((count, COMPANIONS, 2), -1, np.float32)
    companions[:, : len(steps)] = points[(np.arange(count)[:, None] + steps) % max(count, 1)]
    return {"points": points.astype(np.float32), "errors": np.full(count, error, np.float32), "companions": companions}
