"""Which objects to follow through a video, whatever the interface."""

import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, model_validator

from gazeseg.core.aoi_file import HIGHEST_NUMBER, CocoRle
from gazeseg.errors import InvalidRequest
from gazeseg.masks.mask import Mask, masks_in
from gazeseg.request import MAX_CLICKS, Body, Click, Detail

MOST_OBJECTS = 64
_MOST_PROMPTS = 1000
_WHITE = (255, 65_535)


class Prompt(Body):
    """One object in one frame. Prompts with the same `name` or `id` are one object, and a later one corrects it."""

    frame: int = Field(0, ge=0, description="From 0.")
    clicks: list[Click] = Field([], max_length=MAX_CLICKS, description="In the pixels of the upright video.")
    mask: CocoRle | None = None
    id: int | None = Field(None, ge=1, le=HIGHEST_NUMBER, description="By default, the lowest that is free.")
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None

    @model_validator(mode="after")
    def _check_one_outline(self) -> Self:
        if any(click.positive for click in self.clicks) == (self.mask is not None):
            raise ValueError("give either clicks, of which one must be positive, or a mask")
        return self


class TrackRequest(Body):
    objects: list[Prompt] = Field(min_length=1, max_length=_MOST_PROMPTS)
    model: str | None = Field(None, description="The one that outlines what is clicked.")
    detail: Detail = "fine"


def with_run_lengths(prompt: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The library takes a `Mask`, an array or a file too. A label image is a prompt for each of its numbers."""
    given = prompt.get("mask")
    if given is None or isinstance(given, Mapping):
        return [dict(prompt)]
    labels = _labels_in(Path(given)) if isinstance(given, str | PathLike) else np.asarray(given)
    if labels.ndim != 2 or labels.dtype.kind not in "biu" or labels.min(initial=0) < 0:
        raise InvalidRequest("mask: should be (height, width), of booleans or of objects' numbers")
    values = np.unique(labels[labels > 0])
    # A soft edge is many values, each in a line one pixel wide.
    is_solid = (
        (labels[1:, 1:] == labels[:-1, 1:]) & (labels[1:, 1:] == labels[1:, :-1]) & (labels[1:, 1:] == labels[:-1, :-1])
    )
    is_soft = len(values) > 2 and np.isin(values, labels[1:, 1:][is_solid]).mean() < 0.5
    if is_soft or not 0 < len(values) <= MOST_OBJECTS:
        problem = "is empty" if not len(values) else f"has {len(values)} values: save it with hard edges, as a PNG"
        raise InvalidRequest(f"mask: the one for frame {prompt.get('frame', 0)} {problem}")
    has_numbers = labels.dtype != bool and not (len(values) == 1 and values[0] in _WHITE)
    if len(values) > 1 and (prompt.get("name") or prompt.get("id")):
        raise InvalidRequest(f"mask: it holds {len(values)} objects, so it can have no name or id")
    return [
        ({"id": number} if has_numbers else {}) | dict(prompt) | {"mask": _run_lengths(mask)}
        for number, mask in masks_in(labels.astype(np.int64), 0, 0, *labels.shape[::-1]).items()
    ]


def _run_lengths(mask: Mask) -> dict[str, Any]:
    return {"size": (mask.height, mask.width), "counts": mask.counts}


def _labels_in(path: Path) -> NDArray[Any]:
    """Colours have no numbers, so a picture in colour must show one object."""
    data = path.read_bytes()
    try:
        image = Image.open(io.BytesIO(data), formats=("PNG", "BMP", "TIFF"))
        if image.mode in ("1", "L", "P", "I", "I;16"):
            return np.asarray(image)
        pixels = np.asarray(image.convert("RGBA"))
    except OSError, ValueError, Image.DecompressionBombError:
        raise InvalidRequest(f"mask: {path} is not a whole PNG, BMP or TIFF file") from None
    if (pixels[..., 3] < 255).any():
        return pixels[..., 3] > 127
    if (pixels[..., :3] == pixels[..., :1]).all():
        return pixels[..., 0]
    is_coloured = pixels[..., :3].any(2)
    if (pixels[is_coloured] != pixels[is_coloured][0]).any():
        raise InvalidRequest(f"mask: {path} has several colours: save one object on black, or numbers as grey values")
    return is_coloured
