"""What the `gaze` networks take and give. Training imports these, so that both sides agree."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.models.inputs import stretched

INPUT_SIDE = 512
MASK_SIDE = 128


def network_input(rgb: Image.Image) -> NDArray[np.uint8]:
    return stretched(rgb, (INPUT_SIDE, INPUT_SIDE))
