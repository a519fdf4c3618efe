"""The fixation density map (Li et al. 2019)."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.gaze.frames import Size

_KERNEL_RADIUS = 3  # in sigmas
_LONGEST_GRID_SIDE = 1024
_POINTS_AT_ONCE = 2048


def density_map(
    points: NDArray[np.float64], image: Size, sigma: float, grid: Size | None = None
) -> NDArray[np.float32]:
    """A unit Gaussian at each point, summed and scaled to 0..1, sampled on `grid` (by default, every pixel)."""
    density = summed_density(points, image, sigma, grid or image)
    density -= density.min()
    density /= density.max() or 1
    return density


def summed_density(
    points: NDArray[np.float64], image: Size, sigma: float, grid: Size, heights: NDArray[np.float64] | None = None
) -> NDArray[np.float32]:
    """A Gaussian at each point, of height 1 unless `heights` are given."""
    density = np.zeros(grid[::-1], np.float32)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        xs, ys = points[start : start + _POINTS_AT_ONCE].T
        rows = _profiles(ys, image[1], grid[1], sigma).T
        if heights is not None:
            rows = rows * heights[start : start + _POINTS_AT_ONCE].astype(np.float32)
        density += rows @ _profiles(xs, image[0], grid[0], sigma)
    return density


def density_picture(points: NDArray[np.float64], image: Size, sigma: float) -> Image.Image:
    """The map in 8-bit grey at the image's size. It is smooth, so a large one is computed smaller and enlarged."""
    grid = (min(image[0], _LONGEST_GRID_SIDE), min(image[1], _LONGEST_GRID_SIDE))
    levels = (density_map(points, image, sigma, grid) * 255).round().astype(np.uint8)
    return Image.fromarray(levels).resize(image, Image.Resampling.BILINEAR)


def _profiles(positions: NDArray[np.float64], length: int, cells: int, sigma: float) -> NDArray[np.float32]:
    """A Gaussian is the product of one along each axis: (points, cells) for one of them."""
    cell = length / cells
    sigmas = (((np.arange(cells) + 0.5) * cell - positions[:, None]) / max(sigma, cell / 2)).astype(np.float32)
    return np.exp(-0.5 * np.minimum(sigmas**2, 25)) * (np.abs(sigmas) <= _KERNEL_RADIUS)
