"""What the server answers. Masks are decoded when they are first read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco


class GazesegError(Exception):
    """`code` is the server's, or `unreachable`."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


@dataclass(frozen=True)
class Image:
    """It keeps the file, to upload it again if it expires."""

    id: str
    width: int
    height: int
    data: bytes = field(repr=False)


class _Fields:
    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.json.items() if name not in ("mask", "objects"))
        return f"{type(self).__name__}({', '.join(shown)})"

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """(height, width)."""
        return coco.decode(self.json["mask"]).view(np.bool_)


class SegmentedObject(_Fields):
    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json)
        self.id: int = json["id"]
        self.bbox: tuple[int, int, int, int] = tuple(json["bbox"])
        self.area: int = json["area"]
        self.score: float = json["score"]
        self.fixations: list[int] = json["fixations"]
        self.duration_ms: float = json["duration_ms"]
        self.label: str | None = json.get("label")


class Segmentation(_Fields):
    """`mask` is the union of the objects. `fixations` is filled only for a session."""

    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json)
        self.sigma_px: int = json["sigma_px"]
        self.objects = [SegmentedObject(found) for found in json["objects"]]
        self.background_fixations: list[int] = json["background_fixations"]
        self.ignored: dict[str, int] = json["ignored"]
        self.fixations: list[dict[str, Any]] = json.get("fixations", [])


class Event(_Fields):
    """Events of type `object` have a `mask`. Other fields are read by name, as in `event["t_ms"]`."""

    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json)
        self.n: int = json["n"]
        self.type: str = json["type"]
        self.object: int | None = json.get("object")

    def __getitem__(self, name: str) -> Any:
        return self.json[name]
