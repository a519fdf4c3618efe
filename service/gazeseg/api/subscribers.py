"""Wakes a session's subscribers when it has new events. Each then reads at its own pace."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gazeseg.live.store import SessionStore


class Subscribers:
    def __init__(self, store: SessionStore) -> None:
        self._signals: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        store.watch(self._wake_from_any_thread)

    def __len__(self) -> int:
        return sum(map(len, self._signals.values()))

    @contextmanager
    def subscribe(self, session_id: str) -> Iterator[asyncio.Event]:
        """Gives a signal that is set whenever the session has new events."""
        self._loop, signal = asyncio.get_running_loop(), asyncio.Event()
        self._signals[session_id].add(signal)
        try:
            yield signal
        finally:
            self._signals[session_id].remove(signal)
            if not self._signals[session_id]:
                del self._signals[session_id]

    def _wake_from_any_thread(self, session_id: str) -> None:
        if self._loop and session_id in self._signals:
            self._loop.call_soon_threadsafe(self._wake, session_id)

    def _wake(self, session_id: str) -> None:
        for signal in self._signals.get(session_id, ()):
            signal.set()
