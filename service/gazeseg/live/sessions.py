"""All of a process's sessions. The store holds the truth; this keeps a working copy of each and commits changes.

A commit succeeds only on the version that it started from. If another replica came
first, the messages are applied again to the newer state.
"""

import random
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from pydantic_core import to_json

from gazeseg.engine import Engine
from gazeseg.errors import GazesegError, Overloaded
from gazeseg.gaze.detector import Detector
from gazeseg.jobs.cache import BudgetCache
from gazeseg.jobs.local import LocalStore
from gazeseg.live.forecast import Forecast
from gazeseg.live.local_store import LocalSessionStore
from gazeseg.live.messages import Incoming, Message, SessionOptions, read_message
from gazeseg.live.session import Refused, Session
from gazeseg.live.state import State
from gazeseg.live.store import SessionStore
from gazeseg.live.summary import summarise
from gazeseg.models.bundle import Catalogue
from gazeseg.settings import Settings

Result = TypeVar("Result")

# Working copies hold gaze, so they go soon after their last use.
_COPY_TTL_S = 20
_ATTEMPTS = 40


@dataclass
class Outcome:
    """What became of one message. A refused one has its `error`, which is among its events too."""

    events: list[bytes]
    error: GazesegError | None = None
    seq: int | None = None


@dataclass
class _Copy:
    lock: threading.Lock = field(default_factory=threading.Lock)
    session: Session | None = None
    version: int | None = None  # None: not known to be current


class Sessions:
    def __init__(self, engine: Engine, catalogue: Catalogue, settings: Settings) -> None:
        self._engine, self._catalogue, self._settings = engine, catalogue, settings
        self.store = _store_beside(engine, settings)
        self._copies = BudgetCache[str, _Copy](2 * settings.max_sessions, min(_COPY_TTL_S, settings.session_ttl_s))
        self._closed = threading.Event()
        threading.Thread(target=self._sweep, name="gazeseg-sessions", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.store.close()

    def create(self, options: SessionOptions) -> str:
        options.model = self._catalogue.find(options.model).name
        image = self._engine.image_info(options.image_id)
        self._engine.ensure_encoded(
            image, self._catalogue.find(options.model)
        )  # so that the first fixation need not wait
        session_id = secrets.token_hex(16)
        state = State(options=options, size=image.size, detector=Detector(1, method=options.detector))
        self.store.create(session_id, self._session(session_id, state).take_change())
        return session_id

    def post(self, session_id: str, messages: Sequence[Incoming]) -> tuple[list[Outcome], Forecast]:
        """Applies the messages in order. If this raises, none of them has counted."""
        read = [read_message(message) for message in messages]

        def apply(session: Session) -> tuple[list[Outcome], Forecast]:
            base = session.state.last_event
            return [self._outcome(session_id, session, message, base) for message in read], Forecast(session)

        return self._update(session_id, apply)

    def summary(self, session_id: str, density: bool = False) -> dict[str, Any]:
        return summarise(self._fresh(session_id), self.store.fixations(session_id), density)

    def end(self, session_id: str) -> dict[str, Any]:
        self._update(session_id, Session.leave)
        summary = self.summary(session_id)
        self.store.end(session_id)
        self._copies.pop(session_id)
        return summary

    def snapshot(self, session_id: str, n: int) -> list[bytes]:
        """Stands in for the events up to `n`, which are gone: says so, and gives the present view and objects."""
        session = self._fresh(session_id)
        message = f"events up to {n} are no longer kept: the present objects follow"
        events = [
            {"type": "error", "code": "events_expired", "message": message},
            {"type": "view", **session.view_event()},
        ]
        events += [
            {"type": "object", **session.object_event(found)}
            for found in session.scene.objects.values()
            if found.mask.area
        ]
        return [to_json({"n": n, **event}) for event in events]

    def _outcome(self, session_id: str, session: Session, message: Message | GazesegError, base: int) -> Outcome:
        """`base` is the number of the last event in the store."""
        try:
            if isinstance(message, GazesegError):
                raise Refused(message)
            after, last = session.apply(message)
        except Refused as refused:
            session.report(refused.error)
            return Outcome(session.change.events[-1:], refused.error, getattr(message, "seq", None))
        if after >= base:
            return Outcome(session.change.events[after - base : last - base], seq=message.seq)
        page = self.store.events(session_id, after, last - after)
        return Outcome(page.events if page.after == after else [], seq=message.seq)

    def _update(self, session_id: str, change: Callable[[Session], Result]) -> Result:
        with self._copies.lock:
            copy = self._copies.get(session_id) or _Copy()
            self._copies.put(session_id, copy, 1)
        with copy.lock:
            for attempt in range(_ATTEMPTS):
                # Until the commit succeeds, the copy is not to be trusted.
                version, copy.version = copy.version, None
                if version is None or copy.session is None:
                    version, stored = self.store.load(session_id)
                    state = State.model_validate_json(stored)
                    if copy.session:
                        copy.session.adopt(state)
                    copy.session = copy.session or self._session(session_id, state)
                result = change(copy.session)
                if self.store.commit(session_id, version, copy.session.take_change()):
                    copy.version = version + 1
                    return result
                time.sleep(random.random() * attempt / 1000)
        raise Overloaded("other senders keep changing this session: try again")

    def _fresh(self, session_id: str) -> Session:
        """A copy of its own, for slow reading that must not hold up the senders."""
        return self._session(session_id, State.model_validate_json(self.store.load(session_id)[1]))

    def _session(self, session_id: str, state: State) -> Session:
        return Session(
            state, self._engine, self._catalogue.find(state.options.model), partial(self.store.scene, session_id)
        )

    def _sweep(self) -> None:
        while not self._closed.wait(1):
            self._copies.trim()
            self.store.sweep()


def _store_beside(engine: Engine, settings: Settings) -> SessionStore:
    if isinstance(engine.store, LocalStore):
        return LocalSessionStore(engine.store, settings)
    from gazeseg.jobs.redis_store import RedisStore
    from gazeseg.live.redis_store import RedisSessionStore

    return RedisSessionStore(cast(RedisStore, engine.store), settings)
