"""AOIs as COCO files: ours, ours after editing, and those drawn in other tools."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

import numpy as np
from pycocotools import mask as coco
from pydantic import BaseModel, Field, NonNegativeInt, field_validator, model_validator

from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene, whole_of
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import Offset, Size
from gazeseg.masks.formats import decode_rle, encode_mask
from gazeseg.masks.mask import Mask
from gazeseg.names import best_matches
from gazeseg.request import parse, parse_json

# A file without a video is written in the earlier format, which more releases read.
PICTURE_FORMAT, VIDEO_FORMAT = 2, 3
GLASSES_FORMAT = 4
MOST_ANNOTATIONS = 4000
# The most that a label image's 16 bits hold.
HIGHEST_NUMBER = 65_535
_LONGEST_OUTLINE = 2_000_000
_DEEPEST_PART = 16
_NO_CATEGORY = "aoi"  # COCO needs one for every annotation
Id = int | str


class CocoRle(BaseModel):
    size: tuple[int, int]
    counts: str | list[NonNegativeInt]


class CocoAnnotation(BaseModel):
    id: Any = None
    image_id: Id
    category_id: Id | None = None
    segmentation: CocoRle | list[list[Offset]] | None = None
    bbox: tuple[Offset, Offset, Offset, Offset] | tuple[()] | None = None
    iscrowd: Any = None
    attributes: Any = None  # CVAT's
    # Ours.
    aoi: Annotated[int, Field(ge=1, le=HIGHEST_NUMBER)] | None = None
    name: str | None = None
    parent: int | None = None
    score: float | None = Field(None, allow_inf_nan=False)
    part_kind: str | None = None
    model_label: str | None = None
    label_confidence: float | None = Field(None, ge=0, le=1)
    track: list[tuple[int, int, str]] | None = None  # in a video: first frame, end, and run lengths

    @field_validator("segmentation", mode="before")
    @classmethod
    def _listed(cls, outline: Any) -> Any:
        """Some tools write a single polygon without the list around it."""
        is_flat = isinstance(outline, list) and outline and not isinstance(outline[0], list)
        return [outline] if is_flat else outline


class CocoImage(BaseModel):
    id: Id
    file_name: str
    width: int
    height: int
    # Ours.
    model: str | None = None
    edited: bool = False
    face_finder: str | None = None  # the model, if its faces have been looked for
    last_number: int = Field(0, ge=0, le=HIGHEST_NUMBER)
    before_edits: dict[int, tuple[float, float] | tuple[float, float, int]] | None = None  # a point in each AOI
    frames: int | None = None  # of a video, whose points also have their frame
    tracker: str | None = None


class CocoCategory(BaseModel):
    id: Id
    name: str
    isthing: Any = True


class AoiFile(BaseModel):
    gazeseg_format: int = Field(PICTURE_FORMAT, le=VIDEO_FORMAT)
    margin_deg: float | None = Field(None, ge=0, le=45)  # ours; the outlines are without it
    info: Any = None
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory] = []

    @model_validator(mode="after")
    def _migrate_from_format_1(self) -> Self:
        """It named its model in the description."""
        description = str(self.info.get("description")) if isinstance(self.info, dict) else ""
        if self.gazeseg_format == 1 and (match := re.search("labelled by the model (.+)", description)):
            for image in self.images:
                image.model = match[1]
        return self

    @classmethod
    def read(cls, data: bytes) -> AoiFile:
        try:
            fields = parse_json(data)
            if isinstance(fields, dict) and fields.get("gazeseg_format") == GLASSES_FORMAT:
                raise InvalidRequest("it is a head-worn study's, whose AOIs are on no one picture")
            return parse(cls, fields)
        except InvalidRequest as error:
            raise InvalidRequest(f"aois: not a COCO file that this release can read ({error})") from None

    def scene_of(self, stimulus: str | None, size: Size, most: int = MOST_ANNOTATIONS) -> Scene:
        """With one AOI drawn within another as its part."""
        if (image := self.image_for(stimulus, size)).frames is not None:
            raise InvalidRequest(f"aois: its {image.file_name} is a video, and this is a picture")
        return nested(self.objects_of(stimulus, size, most))

    def objects_of(
        self, stimulus: str | None, size: Size, most: int = MOST_ANNOTATIONS, without_faces: bool = False
    ) -> list[SceneObject]:
        """Annotations with the same `name` or `aoi` are one AOI. A stimulus needs no name if the file has one image.

        `without_faces` leaves out the faces and features that we found.
        """
        image = self.image_for(stimulus, size)
        annotations = [annotation for annotation in self.annotations if str(annotation.image_id) == str(image.id)]
        if without_faces:
            annotations = [annotation for annotation in annotations if not annotation.part_kind]
        if len(annotations) > most:
            raise InvalidRequest(f"aois: {image.file_name} has over {most:,} annotations")
        check_in_pixels(annotations, image)
        categories = {str(category.id): category.name.strip() for category in self.categories}
        uses = Counter(annotation.category_id for annotation in annotations)
        taken = {annotation.aoi for annotation in annotations if annotation.aoi}
        aois: dict[int, SceneObject] = {}
        numbers_by_name: dict[str, int] = {}
        for annotation in annotations:
            shape, name = shape_of(annotation, size), (annotation.name or "").strip()
            number = numbers_by_name.get(name) or annotation.aoi or next_number(taken)
            taken.add(number)
            if name:
                numbers_by_name[name] = number
            if number in aois:
                aois[number].shape |= shape
                aois[number].name = aois[number].name or name or None
                continue
            category = categories.get(str(annotation.category_id))
            if not name and annotation.aoi is None and category:
                name = category
                if uses[annotation.category_id] > 1:
                    name += f" {number}"
            aois[number] = SceneObject(
                number,
                shape,
                "drawn",
                annotation.score,
                name or None,
                label=annotation.model_label or annotation.part_kind,
                label_confidence=annotation.label_confidence,
                category=category if category and category != _NO_CATEGORY else None,
                parent=annotation.parent,
                part_kind=annotation.part_kind,
            )
        return list(aois.values())

    def images_called(self, stimulus: str) -> list[CocoImage]:
        exact = [image for image in self.images if image.file_name == stimulus]
        names = best_matches(stimulus, (image.file_name for image in self.images))
        return exact or [image for image in self.images if image.file_name in names]

    def image_for(self, stimulus: str | None, size: Size) -> CocoImage:
        images = self.images if stimulus is None else self.images_called(stimulus)
        if stimulus is None and len(images) != 1:
            raise InvalidRequest(f"aois: it has {len(images)} images, so say which this is with `stimulus`")
        if len(images) > 1:
            raise InvalidRequest(f"aois: it has {len(images)} images called {stimulus}")
        if not images:
            names = ", ".join(image.file_name for image in self.images[:5]) + (" …" if len(self.images) > 5 else "")
            raise InvalidRequest(
                f"aois: it has no image called {stimulus}, only {names or 'none'}. "
                "If that is the same picture, change its file_name"
            )
        image = images[0]
        if (image.width, image.height) != size:
            raise InvalidRequest(
                f"aois: its {image.file_name} is {image.width}×{image.height}, but the image is {size[0]}×{size[1]}"
            )
        return image


def nested(aois: Sequence[SceneObject], moving: Collection[int] = ()) -> Scene:
    """Each that names no parent, or one that is gone, becomes a part of what it lies within."""
    by_number = {aoi.id: aoi for aoi in aois}
    still = [aoi for aoi in aois if aoi.id not in moving]
    for aoi in aois:
        if aoi.parent not in by_number:
            aoi.parent = None if aoi.id in moving else whole_of(aoi.shape, still)
    for aoi in aois:
        whole, depth = aoi, 0
        while whole.parent is not None:
            whole, depth = by_number[whole.parent], depth + 1
            if depth > _DEEPEST_PART:
                raise InvalidRequest(f"aois: AOI {aoi.title} is its own part, or lies over {_DEEPEST_PART} parts deep")
    return Scene(aois)


def shape_of_polygons(rings: list[list[float]], size: Size) -> Mask:
    """Each is x, y, x, y and so on."""
    if any(len(ring) < 6 or len(ring) % 2 for ring in rings):
        raise InvalidRequest("aois: a polygon needs at least three pairs of x and y")
    if sum(np.abs(np.diff(np.reshape(ring, (-1, 2)), axis=0)).sum() for ring in rings) > _LONGEST_OUTLINE:
        raise InvalidRequest(f"aois: an outline is over {_LONGEST_OUTLINE:,} pixels long")
    return decode_rle(**coco.merge(coco.frPyObjects(rings, size[1], size[0])))


def box_ring(x: float, y: float, width: float, height: float) -> list[float]:
    return [x, y, x + width, y, x + width, y + height, x, y + height]


def ellipse_ring(x: float, y: float, width: float, height: float) -> list[float]:
    """The one that fills this box."""
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return (
        np.column_stack([x + width * (1 + np.cos(angles)) / 2, y + height * (1 + np.sin(angles)) / 2]).ravel().tolist()
    )


def empty_aois(scene: Scene) -> list[str]:
    """A sentence on each AOI that has no pixels of its own."""
    return [
        f"AOI {aoi.title} {'is wholly covered by other AOIs' if aoi.shape.area else 'has no pixel on the image'}"
        for aoi in scene.objects.values()
        if not aoi.area
    ]


def next_number(taken: Collection[int]) -> int:
    """The one after the highest, or where that would be too high, the lowest that is free."""
    number = max(taken, default=0) + 1
    if number <= HIGHEST_NUMBER:
        return number
    return next(free for free in range(1, HIGHEST_NUMBER) if free not in taken)


def to_coco(stimuli: Mapping[str, tuple[Size, Sequence[SceneObject]]], description: str) -> dict[str, Any]:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories = {_NO_CATEGORY: 1}
    for image_id, (name, ((width, height), aois)) in enumerate(stimuli.items(), 1):
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for aoi in aois:
            annotation: dict[str, Any] = {"id": len(annotations) + 1, "image_id": image_id}
            category = categories.setdefault(aoi.category or _NO_CATEGORY, len(categories) + 1)
            annotation |= {"category_id": category, "iscrowd": 0, "aoi": aoi.id, "name": aoi.name or ""}
            if aoi.parent is not None:
                annotation["parent"] = aoi.parent
            annotation |= {"bbox": list(aoi.bbox), "area": aoi.area}
            if aoi.score is not None:
                annotation["score"] = round(aoi.score, 3)
            if aoi.part_kind:
                annotation["part_kind"] = aoi.part_kind
            if aoi.label_confidence is not None:
                annotation |= {"model_label": aoi.label, "label_confidence": aoi.label_confidence}
            annotation["segmentation"] = encode_mask(aoi.mask, "rle").model_dump(mode="json")
            annotations.append(annotation)
    return {
        "gazeseg_format": PICTURE_FORMAT,
        "info": {"description": description},
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "images": images,
        "annotations": annotations,
    }


def check_in_pixels(annotations: Sequence[CocoAnnotation], image: CocoImage) -> None:
    coordinates = [value for annotation in annotations for ring in _rings(annotation) for value in ring]
    if coordinates and min(coordinates) >= -1 and 0 < max(coordinates) <= 2 < min(image.width, image.height):
        raise InvalidRequest(
            f"aois: the coordinates on {image.file_name} look like 0..1, but COCO's are pixels: "
            f"multiply x by {image.width} and y by {image.height}"
        )


def _rings(annotation: CocoAnnotation) -> list[list[float]]:
    """Its polygons, or else its box as one. Run lengths have none."""
    if isinstance(annotation.segmentation, CocoRle):
        return []
    if annotation.segmentation:
        return annotation.segmentation
    which = f"annotation {annotation.id or 'with no id'} on image {annotation.image_id}"
    if not annotation.bbox:
        raise InvalidRequest(f"aois: {which} has neither segmentation nor bbox")
    if isinstance(annotation.attributes, dict) and annotation.attributes.get("rotation"):
        raise InvalidRequest(f"aois: {which} is a rotated box: export it as a polygon")
    return [box_ring(*annotation.bbox)]


def shape_of(annotation: CocoAnnotation, size: Size) -> Mask:
    (width, height), outline = size, annotation.segmentation
    if isinstance(outline, CocoRle):
        if outline.size == (height, width):
            with suppress(ValueError):
                return decode_rle(outline.size, outline.counts)
        raise InvalidRequest(f"aois: a mask's run lengths do not fit a {width}×{height} image")
    return shape_of_polygons(_rings(annotation), size)
