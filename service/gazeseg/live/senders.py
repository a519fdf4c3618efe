"""Which numbered messages have come, so that a repeat counts once."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gazeseg.errors import InvalidRequest

_MOST_SENDERS = 16
_SEQ_WINDOW = 4096
_MOST_GAPS = 64
_ANSWERS_KEPT = 8


class EventSpan(NamedTuple):
    after: int
    last: int


@dataclass(slots=True)
class Sender:
    highest: int = -1
    gaps: list[tuple[int, int]] = field(default_factory=list)  # the numbers missing below it: ranges without their ends
    answers: dict[int, EventSpan] = field(default_factory=dict)  # by `seq`, for the latest messages that had events


@dataclass(slots=True)
class Senders:
    by_name: dict[str, Sender] = field(default_factory=dict)  # the one heard longest ago first

    def first_answer(self, name: str, seq: int) -> EventSpan | None:
        """None for a new message. For a repeat, the events of the first time, or none if that was long ago."""
        sender = self.by_name.get(name)
        if sender is None:
            return None
        if seq < sender.highest - _SEQ_WINDOW:
            raise InvalidRequest(
                f"seq: over {_SEQ_WINDOW} behind this sender's highest. To count anew, name a new sender"
            )
        if seq > sender.highest or any(first <= seq < end for first, end in sender.gaps):
            return None
        return sender.answers.get(seq, EventSpan(0, 0))

    def note(self, name: str, seq: int, events: EventSpan) -> None:
        sender = self.by_name.pop(name, Sender())
        self.by_name[name] = sender
        if seq > sender.highest:
            sender.gaps.append((sender.highest + 1, seq))
            sender.highest = seq
        below = [(first, min(end, seq)) for first, end in sender.gaps]
        above = [(max(first, seq + 1), end) for first, end in sender.gaps]
        sender.gaps = [(first, end) for first, end in below + above if first < end][-_MOST_GAPS:]
        if events.last > events.after:
            sender.answers[seq] = events
        if len(sender.answers) > _ANSWERS_KEPT:
            del sender.answers[next(iter(sender.answers))]
        if len(self.by_name) > _MOST_SENDERS:
            del self.by_name[next(iter(self.by_name))]
