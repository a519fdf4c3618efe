"""The schemas that only HTTP has, and the OpenAPI description of the bodies that routes read themselves."""

from collections.abc import Sequence
from typing import Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from gazeseg.answers import Answer, optional
from gazeseg.live.events import AnyEvent
from gazeseg.request import Geometry

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_described: list[type[BaseModel]] = []


class SigmaRequest(Geometry):
    width: int = Field(ge=1, le=1_000_000)
    height: int = Field(ge=1, le=1_000_000)


class Sigma(Answer):
    sigma_px: int = Field(description="One degree of visual angle in image pixels, rounded.")
    pixels_per_degree: float
    assumed: dict[str, Any] = Field(description="The defaults that stood in for what was not sent.")


class Image(Answer):
    id: str
    width: int
    height: int


class SessionId(Answer):
    id: str


class Events(Answer):
    events: list[AnyEvent]


class Study(Answer):
    """Each table is a list of rows, with the columns of its CSV file."""

    fixations: list[dict[str, Any]]
    metrics: list[dict[str, Any]]
    summary: list[dict[str, Any]]
    transitions: list[dict[str, Any]]
    quality: list[dict[str, Any]]
    trials: list[dict[str, Any]]
    visits: list[dict[str, Any]]
    files: list[dict[str, Any]]
    windows: list[dict[str, Any]] | None = optional("With `window`.")
    timecourse: list[dict[str, Any]] | None = optional("With `bin_ms`.")
    categories: list[dict[str, Any]] | None = optional("Where an AOI has a category.")
    category_windows: list[dict[str, Any]] | None = optional("Likewise, with `window`.")
    category_summary: list[dict[str, Any]] | None = optional("Where an AOI has a category.")
    category_participants: list[dict[str, Any]] | None = optional("Likewise.")
    excluded: list[dict[str, Any]] | None = optional("Where trials were left out as asked.")
    drift: list[dict[str, Any]] | None = optional("With `correct_drift`.")
    aois: dict[str, Any] = Field(description="In COCO form.")
    notes: list[str] = Field(description="What was left out or assumed.")


class Problem(Answer):
    code: str
    message: str


class Job(Answer):
    id: str
    state: Literal["waiting", "running", "done", "failed"]
    task: str | None = Field(None, description="What it is doing, such as reading or following.")
    frames_done: int = Field(0, description="Of that task.")
    frames: int = 0
    seconds_left: float | None = Field(None, description="For that task.")
    error: Problem | None = None


class Model(Answer):
    name: str
    version: str
    family: str
    description: str
    classes: list[str]
    loaded: bool


class Models(Answer):
    default: str
    provider: str | None = Field(description="ONNX Runtime's provider in the workers; null if there is none.")
    precision: str | None
    models: list[Model]


class Health(Answer):
    status: str


class Error(Answer):
    error: Problem
    events: list[AnyEvent] | None = optional("For a session's message: its events, of which the last is the `error`.")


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


def form_body(
    name: str, schema: type[BaseModel], example: Any, optional: Sequence[str] = (), needed: Sequence[str] = ()
) -> dict[str, Any]:
    """With `optional` files, the request is optional too. `needed` are further files."""
    form = _form(
        {
            name: _FILE,
            "request": _reference(schema) | {"example": example},
            **dict.fromkeys((*needed, *optional), _FILE),
        }
    )
    form |= {"required": [name, *needed]} if optional else {}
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
