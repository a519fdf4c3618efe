"""The schemas of a segmentation's JSON. Answers are written from them, and so is the OpenAPI description."""

from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import MISSING


class Answer(BaseModel, extra="forbid"):
    pass


def optional(description: str) -> Any:
    """A field that is left out of the JSON while it is None."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class RleMask(Answer):
    size: tuple[int, int] = Field(description="Height and width.")
    counts: str = Field(description="COCO's compressed run lengths.")


class PngMask(Answer):
    size: tuple[int, int]
    png: str = Field(description="An 8-bit grey PNG in base64.")


class ClassMap(PngMask):
    classes: list[str] = Field(description="A pixel's value is an index into these.")


class Polygon(Answer):
    exterior: list[list[float]] = Field(description="Pairs of x and y.")
    holes: list[list[list[float]]]


class PolygonMask(Answer):
    size: tuple[int, int]
    polygons: list[Polygon]


class Outline(Answer):
    id: int
    mask: RleMask | PngMask | PolygonMask
    bbox: tuple[int, int, int, int] = Field(description="x, y, width and height.")
    area: int
    score: float | None = Field(description="Null for an AOI that was drawn.")
    clicked: bool
    name: str | None = optional("The name of one of a session's `aois`.")
    label: str | MISSING | None = Field(
        MISSING, description="One of `categories` or `examples`, and null if none fits; the kind of a part; or a class."
    )
    label_confidence: float | None = optional("From 0 to 1: in the label, or that none fits.")
    parent: int | None = optional("For a part, its whole's id.")


class Object(Outline):
    fixations: list[int] = Field(description="Indices into the fixations.")
    duration_ms: float = Field(description="The sum of those fixations' durations.")


class Ignored(Answer):
    off_image: int
    invalid: int
    late: int | None = optional("In a session: samples with a repeated or earlier time.")


class SessionFixation(Answer):
    start_ms: float
    duration_ms: float
    x: float
    y: float
    object: int | None
    name: str | None
    image_id: str
    part: int | None = optional("The deepest part of that object that it lay on.")
    unseen: bool | None = optional("With a camera: true if no frame could be used for it, so its object is not known.")


class Segmentation(Answer):
    image_id: str
    model: str
    width: int
    height: int
    sigma_px: int
    assumed: dict[str, Any] = Field(description="The defaults that stood in for what was not sent.")
    drift_px: tuple[float, float] | None = Field(description="The shift that was taken off the fixations, if any.")
    mask: RleMask | PngMask | PolygonMask = Field(
        description="The union of the objects, without people whom nobody looked at."
    )
    objects: list[Object]
    background_fixations: list[int]
    ignored: Ignored
    density: PngMask | None = optional("The fixation density map, if it was asked for.")
    class_map: ClassMap | None = optional("Every pixel's class, if it was asked for.")
    fixations: list[SessionFixation] | None = optional("In a session: those that have ended, on all of its images.")
    last_event: int | None = optional("In a session: the number of its latest event.")
