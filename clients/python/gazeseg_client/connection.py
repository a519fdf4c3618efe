"""Carries a session's messages to the server and its events back, through lost connections and restarts.

One loop does one step at a time, and every step can be repeated, so all failures are met in one place. A server that
has lost the session gets it again under its id, and then all of its messages. Those give the same events, which are
checked against the first ones and not passed on twice.
"""

import asyncio
import json
import logging
import uuid
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from gazeseg_client.images import Examples, Images
from gazeseg_client.outbox import Item, Outbox
from gazeseg_client.results import GazesegError, Image
from gazeseg_client.transport import Retries, Transport, to_json

logger = logging.getLogger(__name__)

_MOST_UNACKNOWLEDGED = 64
# A healthy server can be this slow, with a new image or the largest message.
_LEAST_TIMEOUT_S = 3
_ENDED, _TOO_LARGE, _TRY_AGAIN, _NOT_FOUND = 1000, 1009, 1013, 4404


@dataclass
class Origin:
    """How a session was started."""

    options: dict[str, Any]
    image: Image
    examples: Examples | None = None


class Connection:
    def __init__(self, transport: Transport, images: Images, session_id: str, origin: Origin | None) -> None:
        self.outbox = Outbox(keeps_history=origin is not None)
        self.events: list[str] = []  # as JSON
        self.result: dict[str, Any] | None = None
        self.failure: Exception | None = None
        self.has_work, self.has_news = asyncio.Event(), asyncio.Event()
        self._transport, self._images, self._id, self._origin = transport, images, session_id, origin
        self._path = f"/v1/sessions/{quote(session_id, safe='')}"
        self._model = origin.options.get("model") if origin else None
        self._shown_id = origin.image.id if origin else ""
        self._shown_source: Image | Path | None = origin.image if origin else None
        self._sender, self._seq, self._after = uuid.uuid4().hex, 0, 0
        self._unacknowledged: deque[tuple[int, str]] = deque()
        self._expected: deque[tuple[Any, ...]] = deque()  # the events that a replay has yet to give
        self._socket: ClientConnection | None = None
        self._reading: asyncio.Task[None] | None = None
        self._retries = Retries(transport.retry_s)
        self._timeout_s = max(transport.retry_s, _LEAST_TIMEOUT_S)
        self._is_lost = self._has_ended = self._may_be_held = self._was_connected = False

    async def run(self) -> None:
        """Until the session ends or fails."""
        try:
            while not self._has_ended:
                try:
                    await self._step()
                except GazesegError as error:
                    await self._recover(error)
        except Exception as error:
            self.failure = error
        finally:
            await self._hang_up()

    async def fetch_result(self) -> None:
        """After a failure, or an end that someone else asked for. A session in mid-replay is not whole."""
        with suppress(GazesegError):
            result = await self._transport.attempt("DELETE", self._path, timeout_s=_LEAST_TIMEOUT_S)
            self.result = None if self._expected else result

    async def _step(self) -> None:
        self.has_work.clear()
        item = self.outbox.first
        if self._is_lost:
            await self._start_again()
        elif self._socket is None or self._reading is None:
            await self._connect()
        elif self._reading.done():
            self._reading.result()
            self._note_closed(self._socket)
        elif self.outbox.frames:
            await self._send_frame(self.outbox.frames.popleft())
        elif item and _goes_by_socket(item) and len(self._unacknowledged) < _MOST_UNACKNOWLEDGED:
            await self._send_next(self.outbox.take())
        elif item and not self._unacknowledged:
            await self._call(item)
        elif item and not _goes_by_socket(item) and self._may_be_held:
            await self._send_next(Item("message", {}))
        elif self._unacknowledged:
            await self._in_time(self.has_work.wait())
        else:
            self._retries.reset()
            await self.has_work.wait()
            self._retries.reset()

    async def _recover(self, error: GazesegError) -> None:
        await self._hang_up()
        if self.result is not None:
            self._has_ended = True
        elif error.code == "session_not_found" and self._origin:
            await self._retries.wait(error)
            self._is_lost = True
        elif error.code == "session_not_found" and self._was_connected and not self._seq:
            await self._retries.wait(error)  # one who only watches waits for the owner to start it again
        elif error.code == "image_not_found" and self._shown_source:
            await self._retries.wait(error)
            with suppress(GazesegError):  # the next step meets that failure too
                await self._images.ensure_kept(self._shown_id, self._shown_source, self._model)
        elif error.is_passing:
            await self._retries.wait(error)
        else:
            raise error

    async def _start_again(self) -> None:
        assert self._origin
        image = self._origin.image
        self._shown_id, self._shown_source = image.id, image
        await self._images.ensure_kept(image.id, image, self._model)
        await self._images.upload_examples(self._origin.examples)
        await self._transport.attempt("POST", "/v1/sessions", to_json(self._origin.options | {"id": self._id}))
        self.outbox.rewind()
        self._unacknowledged.clear()
        self._expected = deque(_gist(json.loads(text)) for text in self.events)
        self._after, self._is_lost = 0, False

    async def _connect(self) -> None:
        self._socket = await self._transport.socket(f"{self._path}/stream?after={self._after}&acks=true")
        self._was_connected = True
        self._reading = asyncio.create_task(self._read(self._socket))
        self._reading.add_done_callback(lambda _: self.has_work.set())
        for _, text in list(self._unacknowledged):
            await self._send(text)

    async def _hang_up(self) -> None:
        if self._socket and self._reading:
            self._reading.cancel()
            self._socket.transport.close()
            await asyncio.gather(self._reading, return_exceptions=True)
        self._socket = self._reading = None

    def _note_closed(self, socket: ClientConnection) -> None:
        if socket.close_code == _ENDED:
            self._has_ended = True
        elif socket.close_code == _TOO_LARGE:
            raise GazesegError("too_large", "a message was over the server's limit of size", 413)
        elif socket.close_code in (_TRY_AGAIN, _NOT_FOUND):
            code, status = socket.close_reason or "unavailable", 503 if socket.close_code == _TRY_AGAIN else 404
            raise GazesegError(code, f"the server cannot go on with the session ({code})", status)
        else:
            raise GazesegError("unreachable", f"the connection to {self._transport.url} broke")

    async def _send_next(self, item: Item) -> None:
        text = self._numbered(item)
        self._unacknowledged.append((self._seq, text))
        # A busy server lets samples wait a moment, until any other message comes.
        self._may_be_held = item.kind == "samples"
        await self._send(text)

    async def _send_frame(self, message: bytes) -> None:
        if not self._unacknowledged:
            self._retries.reset()
        await self._send(message)

    async def _send(self, text: str | bytes) -> None:
        assert self._socket
        with suppress(ConnectionClosed):  # the reader meets that too
            await self._in_time(self._socket.send(text))

    async def _in_time(self, waiting: Awaitable[Any]) -> None:
        """New work wakes the loop too, so the time counts from the server's last sign of progress."""
        left = self._timeout_s - self._retries.elapsed_s
        try:
            await asyncio.wait_for(waiting, max(left, 0.001))
        except asyncio.TimeoutError:
            raise self._retries.last_error or GazesegError(
                "timed_out", f"the server took no message for {self._timeout_s:g} s: is a worker running?"
            ) from None

    async def _call(self, item: Item) -> None:
        """Over HTTP, which gives an answer. A change of image goes this way so that no gaze can overtake it."""
        try:
            answer = await self._request(item)
            if item.answer:
                item.answer.set_result(answer)
        except GazesegError as error:
            if error.is_passing or error.code == "session_not_found" or item.kind != "message":
                raise
            if error.code == "image_not_found" and "image_id" not in item.content:  # the session's own is gone
                raise
            if item.answer:
                item.answer.set_exception(error)
        self.outbox.take()
        self._retries.reset()

    async def _request(self, item: Item) -> Any:
        attempt = partial(self._transport.attempt, timeout_s=self._timeout_s)
        if item.kind == "replayed":
            if set(self._expected) - {_ERROR}:
                raise _cannot_resume()
            self._expected.clear()
        if item.kind == "summary":
            return await attempt("GET", self._path)
        if item.kind == "end":
            self.result = await attempt("DELETE", self._path)
        if item.kind != "message":
            return None
        image_id = item.content.get("image_id")
        if image_id:
            await self._images.ensure_kept(image_id, item.image, self._model)
        answer = await attempt("POST", f"{self._path}/gaze", self._numbered(item))
        if image_id:
            self._shown_id, self._shown_source = image_id, item.image
        return answer

    def _numbered(self, item: Item) -> str:
        if item.seq is None:
            self._seq += 1
            item.seq = self._seq
        return to_json({**item.fields(), "seq": item.seq, "sender": self._sender})

    async def _read(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            async for text in socket:
                event = json.loads(text)
                if event["type"] == "ack":
                    while self._unacknowledged and self._unacknowledged[0][0] <= event["seq"]:
                        self._unacknowledged.popleft()
                    self._retries.reset()
                    self.has_work.set()
                else:
                    self._hear(event)

    def _hear(self, event: dict[str, Any]) -> None:
        self._after = event["n"]
        # A refusal may not repeat itself in a replay, so errors are not insisted on.
        while self._expected and self._expected[0] == _ERROR != _gist(event):
            self._expected.popleft()
        if self._expected:
            if _gist(event) == self._expected[0]:
                self._expected.popleft()
            elif _gist(event) != _ERROR:
                raise _cannot_resume()
            return
        if event["type"] == "error":
            logger.warning("the session refused a message: %s", event["message"])
        if self._origin:
            # And so the numbers could step back.
            event["n"] = max(event["n"], len(self.events) + 1)
        self.events.append(json.dumps(event))
        self.has_news.set()


def _goes_by_socket(item: Item) -> bool:
    return item.kind == "samples" or (item.kind == "message" and not item.answer and "image_id" not in item.content)


def _gist(event: dict[str, Any]) -> tuple[Any, ...]:
    """Without the mask, whose last pixels can differ between processors."""
    return tuple(event.get(name) for name in ("type", "object", "image_id", "t_ms", "start_ms"))


_ERROR = _gist({"type": "error"})


def _cannot_resume() -> GazesegError:
    return GazesegError(
        "session_lost",
        "the server lost the session, and this client cannot rebuild it: "
        "others sent to it too, or the file of one of its images is gone or changed",
        410,
    )
