"""Where sessions live. It is implemented in-process and on Redis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

# Enough for the largest message: 10,000 fixations that each enter, dwell, end and leave.
MAX_EVENTS = 50_000
MAX_EVENT_BYTES = 16 * 2**20
# How long an ended session's events stay, for subscribers that have yet to read them.
GRACE_S = 10


@dataclass
class Change:
    """What some messages did to a session. It is stored whole or not at all."""

    state: bytes = b""
    image_id: str = ""
    events: list[bytes] = field(default_factory=list)
    fixations: list[bytes] = field(default_factory=list)
    scenes: dict[str, bytes] = field(default_factory=dict)  # by image id; empty bytes drop one


class Page(NamedTuple):
    """`events` follow number `after`, which is higher than was asked for if older ones are gone."""

    after: int
    events: list[bytes]
    is_open: bool


class SessionStore(Protocol):
    """Methods that take an id raise `SessionNotFound`. Commits and `events` keep a session and its image alive."""

    def create(self, session_id: str, change: Change) -> None:
        """The version is then 0. Raises `TooMany` at the limit of sessions."""

    def load(self, session_id: str) -> tuple[int, bytes]:
        """The version and the state."""

    def scene(self, session_id: str, image_id: str) -> bytes | None: ...

    def commit(self, session_id: str, version: int, change: Change) -> bool:
        """Raises the version by one. Does nothing, and gives False, if it is no longer `version`."""

    def events(self, session_id: str, after: int, most: int) -> Page: ...

    def fixations(self, session_id: str) -> list[bytes]: ...

    def end(self, session_id: str) -> None: ...

    def uses_image(self, image_id: str) -> bool: ...

    def watch(self, listener: Callable[[str], None]) -> None:
        """`listener` is called, on any thread, with the id of a session that has news. A call can be missed."""

    def sweep(self) -> None:
        """Frees what has expired, where that does not happen by itself."""

    def close(self) -> None: ...
