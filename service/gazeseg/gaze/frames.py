"""Coordinate frames: from the numbers that a tracker sends to pixels of the image."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from gazeseg.errors import InvalidRequest

Size = tuple[int, int]
Length = Annotated[float, Field(ge=1, le=1e6, allow_inf_nan=False)]
Offset = Annotated[float, Field(ge=-1e6, le=1e6, allow_inf_nan=False)]


class Frame(BaseModel, extra="forbid", frozen=True):
    """What the coordinates mean. They refer to the screen if `screen` or `image_rect` is given, else to the image."""

    units: Literal["pixels", "normalized", "height"] = "pixels"
    origin: Literal["top-left", "bottom-left", "center"] = Field("top-left", description="y runs up in the last two.")
    screen: tuple[Length, Length] | None = Field(None, description="Width and height in pixels.")
    image_rect: tuple[Offset, Offset, Length, Length] | None = Field(
        None, description="Where the image was shown: x, y, width and height in screen pixels from the top-left."
    )

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        if self.image_rect and self.screen:
            x, y, width, height = self.image_rect
            if x >= self.screen[0] or y >= self.screen[1] or x + width <= 0 or y + height <= 0:
                raise ValueError("image_rect lies wholly off the screen")
        elif self.image_rect and (self.units, self.origin) != ("pixels", "top-left"):
            raise ValueError("image_rect needs screen too, unless the points are pixels from the top-left")
        return self

    def shown_rect(self, image: Size) -> tuple[float, float, float, float]:
        """The image's x, y, width and height in the frame's pixels."""
        if self.image_rect:
            return self.image_rect
        width, height = self.screen or image
        if not math.isclose(width / height, image[0] / image[1], rel_tol=0.01):
            raise InvalidRequest(
                f"frame.image_rect: needed, as a {image[0]}×{image[1]} image cannot fill {width:g}×{height:g}"
            )
        return 0, 0, width, height

    def transform(self, image: Size) -> tuple[float, float, float, float]:
        """The scale and shift of x, then of y, that give pixels from the image's top-left."""
        width, height = self.screen or image
        centred = self.origin == "center"
        unit_x, unit_y = {
            "pixels": (1, 1),
            "normalized": (width / 2, height / 2) if centred else (width, height),
            "height": (height, height),
        }[self.units]
        origin_x, origin_y, direction = (
            (0, 0, 1) if self.origin == "top-left" else (width / 2, height / 2, -1) if centred else (0, height, -1)
        )
        left, top, shown_width, shown_height = self.shown_rect(image)
        zoom_x, zoom_y = image[0] / shown_width, image[1] / shown_height
        return unit_x * zoom_x, (origin_x - left) * zoom_x, direction * unit_y * zoom_y, (origin_y - top) * zoom_y

    def to_image(self, points: NDArray[np.float64], image: Size) -> NDArray[np.float64]:
        """(N, 2) points to pixels from the image's top-left. They may lie off the image."""
        scale_x, shift_x, scale_y, shift_y = self.transform(image)
        points = points * (scale_x, scale_y) + (shift_x, shift_y)
        if self.origin == "bottom-left":
            # Pixel i covers i to i+1 going up here, so the bottom edge belongs to the image.
            points[points[:, 1] == image[1], 1] = np.nextafter(image[1], 0)
        return points


def lie_on(pixels: NDArray[np.float64], image: Size) -> NDArray[np.bool_]:
    return np.asarray(((pixels >= 0) & (pixels < image)).all(1))
