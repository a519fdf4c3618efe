"""AOIs as COCO files: ours, ours after editing, and those drawn in other tools."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as coco
from pydantic import BaseModel, Field, NonNegativeInt

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import Offset, Size
from gazeseg.masks.formats import encode_mask
from gazeseg.masks.mask import Mask, without_overlaps
from gazeseg.request import parse, parse_json
from gazeseg.study.aois import Aoi
from gazeseg.study.stimuli import key_of

FORMAT_VERSION = 1
_MOST_ANNOTATIONS = 2000
_LONGEST_OUTLINE = 2_000_000
Id = int | str


class _Rle(BaseModel):
    size: tuple[int, int]
    counts: str | list[NonNegativeInt]


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id | None = None
    segmentation: _Rle | list[list[Offset]] | None = None
    bbox: tuple[Offset, Offset, Offset, Offset] | None = None
    # Ours.
    aoi: Annotated[int, Field(ge=1, le=65_535)] | None = None
    name: str | None = None
    score: float | None = Field(None, allow_inf_nan=False)


class _Image(BaseModel):
    id: Id
    file_name: str
    width: int
    height: int


class _Category(BaseModel):
    id: Id
    name: str


class AoiFile(BaseModel):
    gazeseg_format: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []

    @classmethod
    def read(cls, data: bytes) -> "AoiFile":
        try:
            return parse(cls, parse_json(data))
        except InvalidRequest as error:
            raise InvalidRequest(f"--aois: not a COCO file that this release can read ({error})") from None

    def aois_of(self, stimulus: str, size: Size, is_only_stimulus: bool) -> list[Aoi]:
        """Annotations with the same `name` or `aoi` are one AOI. Where two overlap, the smaller gets the pixels."""
        images = [image for image in self.images if image.file_name == stimulus]
        images = images or [image for image in self.images if key_of(image.file_name) == key_of(stimulus)]
        images = images or (self.images if is_only_stimulus else [])
        if len(images) != 1:
            raise InvalidRequest(f"--aois: it has {len(images) or 'no'} images called {stimulus}")
        if (images[0].width, images[0].height) != size:
            raise InvalidRequest(
                f"--aois: its {stimulus} is {images[0].width}×{images[0].height}, but the image is {size[0]}×{size[1]}"
            )
        annotations = [annotation for annotation in self.annotations if annotation.image_id == images[0].id]
        if len(annotations) > _MOST_ANNOTATIONS:
            raise InvalidRequest(f"--aois: {stimulus} has over {_MOST_ANNOTATIONS:,} annotations")
        categories = {category.id: category.name for category in self.categories}
        uses = Counter(annotation.category_id for annotation in annotations)
        number = max((annotation.aoi or 0 for annotation in annotations), default=0)
        aois: list[Aoi] = []
        for annotation in annotations:
            mask, name = _mask_of(annotation, size), (annotation.name or "").strip()
            if twins := [
                at for at, aoi in enumerate(aois) if aoi.number == annotation.aoi or (name and aoi.name == name)
            ]:
                aois[twins[0]] = replace(aois[twins[0]], mask=aois[twins[0]].mask | mask)
                continue
            number += annotation.aoi is None
            if not name and annotation.aoi is None and (name := categories.get(annotation.category_id or 0, "")):
                name += f" {number}" * (uses[annotation.category_id] > 1)
            aois.append(Aoi(annotation.aoi or number, mask, name, annotation.score))
        masks = without_overlaps([aoi.mask for aoi in aois], [aoi.mask.area for aoi in aois])
        return [replace(aoi, mask=mask) for aoi, mask in zip(aois, masks, strict=True)]


def to_coco(stimuli: Mapping[str, tuple[Size, Sequence[Aoi]]], description: str) -> dict[str, Any]:
    content: dict[str, Any] = {"gazeseg_format": FORMAT_VERSION, "info": {"description": description}}
    content |= {"categories": [{"id": 1, "name": "aoi"}], "images": [], "annotations": []}
    for image_id, (name, ((width, height), aois)) in enumerate(stimuli.items(), 1):
        content["images"].append({"id": image_id, "file_name": name, "width": width, "height": height})
        for aoi in aois:
            content["annotations"].append(
                {"id": len(content["annotations"]) + 1, "image_id": image_id, "category_id": 1, "iscrowd": 0}
                | {"aoi": aoi.number, "name": aoi.name, "bbox": list(aoi.mask.bbox), "area": aoi.mask.area}
                | ({} if aoi.score is None else {"score": round(aoi.score, 3)})
                | {"segmentation": encode_mask(aoi.mask, "rle")}
            )
    return content


def _mask_of(annotation: _Annotation, size: Size) -> Mask:
    (width, height), shape = size, annotation.segmentation
    if not shape and annotation.bbox:
        x, y, across, down = annotation.bbox
        shape = [[x, y, x + across, y, x + across, y + down, x, y + down]]
    if isinstance(shape, list):
        if not shape or any(len(ring) < 6 or len(ring) % 2 for ring in shape):
            raise InvalidRequest("--aois: a polygon needs at least three pairs of x and y")
        if sum(np.abs(np.diff(np.reshape(ring, (-1, 2)), axis=0)).sum() for ring in shape) > _LONGEST_OUTLINE:
            raise InvalidRequest(f"--aois: an outline is over {_LONGEST_OUTLINE:,} pixels long")
        shape = _Rle(size=(height, width), counts=coco.merge(coco.frPyObjects(shape, height, width))["counts"].decode())
    if shape is None:
        raise InvalidRequest("--aois: an annotation has neither segmentation nor bbox")
    runs = _runs(shape.counts) if isinstance(shape.counts, str) else shape.counts
    if shape.size != (height, width) or sum(runs) != width * height or min(runs) < 0:
        raise InvalidRequest(f"--aois: a mask's run lengths do not fit a {width}×{height} image")
    return Mask.from_flips(np.cumsum(runs[: len(runs) // 2 * 2], dtype=np.int64), width, height)


def _runs(counts: str) -> list[int]:
    """COCO's compressed counts. pycocotools gives only pixels, and trusts a file that may be damaged."""
    runs: list[int] = []
    run = shift = 0
    for character in counts:
        bits = ord(character) - 48
        run, shift = run | (bits & 31) << shift, shift + 5
        if not bits & 32 or shift > 40:
            run -= (bits & 16 > 0) << shift
            runs.append(run + (runs[-2] if len(runs) > 2 else 0))
            run = shift = 0
    return runs
