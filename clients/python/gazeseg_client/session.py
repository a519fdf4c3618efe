"""A session over WebSockets. Messages are kept until acknowledged, so a reconnection loses and repeats nothing."""

import asyncio
import json
import logging
import threading
import uuid
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from gazeseg_client.results import Event, GazesegError, Segmentation
from gazeseg_client.transport import Patience, Transport, to_json

logger = logging.getLogger(__name__)

_SAMPLES_PER_MESSAGE = 5000
_MOST_UNACKNOWLEDGED = 64
_ENDED = 1000


class AsyncSession:
    """`add_sample`, `send` and `poll` never wait, and may be called from any thread, such as a tracker's callback."""

    def __init__(self, transport: Transport, session_id: str) -> None:
        self.id = session_id
        self.link = f"{transport.url}/#session={session_id}"
        self.result: Segmentation | None = None
        self._transport, self._path = transport, f"/v1/sessions/{quote(session_id, safe='')}"
        self._loop = asyncio.get_running_loop()
        self._sender, self._seq, self._posts = uuid.uuid4().hex, 0, 0
        self._lock = threading.Lock()
        self._outbox: deque[list[dict[str, Any]] | str] = deque()  # samples, or a message
        self._unacknowledged: deque[tuple[int, str]] = deque()
        self._has_work, self._progress = asyncio.Event(), asyncio.Event()
        self._polled: deque[Event] | None = None
        self._polling: asyncio.Task[None] | None = None
        self._sending = asyncio.create_task(self._send_forever())
        self._sending.add_done_callback(lambda _: self._progress.set())

    def add_sample(self, t_ms: float, x: float | None, y: float | None) -> None:
        """Raw gaze in the session's frame, with None or NaN where the eye was lost."""
        self._check()
        sample = {"t_ms": float(t_ms), "x": None if x is None else float(x), "y": None if y is None else float(y)}
        with self._lock:
            last = self._outbox[-1] if self._outbox else None
            if isinstance(last, list) and len(last) < _SAMPLES_PER_MESSAGE:
                last.append(sample)
                return
            self._outbox.append([sample])
        self._loop.call_soon_threadsafe(self._has_work.set)

    def add_samples(self, samples: Iterable[tuple[float, float | None, float | None]]) -> None:
        for sample in samples:
            self.add_sample(*sample)

    def send(self, **message: Any) -> None:
        """Any other message, such as `fixations=[…]`, `clicks=[…]`, `frame={…}`, `image_id=…` or `flush=True`."""
        self._check()
        with self._lock:
            self._outbox.append(to_json(message))
        self._loop.call_soon_threadsafe(self._has_work.set)

    def poll(self) -> list[Event]:
        """The events since the last call, for loops that draw frames."""
        if self._polled is None:
            self._polled = deque()
            self._loop.call_soon_threadsafe(self._start_polling, self._polled)
        if self._polling and self._polling.done() and not self._polling.cancelled() and not self._polled:
            self._polling.result()
        return [self._polled.popleft() for _ in range(len(self._polled))]

    async def events(self, after: int = 0) -> AsyncGenerator[Event, None]:
        """Every event numbered above `after`, whoever sent the gaze, until the session ends."""
        patience = Patience(self._transport.retry_s)
        while True:
            async with await self._transport.socket(f"{self._path}/stream?after={after}", patience) as socket:
                with suppress(ConnectionClosed):
                    async for text in socket:
                        event = Event(json.loads(text))
                        after = event.n
                        yield event
            if socket.close_code == _ENDED:
                return
            patience = Patience(self._transport.retry_s)
            await asyncio.sleep(0.05)

    async def drain(self) -> None:
        """Waits until the server has taken all that was sent."""
        if self._outbox or self._unacknowledged:
            self.send()  # a message that cannot be read is not acknowledged, but this one after it is
        while self._outbox or self._unacknowledged:
            self._check()
            self._progress.clear()
            await self._progress.wait()

    async def post(self, **message: Any) -> list[Event]:
        """As `send`, but waits for the message's own events, and raises if it is refused."""
        await self.drain()
        self._posts += 1
        body = to_json({**message, "seq": self._posts, "sender": f"{self._sender}-posts"})
        return [Event(event) for event in (await self._transport.call("POST", f"{self._path}/gaze", body))["events"]]

    async def summary(self) -> Segmentation:
        await self.drain()
        return Segmentation(await self._transport.call("GET", self._path))

    async def end(self) -> Segmentation:
        if self.result is None:
            await self.drain()
            self.result = Segmentation(await self._transport.call("DELETE", self._path))
        return self.result

    async def disconnect(self) -> None:
        tasks = [task for task in (self._sending, self._polling) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _check(self) -> None:
        if self._sending.done():
            failure = None if self._sending.cancelled() else self._sending.exception()
            raise failure or GazesegError("session_not_found", "the session has ended", 404)

    def _start_polling(self, polled: deque[Event]) -> None:
        async def collect() -> None:
            async for event in self.events():
                polled.append(event)

        self._polling = asyncio.create_task(collect())

    async def _send_forever(self) -> None:
        after = 0
        while True:
            patience = Patience(self._transport.retry_s)
            async with await self._transport.socket(f"{self._path}/stream?after={after}&acks=true", patience) as socket:
                writing = asyncio.create_task(self._write(socket))
                try:
                    with suppress(ConnectionClosed):
                        async for text in socket:
                            event = json.loads(text)
                            after = event.get("n", after)
                            self._note(event)
                finally:
                    writing.cancel()
            if socket.close_code == _ENDED:
                return
            if socket.close_code == 1009:
                raise GazesegError("too_large", "a message was over the server's limit of size", 413)
            await asyncio.sleep(0.05)

    def _note(self, event: dict[str, Any]) -> None:
        if event["type"] == "ack":
            while self._unacknowledged and self._unacknowledged[0][0] <= event["seq"]:
                self._unacknowledged.popleft()
            self._progress.set()
            self._has_work.set()
        elif event["type"] == "error":
            logger.warning("the session refused a message: %s", event["message"])

    async def _write(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            for _, text in list(self._unacknowledged):
                await socket.send(text)
            while True:
                self._has_work.clear()
                while self._outbox and not self._is_gathering():
                    await socket.send(self._next_message())
                await self._has_work.wait()

    def _is_gathering(self) -> bool:
        """While the server is behind, samples wait for company, and then go as fewer and larger messages."""
        only_samples = len(self._outbox) == 1 and isinstance(self._outbox[0], list)
        return only_samples and len(self._unacknowledged) >= _MOST_UNACKNOWLEDGED

    def _next_message(self) -> str:
        with self._lock:
            item = self._outbox.popleft()
        self._seq += 1
        fields = {"samples": item} if isinstance(item, list) else json.loads(item)
        text = to_json({**fields, "seq": self._seq, "sender": self._sender})
        self._unacknowledged.append((self._seq, text))
        return text
