"""What a session remembers between messages. It is small, and stays so, since every message rewrites it."""

from pydantic import BaseModel

from gazeseg.core.visits import NestedVisits
from gazeseg.gaze.detector import Detector
from gazeseg.live.messages import SessionOptions
from gazeseg.live.scenes import Setting
from gazeseg.live.senders import Senders


class State(BaseModel):
    options: SessionOptions
    size: tuple[int, int]
    has_image: bool = True  # False from a refused change of image until the next change
    has_aois: bool = False
    detector: Detector
    visits: NestedVisits
    fixated: list[int] = []  # the open fixation's object, and its parts down to the deepest
    is_unseen: bool = False  # the open fixation had no frame of the scene camera that could be used
    asked_again: float | None = None  # the start of the latest fixation for which a second frame was tried
    earlier: list[tuple[float, float]] = []  # the latest fixations on this image
    scenes: dict[str, Setting] = {}  # by image id, the oldest first
    senders: Senders = Senders()
    last_event: int = 0
    last_object: int = 0
    fixation_count: int = 0
    off_image: int = 0
    invalid: int = 0
