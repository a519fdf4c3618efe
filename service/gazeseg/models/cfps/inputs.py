"""What the CFPS network takes. Training imports these, so that both sides agree."""

import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.density import density_map
from gazeseg.gaze.frames import Size

INPUT_SIDE = 288


def network_density(pixels: NDArray[np.float64], image: Size, sigma_px: float) -> NDArray[np.float32]:
    """The fixation density map of the image, stretched as the image is: (1, 1, INPUT_SIDE, INPUT_SIDE)."""
    return density_map(pixels, image, sigma_px, (INPUT_SIDE, INPUT_SIDE))[None, None]
