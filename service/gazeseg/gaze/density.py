"""The fixation density map (Li et al. 2019)."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.gaze.frames import Size

_KERNEL_RADIUS = 3  # in sigmas
_LONGEST_GRID_SIDE = 1024


def density_map(
    points: NDArray[np.float64], image: Size, sigma: float, grid: Size | None = None
) -> NDArray[np.float32]:
    """A unit Gaussian at each point, summed and scaled to 0..1, sampled on `grid` (by default, every pixel)."""
    profiles = []
    for positions, length, cells in zip(points.T, image, grid or image, strict=True):
        cell = length / cells
        sigmas = (((np.arange(cells) + 0.5) * cell - positions[:, None]) / max(sigma, cell / 2)).astype(np.float32)
        profiles.append(np.exp(-0.5 * sigmas**2) * (np.abs(sigmas) <= _KERNEL_RADIUS))
    density = profiles[1].T @ profiles[0]
    density -= density.min()
    return density / (density.max() or 1)


def density_picture(points: NDArray[np.float64], image: Size, sigma: float) -> Image.Image:
    """The map in 8-bit grey at the image's size. It is smooth, so a large one is computed smaller and enlarged."""
    grid = (min(image[0], _LONGEST_GRID_SIDE), min(image[1], _LONGEST_GRID_SIDE))
    levels = (density_map(points, image, sigma, grid) * 255).round().astype(np.uint8)
    return Image.fromarray(levels).resize(image, Image.Resampling.BILINEAR)
