"""What a session takes: its options, and then messages."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypedDict

from pydantic import ConfigDict, Field, FiniteFloat, model_validator, with_config

from gazeseg.core.aoi_file import AoiFile
from gazeseg.errors import GazesegError, TooLarge
from gazeseg.gaze.detector import Method
from gazeseg.gaze.frames import FARTHEST, Frame, Transform
from gazeseg.gaze.lens import ASSUMED_WIDTH_DEG, Calibration, Lens
from gazeseg.gaze.viewing import Viewing
from gazeseg.request import (
    MAX_CLICKS,
    Asking,
    Body,
    Click,
    Detail,
    MaskFormat,
    Point,
    parse,
    parse_json,
    refuse_too_many,
)

MAX_SAMPLES = 50_000
MAX_FIXATIONS = 10_000
LATEST_TIME_MS = 1e16

Time = Annotated[
    float, Field(ge=-LATEST_TIME_MS, le=LATEST_TIME_MS, allow_inf_nan=False, description="On the sender's clock.")
]
Side = Annotated[int, Field(ge=64, le=4096)]
Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Stimulus = Annotated[str, Field(max_length=255, description="The image's name in `aois`.")]


class SceneCamera(Body):
    """A head-worn tracker's. Give its calibration, as OpenCV has it, or else how wide it sees."""

    size: tuple[Side, Side] = Field(description="Of its frames: width and height.")
    width_deg: float = Field(ASSUMED_WIDTH_DEG, ge=10, le=200)
    matrix: tuple[Row, Row, Row] | None = None
    distortion: list[FiniteFloat] = Field([], max_length=14)
    fisheye: bool = False

    @property
    def lens(self) -> Lens:
        return Lens(self.width_deg, self.matrix and Calibration.of(self.matrix, self.distortion, self.fisheye))

    @model_validator(mode="after")
    def _check_calibration(self) -> Self:
        self.lens.calibration_for(self.size)
        return self


class SessionOptions(Asking):
    image_id: str = ""
    camera: SceneCamera | None = Field(None, description="In place of an image: gaze is in this camera's frames.")
    model: str | None = None
    mask_format: MaskFormat = "rle"
    dwell_ms: float = Field(800, gt=0, le=600_000, description="How long a look takes to select an object.")
    detector: Method = "auto"
    detail: Detail = Field("fast", description="`fine` sends an object again, more exactly, once its fixation ends.")
    # It is left out of the state, which must stay small.
    aois: AoiFile | None = Field(None, exclude=True, description="Named targets, as a COCO file's content.")
    stimulus: Stimulus | None = None
    only_aois: bool = Field(False, description="Find no other objects.")
    id: str | None = Field(None, pattern="^[0-9a-f]{32}$", description="To start a lost session again under its id.")

    @model_validator(mode="after")
    def _check_view(self) -> Self:
        if not self.image_id and not self.camera:
            raise ValueError("give image_id, or camera for a head-worn tracker")
        viewing = self.viewing.model_dump(exclude={"pixels_per_degree", "accuracy_deg"})
        needs = {"aois": self.aois, "parts": self.parts, **viewing}
        needs |= {"frame.screen": self.frame.screen, "frame.image_rect": self.frame.image_rect}
        if self.camera and (unfit := [name for name, value in needs.items() if value]):
            raise ValueError(f"{unfit[0]} is for a session on an image, and not with a camera")
        return self


@with_config(ConfigDict(extra="forbid"))
class Sample(TypedDict):
    """Null or NaN coordinates mean that the eye was lost."""

    t_ms: Time
    x: float | None
    y: float | None


class TimedFixation(Point):
    start_ms: Time
    duration_ms: float = Field(ge=0, le=1e12)


class Message(Body):
    """Its parts apply in the order in which they are listed here."""

    seq: int | None = Field(None, ge=0, le=2**53, description="The sender's counter, so that a repeat counts once.")
    sender: str = Field("", max_length=64, description="Tells apart senders that each count `seq`.")
    image_id: str | None = Field(None, min_length=1)
    stimulus: Stimulus | None = None
    aois: AoiFile | None = Field(None, description="Replaces the session's file, and this image's targets.")
    frame: Frame | None = None
    viewing: Viewing | None = None
    samples: list[Sample] = []
    fixations: list[TimedFixation] = []
    clicks: list[Click] | None = None
    object: int | None = Field(None, description="The object that `clicks` refine. Without it they start a new one.")
    replace: bool = Field(False, description="`clicks` replace the object's earlier ones. With none, it is removed.")
    flush: bool = Field(False, description="End the open fixation.")

    @model_validator(mode="after")
    def _check_clicks(self) -> Self:
        if self.object is not None and self.clicks is None:
            raise ValueError("object needs clicks")
        if self.replace and self.object is None:
            raise ValueError("replace needs object")
        if self.clicks and (self.object is None or self.replace) and not any(click.positive for click in self.clicks):
            raise ValueError("clicks describe one object, so at least one must be positive")
        return self


@dataclass
class Unreadable:
    """A bad message takes its turn among the good ones. It is acknowledged too, and may be a change of image."""

    error: GazesegError
    seq: int | None = None
    image_id: Any = None


# As JSON, or as `read_message` gave it.
Incoming = bytes | str | Message | Unreadable


def read_message(incoming: Incoming, most_bytes: int) -> Message | Unreadable:
    if not isinstance(incoming, bytes | str):
        return incoming
    too_large = TooLarge(f"message: over the limit of {most_bytes / 1e6:g} MB") if len(incoming) > most_bytes else None
    try:
        fields = parse_json(incoming)
    except GazesegError as error:
        return Unreadable(too_large or error)
    return _unreadable(fields, too_large) if too_large else message_from(fields)


def message_from(fields: Any) -> Message | Unreadable:
    try:
        refuse_too_many(fields, samples=MAX_SAMPLES, fixations=MAX_FIXATIONS, clicks=MAX_CLICKS)
        return parse(Message, fields)
    except GazesegError as error:
        return _unreadable(fields, error)


def _unreadable(fields: Any, error: GazesegError) -> Unreadable:
    if not isinstance(fields, dict):
        return Unreadable(error)
    seq = fields.get("seq")
    return Unreadable(error, seq if isinstance(seq, int) else None, fields.get("image_id"))


def place_of(sample: Sample, transform: Transform) -> tuple[float, float]:
    """In the image's pixels; NaN where the eye was lost."""
    x, y = sample["x"], sample["y"]
    if x is None or y is None or not abs(x) + abs(y) < FARTHEST:
        return math.nan, math.nan
    return transform.apply(x, y)
