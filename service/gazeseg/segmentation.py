"""What a caller gets back."""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.gaze.density import density_picture
from gazeseg.masks.formats import encode_mask, encode_picture
from gazeseg.masks.mask import Mask


@dataclass(frozen=True)
class ImageInfo:
    """An encoded image. While it holds the file's `data`, it outlasts the cache: the image is encoded again."""

    id: str
    width: int
    height: int
    data: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


@dataclass(frozen=True)
class SegmentedObject:
    id: int
    mask: Mask
    score: float
    fixations: list[int]  # indices into the request
    duration_ms: float = 0
    clicked: bool = False
    label: str | None = None  # its class, from a model that has classes

    @property
    def bbox(self) -> tuple[int, int, int, int]:
        return self.mask.bbox

    @property
    def area(self) -> int:
        return self.mask.area

    def to_dict(self, mask_format: str = "rle") -> dict[str, Any]:
        return {
            "id": self.id,
            "mask": encode_mask(self.mask, mask_format),
            "bbox": list(self.bbox),
            "area": self.area,
            "score": round(self.score, 3),
            "fixations": self.fixations,
            "duration_ms": self.duration_ms,
            "clicked": self.clicked,
        } | ({"label": self.label} if self.label else {})


@dataclass(frozen=True)
class Segmentation:
    image_id: str
    model: str
    width: int
    height: int
    sigma_px: int
    assumed: dict[str, Any]
    objects: list[SegmentedObject]
    background_fixations: list[int]
    ignored: dict[str, int]
    # The points that were used, in the image's pixels. Clicks have a third column: 1 if positive, else 0.
    fixation_points: NDArray[np.float64] = field(repr=False, compare=False)
    click_points: NDArray[np.float64] = field(repr=False, compare=False)
    classes: list[str] = field(default_factory=list)
    class_map: NDArray[np.uint8] | None = field(default=None, repr=False, compare=False)  # indices into `classes`

    @cached_property
    def mask(self) -> Mask:
        """The union of the objects."""
        return reduce(or_, (found.mask for found in self.objects), Mask(self.width, self.height))

    def density(self) -> Image.Image:
        """The fixation density map in 8-bit grey. Positive clicks count as fixations."""
        points = np.concatenate([self.fixation_points, self.click_points[self.click_points[:, 2] > 0, :2]])
        return density_picture(points, (self.width, self.height), self.sigma_px)

    def to_dict(self, mask_format: str = "rle", density: bool = False) -> dict[str, Any]:
        """The HTTP answer's JSON."""
        answer = {
            "image_id": self.image_id,
            "model": self.model,
            "width": self.width,
            "height": self.height,
            "sigma_px": self.sigma_px,
            "assumed": self.assumed,
            "mask": encode_mask(self.mask, mask_format),
            "objects": [found.to_dict(mask_format) for found in self.objects],
            "background_fixations": self.background_fixations,
            "ignored": self.ignored,
        }
        if density:
            answer["density"] = encode_picture(self.density())
        if self.class_map is not None:
            answer["class_map"] = encode_picture(Image.fromarray(self.class_map)) | {"classes": self.classes}
        return answer
