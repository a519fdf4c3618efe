"""Wakes a session's subscribers when it has new events. Each then reads at its own pace."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gazeseg.live.store import SessionStore


class News:
    def __init__(self, store: SessionStore) -> None:
        self._bells: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        store.watch(self._heard)

    @contextmanager
    def bell(self, session_id: str) -> Iterator[asyncio.Event]:
        self._loop, bell = asyncio.get_running_loop(), asyncio.Event()
        self._bells[session_id].add(bell)
        try:
            yield bell
        finally:
            self._bells[session_id].remove(bell)
            if not self._bells[session_id]:
                del self._bells[session_id]

    @property
    def subscribers(self) -> int:
        return sum(map(len, self._bells.values()))

    def _heard(self, session_id: str) -> None:
        if self._loop and session_id in self._bells:
            self._loop.call_soon_threadsafe(self._ring, session_id)

    def _ring(self, session_id: str) -> None:
        for bell in self._bells.get(session_id, ()):
            bell.set()
