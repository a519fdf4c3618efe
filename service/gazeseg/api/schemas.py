"""The OpenAPI description. Routes read and write their JSON themselves, and a test holds them to these shapes."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from gazeseg.request import Geometry

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_described: list[type[BaseModel]] = []


class SigmaRequest(Geometry):
    width: int = Field(ge=1, le=1_000_000)
    height: int = Field(ge=1, le=1_000_000)


class Shape(BaseModel, extra="forbid"):
    pass


class Sigma(Shape):
    sigma_px: int = Field(description="One degree of visual angle in image pixels, rounded.")
    pixels_per_degree: float
    assumed: dict[str, Any] = Field(description="The defaults that stood in for what was not sent.")


class Image(Shape):
    id: str
    width: int
    height: int


class RleMask(Shape):
    size: tuple[int, int] = Field(description="Height and width.")
    counts: str = Field(description="COCO's compressed run lengths.")


class PngMask(Shape):
    size: tuple[int, int]
    png: str = Field(description="An 8-bit grey PNG in base64.")


class ClassMap(PngMask):
    classes: list[str] = Field(description="A pixel's value is an index into these.")


class Polygon(Shape):
    exterior: list[tuple[float, float]]
    holes: list[list[tuple[float, float]]]


class PolygonMask(Shape):
    size: tuple[int, int]
    polygons: list[Polygon]


class Object(Shape):
    id: int
    mask: RleMask | PngMask | PolygonMask
    bbox: tuple[int, int, int, int] = Field(description="x, y, width and height.")
    area: int
    score: float
    fixations: list[int] = Field(description="Indices into the fixations.")
    duration_ms: float = Field(description="The sum of those fixations' durations.")
    clicked: bool
    label: str | None = Field(None, description="Its class, from a model that has classes.")


class Ignored(Shape):
    off_image: int
    invalid: int


class Segmentation(Shape):
    image_id: str
    model: str
    width: int
    height: int
    sigma_px: int
    assumed: dict[str, Any]
    mask: RleMask | PngMask | PolygonMask = Field(description="The union of the objects.")
    objects: list[Object]
    background_fixations: list[int]
    ignored: Ignored
    density: PngMask | None = None
    class_map: ClassMap | None = None


class SessionId(Shape):
    id: str


class Events(Shape):
    events: list[dict[str, Any]] = Field(description="Each has `n`, its number in the session, and a `type`.")


class SessionFixation(Shape):
    start_ms: float
    duration_ms: float
    x: float
    y: float
    object: int | None
    image_id: str


class SessionIgnored(Ignored):
    late: int


class Session(Segmentation):
    ignored: SessionIgnored
    fixations: list[SessionFixation]
    last_event: int


class Study(Shape):
    """Each table is a list of rows, with the columns of its CSV file."""

    fixations: list[dict[str, Any]]
    metrics: list[dict[str, Any]]
    summary: list[dict[str, Any]]
    transitions: list[dict[str, Any]]
    quality: list[dict[str, Any]]
    aois: dict[str, Any] = Field(description="In COCO form.")
    notes: list[str] = Field(description="What was left out or assumed.")


class Model(Shape):
    name: str
    version: str
    family: str
    description: str
    classes: list[str]
    loaded: bool


class Models(Shape):
    default: str
    provider: str | None = Field(description="ONNX Runtime's provider in the workers; null if there is none.")
    precision: str | None
    models: list[Model]


class Health(Shape):
    status: str


class Problem(Shape):
    code: str
    message: str


class Error(Shape):
    error: Problem
    events: list[dict[str, Any]] | None = Field(None, description="For a session's message: its `error` event.")


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The message names what to change."},
    "503": {"model": Error, "description": "Try again after `Retry-After` seconds."},
}
PNG = {"image/png": {"schema": _FILE}}


def json_body(schema: type[BaseModel], **examples: Any) -> dict[str, Any]:
    named = {name: {"summary": name.replace("_", " "), "value": value} for name, value in examples.items()}
    return _body({"application/json": {"schema": _reference(schema), "examples": named}})


def file_body(name: str) -> dict[str, Any]:
    return _body(
        {"multipart/form-data": {"schema": _form({name: _FILE})}, "application/octet-stream": {"schema": _FILE}}
    )


def form_body(name: str, schema: type[BaseModel], example: Any, optional: Sequence[str] = ()) -> dict[str, Any]:
    """With `optional` files, the request is optional too."""
    form = _form({name: _FILE, "request": _reference(schema) | {"example": example}, **dict.fromkeys(optional, _FILE)})
    form |= {"required": [name]} if optional else {}
    return _body(
        {"multipart/form-data": {"schema": form, "encoding": {"request": {"contentType": "application/json"}}}}
    )


def complete_openapi(app: FastAPI) -> None:
    generate = app.openapi

    def with_bodies() -> dict[str, Any]:
        document = generate()
        _, bodies = models_json_schema([(schema, "validation") for schema in _described], ref_template=_REFERENCE)
        document["components"]["schemas"].update(bodies["$defs"])
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"key": []}]
        return document

    app.openapi = with_bodies  # type: ignore[method-assign]


def _reference(schema: type[BaseModel]) -> dict[str, Any]:
    _described.append(schema)
    return {"$ref": _REFERENCE.format(model=schema.__name__)}


def _form(parts: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": parts, "required": list(parts), "additionalProperties": False}


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}
