"""Sessions in this process's memory."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from gazeseg.errors import SessionNotFound, TooMany
from gazeseg.jobs.local import LocalStore, StoredImage
from gazeseg.live.store import GRACE_S, MAX_EVENT_BYTES, MAX_EVENTS, Change, Page, too_many_sessions
from gazeseg.settings import Settings


@dataclass
class _Record:
    version: int = 0
    state: bytes = b""  # empty once ended
    image_id: str = ""
    image: StoredImage | None = None  # holding it keeps it from expiring
    scenes: dict[str, bytes] = field(default_factory=dict)
    fixations: list[bytes] = field(default_factory=list)
    events: deque[bytes] = field(default_factory=deque)
    events_dropped: int = 0
    event_bytes: int = 0
    result: bytes = b""
    expiry: float = 0


class LocalSessionStore:
    def __init__(self, images: LocalStore, settings: Settings) -> None:
        self._images, self._settings = images, settings
        self._records: dict[str, _Record] = {}
        self._lock = threading.RLock()
        self._listeners: list[Callable[[str], None]] = []

    def create(self, session_id: str, change: Change) -> None:
        with self._lock:
            open_records = self._open_records()
            if session_id in self._records:
                return
            if len(open_records) >= self._settings.max_sessions:
                raise too_many_sessions(self._settings)
            record = _Record()
            self._apply(record, change)
            self._records[session_id] = record

    def load(self, session_id: str) -> tuple[int, bytes]:
        with self._lock:
            record = self._record(session_id)
            return record.version, record.state

    def scene(self, session_id: str, key: str) -> bytes | None:
        return self._record(session_id).scenes.get(key)

    def commit(self, session_id: str, version: int, change: Change) -> bool:
        with self._lock:
            record = self._record(session_id)
            if record.version != version:
                return False
            self._apply(record, change)
            record.version += 1
            if change.result:
                self._records[session_id] = _Record(
                    events=record.events,
                    events_dropped=record.events_dropped,
                    result=change.result,
                    expiry=time.monotonic() + GRACE_S,
                )
        if change.events or change.result:
            for listener in self._listeners:
                listener(session_id)
        return True

    def claim_turn(self, session_id: str, seconds: float) -> bool:
        """There is no other replica."""
        return True

    def events(self, session_id: str, after: int, most: int) -> Page:
        with self._lock:
            record = self._record(session_id, or_ended=True)
            if record.state:
                record.expiry = time.monotonic() + self._settings.session_ttl_s
            first = min(max(after - record.events_dropped, 0), len(record.events))
            events = [record.events[index] for index in range(first, min(first + most, len(record.events)))]
            return Page(record.events_dropped + first, events, bool(record.state))

    def fixations(self, session_id: str) -> list[bytes]:
        return list(self._record(session_id).fixations)

    def result(self, session_id: str) -> bytes:
        return self._record(session_id, or_ended=True).result

    def check_room(self, session_id: str, image_id: str) -> None:
        own, image = self._records.get(session_id), self._images.get(image_id)
        others = [record for record in self._open_records() if record is not own]
        held = {record.image_id: record.image.nbytes for record in others if record.image}
        if image and held and image_id not in held and sum(held.values()) + image.nbytes > self._settings.memory_bytes:
            raise TooMany("the images of the open sessions fill GAZESEG_MEMORY_MB: end some sessions, or raise it")

    def uses_image(self, image_id: str) -> bool:
        return any(record.image_id == image_id for record in self._open_records())

    def watch(self, listener: Callable[[str], None]) -> None:
        self._listeners.append(listener)

    def sweep(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._records = {name: record for name, record in self._records.items() if record.expiry > now}

    def close(self) -> None:
        self._listeners.clear()

    def _open_records(self) -> list[_Record]:
        with self._lock:
            self.sweep()
            return [record for record in self._records.values() if record.state]

    def _record(self, session_id: str, or_ended: bool = False) -> _Record:
        record = self._records.get(session_id)
        if record is None or record.expiry <= time.monotonic() or not (record.state or or_ended):
            raise SessionNotFound
        return record

    def _apply(self, record: _Record, change: Change) -> None:
        if change.image_id != record.image_id:
            record.image, record.image_id = self._images.get(change.image_id), change.image_id
        record.state = change.state
        record.expiry = time.monotonic() + self._settings.session_ttl_s
        if change.scenes:
            record.scenes = {key: scene for key, scene in (record.scenes | change.scenes).items() if scene}
        record.fixations += change.fixations
        record.events += change.events
        record.event_bytes += sum(map(len, change.events))
        while len(record.events) > MAX_EVENTS or (record.event_bytes > MAX_EVENT_BYTES and len(record.events) > 1):
            record.event_bytes -= len(record.events.popleft())
            record.events_dropped += 1
