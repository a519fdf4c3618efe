"""What a session remembers between messages. It is small, and stays so, since every message rewrites it."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.detector import Detector
from gazeseg.live.messages import SessionOptions

_SEQ_WINDOW = 4096
_ANSWERS_KEPT = 8


@dataclass(slots=True)
class Visit:
    """An unbroken stay on one object."""

    object: int
    since_ms: float
    until_ms: float
    selected: bool = False


@dataclass(slots=True)
class Sender:
    """Which `seq` numbers have come: the highest, and the gaps below it."""

    highest: int = -1
    gaps: list[tuple[int, int]] = field(default_factory=list)  # ranges without their ends
    answers: list[tuple[int, int, int]] = field(
        default_factory=list
    )  # seq, and the events after one number up to another

    def has_sent(self, seq: int) -> bool:
        if seq < self.highest - _SEQ_WINDOW:
            raise InvalidRequest(
                f"seq: over {_SEQ_WINDOW} behind this sender's highest. To count anew, name a new sender"
            )
        return seq <= self.highest and not any(first <= seq < end for first, end in self.gaps)

    def note(self, seq: int, after: int, last: int) -> None:
        if seq > self.highest:
            self.gaps.append((self.highest + 1, seq))
            self.highest = seq
        pieces = (piece for first, end in self.gaps for piece in ((first, min(end, seq)), (max(first, seq + 1), end)))
        self.gaps = [(first, end) for first, end in pieces if first < end and end > self.highest - _SEQ_WINDOW][-64:]
        if last > after:
            self.answers = [*self.answers[1 - _ANSWERS_KEPT :], (seq, after, last)]


class State(BaseModel):
    options: SessionOptions
    size: tuple[int, int]
    detector: Detector
    revisions: dict[str, str] = {}  # of the recent images' scenes, the oldest first
    senders: dict[str, Sender] = {}
    last_event: int = 0
    last_object: int = 0
    fixation_count: int = 0
    off_image: int = 0
    invalid: int = 0
    visit: Visit | None = None
    fixated: int | None = None  # the open fixation's object
