"""What a session has yet to send, and what it has sent, in case the server loses the session."""

import asyncio
import threading
from array import array
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from gazeseg_client.results import Image

_VALUES_PER_MESSAGE = 3 * 5000
_MOST_FRAMES = 4


@dataclass
class Item:
    """A message, or a call that must wait for the messages before it."""

    kind: Literal["samples", "message", "drain", "summary", "end", "replayed"]
    content: Any = None  # samples: an array of time, x, y, time, …; a message: its fields
    image: Image | Path | None = None  # the source of the image that it changes to
    answer: "asyncio.Future[Any] | None" = None
    seq: int | None = None

    def fields(self) -> dict[str, Any]:
        if self.kind != "samples":
            return self.content
        values = self.content
        return {
            "samples": [
                {"t_ms": t, "x": x, "y": y} for t, x, y in zip(values[::3], values[1::3], values[2::3], strict=True)
            ]
        }


class Outbox:
    """Any thread may add to it. Samples that wait go as one message, so a server that is behind can catch up."""

    def __init__(self, keeps_history: bool) -> None:
        self._waiting: deque[Item] = deque()
        self._history: list[Item] | None = [] if keeps_history else None
        self.frames: deque[bytes] = deque(maxlen=_MOST_FRAMES)  # a scene camera's. Stale ones are dropped
        self._lock = threading.Lock()

    @property
    def first(self) -> Item | None:
        return self._waiting[0] if self._waiting else None

    def add(self, item: Item) -> None:
        with self._lock:
            self._waiting.append(item)

    def add_sample(self, t_ms: float, x: float, y: float) -> bool:
        """Whether it began a new message."""
        with self._lock:
            if self._waiting and _has_room(self._waiting[-1]):
                self._waiting[-1].content.extend((t_ms, x, y))
                return False
            self._waiting.append(Item("samples", array("d", (t_ms, x, y))))
            return True

    def take(self) -> Item:
        with self._lock:
            item = self._waiting.popleft()
        if self._history is None or not item.content:
            return item
        if item.kind == "samples" and self._history and _has_room(self._history[-1]):
            self._history[-1].content.extend(item.content)
        else:
            self._history.append(replace(item, answer=None, seq=None))
        return item

    def rewind(self) -> None:
        """All that was sent waits again, and after it a mark."""
        with self._lock:
            again = self._history or []
            # A call that was under way may have counted.
            if self._waiting and self._waiting[0].seq is not None:
                again.append(replace(self._waiting.popleft(), seq=None))
            if not any(item.kind == "replayed" for item in self._waiting):
                # Its acknowledgement comes after all events so far.
                again += [Item("message", {}), Item("replayed")]
            self._waiting.extendleft(reversed(again))
        self._history = []


def _has_room(item: Item) -> bool:
    return item.kind == "samples" and len(item.content) < _VALUES_PER_MESSAGE
