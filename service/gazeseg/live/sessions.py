"""A server's sessions. The store holds the truth; this keeps a working copy of each and commits changes.

A commit succeeds only on the version that it started from. If another replica came first, this one claims the next
turn and applies the messages again to the newer state. Without the claim, a slow message would never get in between
those of a fast stream.
"""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from pydantic_core import from_json, to_json

from gazeseg.engine import Engine
from gazeseg.errors import GazesegError, InvalidRequest, Overloaded, SessionNotFound, TooMany, Unavailable
from gazeseg.images import ImageInfo
from gazeseg.jobs.cache import BudgetCache
from gazeseg.jobs.local import LocalStore
from gazeseg.live.events import ErrorEvent
from gazeseg.live.forecast import Forecast
from gazeseg.live.frames import Frames, Sight
from gazeseg.live.local_store import LocalSessionStore
from gazeseg.live.messages import Incoming, Message, SessionOptions, Unreadable, read_message
from gazeseg.live.opening import first_state, open_session
from gazeseg.live.scenes import Scenes
from gazeseg.live.senders import EventSpan
from gazeseg.live.session import Session
from gazeseg.live.state import State
from gazeseg.live.store import Change, SessionStore
from gazeseg.live.summary import summarise
from gazeseg.models.bundle import Catalogue
from gazeseg.settings import Settings

# Working copies hold gaze, so they go soon after their last use.
_COPY_TTL_S = 20
_SIGHT_TTL_S = 120
_MOST_CAMERAS = 32  # since each holds frames in memory
_SHORTEST_TURN_S = 1
_LONGEST_WAIT_TO_END_S = 2


@dataclass
class Outcome:
    """What became of one message. A refused one has its `error`, which is among its events too."""

    events: list[bytes]
    error: GazesegError | None
    seq: int | None


@dataclass
class _Copy:
    lock: threading.Lock = field(default_factory=threading.Lock)
    session: Session | None = None
    version: int = 0


class Sessions:
    def __init__(self, engine: Engine, catalogue: Catalogue, settings: Settings) -> None:
        self._engine, self._catalogue, self._settings = engine, catalogue, settings
        self.store = _store_beside(engine, settings)
        self._copies = BudgetCache[str, _Copy](2 * settings.max_sessions, min(_COPY_TTL_S, settings.session_ttl_s))
        self._sights = BudgetCache[str, Sight](settings.max_sessions, min(_SIGHT_TTL_S, settings.session_ttl_s))
        self._closed = threading.Event()
        threading.Thread(target=self._sweep, name="gazeseg-sessions", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.store.close()

    def create(self, options: SessionOptions) -> str:
        options.model = self._catalogue.find(options.model).name
        session_id = options.id or secrets.token_hex(16)
        if options.camera and len(self._sights.keys()) >= _MOST_CAMERAS:
            raise TooMany(f"camera: {_MOST_CAMERAS} sessions with one are open on this server: end some")
        state = first_state(options, self._engine, self._catalogue, partial(self._find_image, session_id))
        session = self._session(session_id, state)
        session.start()
        self.store.create(session_id, _take_change(session))
        return session_id

    def post(self, session_id: str, messages: Sequence[Incoming]) -> tuple[list[Outcome], Forecast]:
        """Applies the messages in order. If this raises, none of them has counted."""
        read = [read_message(message, self._settings.max_json_bytes) for message in messages]

        def apply(session: Session) -> tuple[Change, tuple[list[Outcome], Forecast]]:
            stored = session.state.last_event
            answers = [_apply_once(session, message) for message in read]
            change, outcomes = _take_change(session), []
            for message, ((after, last), error) in zip(read, answers, strict=True):
                if after >= stored:
                    events = change.events[after - stored : last - stored]
                else:
                    events = self._stored_events(session_id, after, last)
                outcomes.append(Outcome(events, error, message.seq))
            return change, (outcomes, Forecast(session))

        copy = self._copy(session_id)
        self._sights.get(session_id)  # which counts as a use, so that it lasts as long as the copy that holds it
        with copy.lock:
            return self._commit(session_id, copy, apply)

    def frames_of(self, session_id: str) -> Frames:
        """Where a scene camera's frames go. They never reach another replica, so its gaze must come here too."""
        if self._sights.get(session_id) is None and self._load(session_id)[1].state.options.camera is None:
            raise InvalidRequest("scene frame: this session is on an image. Start one with camera")
        return self._sight(session_id).frames

    def summary(self, session_id: str, density: bool = False) -> bytes:
        """From a copy of its own, so that this slow reading does not hold up the senders."""
        return self._summary(session_id, self._load(session_id)[1], density)

    def end(self, session_id: str) -> bytes:
        """The final summary. It is stored in the commit that ends the session, so a repeat gets it too."""

        def finish(session: Session) -> tuple[Change, bytes]:
            session.look_away()
            result = self._summary(session_id, session, density=False)
            change = _take_change(session)
            change.result = result
            return change, result

        # A message that takes longer than this is too late, and its sender is told that the session has ended.
        lock = self._copy(session_id).lock
        is_locked = lock.acquire(timeout=_LONGEST_WAIT_TO_END_S)
        try:
            return self._commit(session_id, _Copy(), finish)
        except SessionNotFound:
            return self.store.result(session_id)
        finally:
            self._copies.pop(session_id)
            if sight := self._sights.pop(session_id):
                sight.close()
            if is_locked:
                lock.release()

    def snapshot(self, session_id: str, n: int) -> list[bytes]:
        """Stands in for the events up to `n`, which are gone: says so, and gives the present view and objects."""
        _, session = self._load(session_id)
        expired = ErrorEvent(
            code="events_expired", message=f"events up to {n} are no longer kept: the present objects follow"
        )
        events = [expired, session.view_event(), *map(session.object_event, session.scene.visible)]
        return [to_json(event.model_copy(update={"n": n})) for event in events]

    def _commit[Result](self, session_id: str, copy: _Copy, work: Callable[[Session], tuple[Change, Result]]) -> Result:
        deadline, has_turn = time.monotonic() + self._settings.job_timeout_s, False
        try:
            while True:
                started = time.monotonic()
                # Until the commit succeeds, the copy is not to be trusted.
                version, session = (copy.version, copy.session) if copy.session else self._load(session_id)
                copy.session = None
                change, result = work(session)
                if self.store.commit(session_id, version, change):
                    copy.version, copy.session, has_turn = version + 1, session, False
                    return result
                turn_s = max(_SHORTEST_TURN_S, 3 * (time.monotonic() - started))
                while time.monotonic() < deadline and not (has_turn := self.store.claim_turn(session_id, turn_s)):
                    time.sleep(0.002)
                if time.monotonic() >= deadline:
                    raise Overloaded("other senders keep changing this session: try again")
        finally:
            if has_turn:
                with suppress(GazesegError):
                    self.store.claim_turn(session_id, 0)

    def _summary(self, session_id: str, session: Session, density: bool) -> bytes:
        unstored = [to_json(event) for event in session.events if event.type == "fixation"]
        stored = self.store.fixations(session_id)[: session.state.fixation_count - len(unstored)]
        result = summarise(session, map(from_json, stored + unstored))
        return to_json(result.to_answer(session.state.options.mask_format, density))

    def _stored_events(self, session_id: str, after: int, last: int) -> list[bytes]:
        if last == after:
            return []
        page = self.store.events(session_id, after, last - after)
        return page.events if page.after == after else []

    def _copy(self, session_id: str) -> _Copy:
        with self._copies.lock:
            copy = self._copies.get(session_id) or _Copy()
            self._copies.put(session_id, copy, 1)
            return copy

    def _load(self, session_id: str) -> tuple[int, Session]:
        version, stored = self.store.load(session_id)
        return version, self._session(session_id, State.model_validate_json(stored))

    def _session(self, session_id: str, state: State) -> Session:
        scenes = Scenes(state.scenes, partial(self.store.scene, session_id))
        image = ImageInfo(state.options.image_id, *state.size)
        sight = self._sight(session_id) if state.options.camera else Sight()
        find_image = partial(self._find_image, session_id)
        return open_session(state, scenes, self._engine, self._catalogue, image, find_image, sight)

    def _sight(self, session_id: str) -> Sight:
        with self._sights.lock:
            sight = self._sights.get(session_id) or Sight()
            self._sights.put(session_id, sight, 1)
            return sight

    def _find_image(self, session_id: str, image_id: str) -> ImageInfo:
        image = self._engine.image_info(image_id)
        self.store.check_room(session_id, image_id)
        return image

    def _sweep(self) -> None:
        while not self._closed.wait(1):
            self._copies.trim()
            self._sights.trim()
            with suppress(Unavailable):
                self.store.sweep()


def _apply_once(session: Session, message: Message | Unreadable) -> tuple[EventSpan, GazesegError | None]:
    """The message's events; for a repeat, those of the first time."""
    state, after = session.state, session.state.last_event
    if isinstance(message, Unreadable) or message.seq is None:
        error = session.apply(message)
        return EventSpan(after, state.last_event), error
    try:
        if first_answer := state.senders.first_answer(message.sender, message.seq):
            return first_answer, None
    except InvalidRequest as too_old:
        session.refuse(Unreadable(too_old), too_old)
        return EventSpan(after, state.last_event), too_old
    error = session.apply(message)
    if error is None:
        state.senders.note(message.sender, message.seq, EventSpan(after, state.last_event))
    return EventSpan(after, state.last_event), error


def _take_change(session: Session) -> Change:
    events = [to_json(event) for event in session.events]
    change = Change(
        state=to_json(session.state, exclude_none=True),
        image_id=session.view.image.id,
        events=events,
        fixations=[text for text, event in zip(events, session.events, strict=True) if event.type == "fixation"],
        scenes=session.scenes.take_changes(),
    )
    session.events.clear()
    return change


def _store_beside(engine: Engine, settings: Settings) -> SessionStore:
    if isinstance(engine.store, LocalStore):
        return LocalSessionStore(engine.store, settings)
    from gazeseg.jobs.redis_store import RedisStore
    from gazeseg.live.redis_store import RedisSessionStore

    return RedisSessionStore(cast(RedisStore, engine.store), settings)
