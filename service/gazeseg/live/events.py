"""The schemas of a session's events."""

from typing import Literal

from gazeseg.answers import Answer, Outline, SessionFixation, optional


class Event(Answer):
    n: int = 0  # its number in the session
    type: str


class ObjectEvent(Outline, Event):
    type: Literal["object"] = "object"
    object: int
    name: str | None = None
    image_id: str
    t_ms: float | None = optional("With a camera: the time of the frame that the mask is in.")


class GazeEvent(Event):
    type: Literal["enter", "dwell", "leave"]
    object: int
    name: str | None
    t_ms: float
    label: str | None = optional("Its label, once it has one.")
    parent: int | None = optional("For a part, its whole's id.")


class LeaveEvent(GazeEvent):
    type: Literal["leave"] = "leave"
    to: int | None
    to_name: str | None


class LabelEvent(Event):
    type: Literal["label"] = "label"
    object: int
    name: str | None
    label: str | None
    label_confidence: float | None


class FixationEvent(SessionFixation, Event):
    type: Literal["fixation"] = "fixation"


class ViewEvent(Event):
    type: Literal["view"] = "view"
    image_id: str
    width: int
    height: int
    sigma_px: int


class ErrorEvent(Event):
    type: Literal["error"] = "error"
    code: str
    message: str


AnyEvent = ObjectEvent | LeaveEvent | GazeEvent | LabelEvent | FixationEvent | ViewEvent | ErrorEvent
