"""Where sessions live. It is implemented in-process and on Redis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from gazeseg.errors import TooMany
from gazeseg.settings import Settings

# Enough for the largest message: 10,000 fixations that each enter, dwell, end and leave.
MAX_EVENTS = 50_000
MAX_EVENT_BYTES = 16 * 2**20
# How long an ended session's events and result stay, for subscribers and for a DELETE that is sent again.
GRACE_S = 60


@dataclass
class Change:
    """What some messages did to a session. It is stored whole or not at all."""

    state: bytes
    image_id: str
    events: list[bytes] = field(default_factory=list)
    fixations: list[bytes] = field(default_factory=list)
    scenes: dict[str, bytes] = field(default_factory=dict)  # see `Scenes.take_changes`
    result: bytes = b""  # the final summary, which ends the session


class Page(NamedTuple):
    """`events` follow number `after`, which is higher than was asked for if older ones are gone."""

    after: int
    events: list[bytes]
    is_open: bool


class SessionStore(Protocol):
    """Methods that take an id raise `SessionNotFound`. Commits and `events` keep a session and its image alive."""

    def create(self, session_id: str, change: Change) -> None:
        """The version is then 0. Does nothing if the id is taken, and raises `TooMany` at the limit of sessions."""

    def load(self, session_id: str) -> tuple[int, bytes]:
        """The version and the state."""

    def scene(self, session_id: str, key: str) -> bytes | None: ...

    def commit(self, session_id: str, version: int, change: Change) -> bool:
        """Raises the version by one. Does nothing, and gives False, if it is no longer `version` or our turn."""

    def claim_turn(self, session_id: str, seconds: float) -> bool:
        """Keeps other replicas from committing for so long, or until ours has. False while it is another's turn."""

    def events(self, session_id: str, after: int, most: int) -> Page: ...

    def fixations(self, session_id: str) -> list[bytes]: ...

    def result(self, session_id: str) -> bytes:
        """Of a session that has ended lately."""

    def check_room(self, session_id: str, image_id: str) -> None:
        """Raises `TooMany` if the session cannot hold this image beside those of the others."""

    def uses_image(self, image_id: str) -> bool: ...

    def watch(self, listener: Callable[[str], None]) -> None:
        """`listener` is called, on any thread, with the id of a session that has news. A call can be missed."""

    def sweep(self) -> None:
        """Frees the sessions that have been idle for too long."""

    def close(self) -> None: ...


def too_many_sessions(settings: Settings) -> TooMany:
    return TooMany(f"{settings.max_sessions} sessions are open (GAZESEG_MAX_SESSIONS): end some")
