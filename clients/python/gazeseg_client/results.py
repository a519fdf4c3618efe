"""What the server answers. Masks are decoded when they are first read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


class GazesegError(Exception):
    """`code` is the server's, or one of the client's own: `unreachable`, `timed_out` or `session_lost`."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status
        self.retry_after_s: float = 0

    @property
    def is_passing(self) -> bool:
        return self.status in (None, 429, 502, 503, 504)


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
        if "mask" not in self.json:
            raise AttributeError("only events of type object have a mask")
        return decode_mask(self.json["mask"]["counts"], *self.json["mask"]["size"])


class SegmentedObject(_Fields):
    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json)
        self.id: int = json["id"]
        self.bbox: tuple[int, int, int, int] = tuple(json["bbox"])
        self.area: int = json["area"]
        self.score: float | None = json["score"]
        self.fixations: list[int] = json["fixations"]
        self.duration_ms: float = json["duration_ms"]
        self.name: str | None = json.get("name")
        self.label: str | None = json.get("label")
        self.label_confidence: float | None = json.get("label_confidence")
        self.parent: int | None = json.get("parent")


class Segmentation(_Fields):
    """`mask` is the union of the objects. `fixations` is filled only for a session."""

    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json)
        self.sigma_px: int = json["sigma_px"]
        self.drift_px: list[float] | None = json["drift_px"]
        self.objects = [SegmentedObject(found) for found in json["objects"]]
        self.background_fixations: list[int] = json["background_fixations"]
        self.ignored: dict[str, int] = json["ignored"]
        self.fixations: list[dict[str, Any]] = json.get("fixations", [])


class Event(_Fields):
    """Fields are attributes, as in `event.t_ms`. `object`, `name`, `label` and `parent` are None if it has none."""

    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json)
        self.n: int = json["n"]
        self.type: str = json["type"]
        self.object: int | None = json.get("object")
        self.name: str | None = json.get("name")
        self.label: str | None = json.get("label")
        self.parent: int | None = json.get("parent")

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["json"][name]
        except KeyError:
            raise AttributeError(f"this event has no {name}") from None

    def __getitem__(self, name: str) -> Any:
        return self.json[name]


def decode_mask(counts: str, height: int, width: int) -> NDArray[np.bool_]:
    runs = _run_lengths(counts)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T


def _run_lengths(counts: str) -> list[int]:
    """From COCO's compressed form: five bits a character, where bit 5 says that more follow and bit 4 is the sign."""
    runs: list[int] = []
    run = shift = 0
    for character in counts.encode():
        bits = character - 48
        run |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            if bits & 16:
                run -= 1 << shift
            runs.append(run + runs[-2] if len(runs) > 2 else run)
            run = shift = 0
    return runs
