"""A live session, as its user sees it."""

import asyncio
import json
import math
import struct
import threading
from collections.abc import AsyncGenerator, Iterable
from typing import Any

from gazeseg_client.connection import Connection, Origin
from gazeseg_client.images import Images
from gazeseg_client.outbox import Item
from gazeseg_client.results import Event, GazesegError, Segmentation
from gazeseg_client.transport import Transport, load_aois, to_json

_LATEST_TIME_MS = 1e16
_MOST_BYTES = 4_000_000


class AsyncSession:
    """`add_sample`, `send` and `poll` never wait, and may be called from any thread, such as a tracker's callback."""

    def __init__(self, transport: Transport, images: Images, session_id: str, origin: Origin | None = None) -> None:
        self.id = session_id
        self.link = f"{transport.url}/#session={session_id}"
        self.result: Segmentation | None = None
        self._images, self._loop = images, asyncio.get_running_loop()
        self._connection = Connection(transport, images, session_id, origin)
        self._running = asyncio.create_task(self._connection.run())
        self._running.add_done_callback(lambda _: self._connection.has_news.set())
        self._polled, self._polling = 0, threading.Lock()

    def add_sample(self, t_ms: float, x: float | None, y: float | None) -> None:
        """Raw gaze in the session's frame, with None or NaN where the eye was lost."""
        self._check()
        t_ms, x, y = float(t_ms), math.nan if x is None else float(x), math.nan if y is None else float(y)
        if not abs(t_ms) <= _LATEST_TIME_MS:
            self.send(samples=[{"t_ms": t_ms, "x": x, "y": y}])  # to be refused by itself
        elif self._connection.outbox.add_sample(t_ms, x, y):
            self._loop.call_soon_threadsafe(self._connection.has_work.set)

    def add_samples(self, samples: Iterable[tuple[float, float | None, float | None]]) -> None:
        for sample in samples:
            self.add_sample(*sample)

    def add_frame(self, t_ms: float, jpeg: bytes) -> None:
        """A scene camera's, on the gaze's clock. One that cannot be sent before the next few is dropped."""
        self._check()
        if not isinstance(jpeg, (bytes, bytearray, memoryview)) or len(jpeg) > _MOST_BYTES:
            raise GazesegError(
                "invalid_image", f"scene frame: should be a JPEG file's bytes, within {_MOST_BYTES / 1e6:g} MB", 422
            )
        self._connection.outbox.frames.append(struct.pack("<4sd", b"GZF1", t_ms) + jpeg)
        self._loop.call_soon_threadsafe(self._connection.has_work.set)

    def send(self, **message: Any) -> None:
        """Any other message, such as `fixations=[…]`, `clicks=[…]`, `frame={…}`, `image_id=…` or `flush=True`."""
        self._check()
        self._connection.outbox.add(self._item(message))
        self._loop.call_soon_threadsafe(self._connection.has_work.set)

    def poll(self) -> list[Event]:
        """The events since the last call, for loops that draw frames."""
        with self._polling:
            texts = self._connection.events[self._polled :]
            self._polled += len(texts)
        if self._connection.failure and not texts:
            raise self._connection.failure
        return [Event(json.loads(text)) for text in texts]

    async def events(self, after: int = 0) -> AsyncGenerator[Event, None]:
        """Every event numbered above `after`, whoever sent the gaze, until the session ends."""
        connection, place = self._connection, 0
        while place < len(connection.events) or not self._running.done():
            if place == len(connection.events):
                connection.has_news.clear()
                await connection.has_news.wait()
                continue
            event = Event(json.loads(connection.events[place]))
            place += 1
            if event.n > after:
                yield event
        if connection.failure:
            raise connection.failure

    async def drain(self) -> None:
        """Waits until the server has taken all that was sent."""
        if not self._running.done() or self._connection.failure:
            await self._call(Item("drain"))

    async def post(self, **message: Any) -> list[Event]:
        """As `send`, but waits for the message's own events, and raises if it is refused."""
        return [Event(event) for event in (await self._call(self._item(message)))["events"]]

    async def summary(self) -> Segmentation:
        return Segmentation(await self._call(Item("summary")))

    async def end(self) -> Segmentation:
        """After a failure it raises that, and `result` has what came before it, if the server still knows."""
        connection = self._connection
        if not self._running.done():
            connection.outbox.add(Item("end"))
            connection.has_work.set()
            await asyncio.wait([self._running])
        if connection.result is None:
            await connection.fetch_result()
        if connection.result and not self.result:
            self.result = Segmentation(connection.result)
        if connection.failure or self.result is None:
            raise self._why_closed()
        return self.result

    async def disconnect(self) -> None:
        self._running.cancel()
        await asyncio.gather(self._running, return_exceptions=True)

    def _item(self, message: dict[str, Any]) -> Item:
        text = to_json(message | {"aois": load_aois(message.get("aois"))})
        if len(text) > _MOST_BYTES:  # the server would close the socket
            raise GazesegError("too_large", f"message: over the limit of {_MOST_BYTES / 1e6:g} MB", 413)
        fields = json.loads(text)
        if not isinstance(image_id := fields.get("image_id"), str):
            return Item("message", fields)
        return Item("message", {"stimulus": self._images.name_of(image_id)} | fields, self._images.source_of(image_id))

    async def _call(self, item: Item) -> Any:
        self._check()
        item.answer = self._loop.create_future()
        self._connection.outbox.add(item)
        self._connection.has_work.set()
        await asyncio.wait([item.answer, self._running], return_when=asyncio.FIRST_COMPLETED)
        if not item.answer.done():
            raise self._why_closed()
        return item.answer.result()

    def _check(self) -> None:
        if self._running.done():
            raise self._why_closed()

    def _why_closed(self) -> Exception:
        return self._connection.failure or GazesegError("session_not_found", "the session has ended", 404)
