"""What a session takes: its options, and then messages."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator, with_config
from typing_extensions import TypedDict

from gazeseg.errors import GazesegError
from gazeseg.gaze.detector import Method
from gazeseg.gaze.frames import Frame
from gazeseg.gaze.viewing import Viewing
from gazeseg.request import MAX_CLICKS, Body, Click, Geometry, MaskFormat, Point, parse, parse_json, refuse_too_many

MAX_SAMPLES = 50_000
MAX_FIXATIONS = 10_000

Time = Annotated[float, Field(ge=-1e16, le=1e16, allow_inf_nan=False, description="On the sender's clock.")]


class SessionOptions(Geometry):
    image_id: str
    model: str | None = None
    mask_format: MaskFormat = "rle"
    dwell_ms: float = Field(800, gt=0, le=600_000, description="How long a look takes to select an object.")
    detector: Method = "auto"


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
    image_id: str | None = None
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


# As JSON, or as `read_message` gave it.
Incoming = bytes | str | Message | GazesegError


def read_message(incoming: Incoming) -> Message | GazesegError:
    """Gives the error rather than raise it, since a bad message takes its turn among the good ones."""
    if not isinstance(incoming, bytes | str):
        return incoming
    try:
        fields = parse_json(incoming)
        refuse_too_many(fields, samples=MAX_SAMPLES, fixations=MAX_FIXATIONS, clicks=MAX_CLICKS)
        return parse(Message, fields)
    except GazesegError as error:
        return error
