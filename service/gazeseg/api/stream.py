"""A session's WebSocket. Receiving, applying and sending each run apart, so that none waits for another."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect

from gazeseg.api.errors import error_response
from gazeseg.api.service import Service
from gazeseg.errors import GazesegError, SessionNotFound, TooLarge, TooMany, Unavailable
from gazeseg.live.forecast import Forecast
from gazeseg.live.frames import MARK, read_frame
from gazeseg.live.messages import Incoming, Message, Unreadable, read_message

router = APIRouter()

_PROTOCOL = "gazeseg"
_PAGE = 200
_RETRY_WITH_ACKS_S = 0.5
_MOST_WAITING = 256
_SOCKETS_WHEN_BUSY = 16
_QUIET_WAIT_S, _MOST_QUIET = 0.1, 16
_LONGEST_READ_HERE = 8192  # on the event loop
_SOCKETS_PER_SESSION_ALLOWED = 4
_ENDED, _NOT_FOUND, _TRY_AGAIN = 1000, 4404, 1013


@router.websocket("/v1/sessions/{session_id}/stream")
async def stream(
    socket: WebSocket, session_id: str, after: Annotated[int, Query(ge=0, le=2**53)] = 0, acks: bool = False
) -> None:
    service: Service = socket.app.state.service
    try:
        if len(service.subscribers) >= _SOCKETS_PER_SESSION_ALLOWED * service.settings.max_sessions:
            raise TooMany("too many WebSockets are open: close some")
        await service.decodes.run(service.sessions.store.events, session_id, after, 1)
    except GazesegError as error:
        await socket.send_denial_response(error_response(socket.scope, error.status, error.code, str(error)))
        return
    await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)
    await _Connection(socket, service, session_id, after, acks).run()


class _Connection:
    def __init__(self, socket: WebSocket, service: Service, session_id: str, after: int, acks: bool) -> None:
        self._socket, self._service, self._id = socket, service, session_id
        self._after, self._acks = after, acks
        self._waiting: list[Incoming] = []
        self._waiting_bytes = 0
        self._has_work, self._has_room = asyncio.Event(), asyncio.Event()
        self._hung_up = False
        self._frame_errors: set[str] = set()
        self._forecast: Forecast | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._unsent_ack: int | None = None

    async def run(self) -> None:
        with self._service.subscribers.subscribe(self._id) as self._has_news:
            receiving, applying, sending = (
                asyncio.create_task(job()) for job in (self._receive, self._apply, self._send)
            )
            try:
                await asyncio.wait([applying, sending], return_when=asyncio.FIRST_COMPLETED)
                if sending.done() and isinstance(sending.exception(), WebSocketDisconnect | RuntimeError):
                    await applying  # what the client sent before it left still counts
                    return
                if applying.done() and isinstance(applying.exception(), SessionNotFound):
                    self._has_news.set()
                    await sending  # an ended session may have events left
                (sending if sending.done() else applying).result()
                code, reason = _ENDED, "the session has ended"
            except SessionNotFound as error:
                code, reason = _NOT_FOUND, error.code
            except GazesegError as error:
                self._service.engine.metrics.errors.labels(error.code).inc()
                code, reason = _TRY_AGAIN, error.code
            except WebSocketDisconnect:
                return
            finally:
                for task in (receiving, applying, sending):
                    if not task.cancel():
                        task.exception()  # marks it as seen
        if not self._hung_up:
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.close(code, reason)

    async def _receive(self) -> None:
        """Past the limits it stops reading, which slows the sender and loses nothing."""
        most = self._service.settings.max_json_bytes
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            text = message.get("text") or message.get("bytes") or ""
            if isinstance(text, bytes) and text.startswith(MARK):
                await self._take_frame(text)
                continue
            self._take(text)
            self._waiting_bytes += len(text)
            if len(self._waiting) >= _MOST_WAITING or self._waiting_bytes > most:
                self._has_room.clear()
                await self._has_room.wait()
        self._hung_up = True
        self._has_work.set()

    async def _take_frame(self, message: bytes) -> None:
        """It waits for nothing, and is not acknowledged. A bad one is refused as any message is, but only once."""
        try:
            if len(message) > self._service.settings.max_json_bytes:
                raise TooLarge(f"scene frame: over the limit of {self._service.settings.max_json_bytes / 1e6:g} MB")
            frames = await asyncio.to_thread(self._service.sessions.frames_of, self._id)
            frames.add(read_frame(message))
        except GazesegError as error:
            if error.code not in self._frame_errors:
                self._frame_errors.add(error.code)
                self._take(Unreadable(error))

    def _take(self, incoming: Incoming) -> None:
        """On a busy server, samples that will cause no event wait a moment for those that follow."""
        is_short = not isinstance(incoming, bytes | str) or len(incoming) < _LONGEST_READ_HERE
        if self._forecast and is_short and len(self._service.subscribers) >= _SOCKETS_WHEN_BUSY:
            incoming = read_message(incoming, self._service.settings.max_json_bytes)
            if len(self._waiting) < _MOST_QUIET and isinstance(incoming, Message) and self._forecast.is_quiet(incoming):
                if not self._waiting:
                    self._timer = asyncio.get_running_loop().call_later(_QUIET_WAIT_S, self._has_work.set)
                self._waiting.append(incoming)
                return
        self._forecast = None
        self._waiting.append(incoming)
        self._has_work.set()

    async def _apply(self) -> None:
        """Takes all that has come in one step, so that under load the cost per message falls."""
        while self._waiting or not self._hung_up:
            await self._has_work.wait()
            self._has_work.clear()
            if self._timer:
                self._timer.cancel()
            texts, self._waiting, self._waiting_bytes, self._forecast = self._waiting, [], 0, None
            self._has_room.set()
            if not texts:
                continue
            while delay := self._service.rate_limit.wait_s(self._id, len(texts)):  # noqa: ASYNC110
                await asyncio.sleep(delay)
            outcomes, forecast = await self._retrying(self._service.sessions.post, self._id, texts)
            # What came meanwhile may be quiet too. Applying it at once would keep a busy server busy.
            arrived, self._waiting, self._forecast = self._waiting, [], forecast
            if not self._hung_up:
                self._has_work.clear()
            for incoming in arrived:
                self._take(incoming)
            if self._acks and (numbers := [outcome.seq for outcome in outcomes if outcome.seq is not None]):
                self._unsent_ack = numbers[-1]
                self._has_news.set()

    async def _send(self) -> None:
        sessions = self._service.sessions
        while True:
            self._has_news.clear()
            # Read before the events are, so that a message's events always come before its acknowledgement.
            ack, self._unsent_ack = self._unsent_ack, None
            while True:
                page = await self._retrying(sessions.store.events, self._id, self._after, _PAGE)
                missed = (
                    await self._retrying(sessions.snapshot, self._id, page.after) if page.after > self._after else []
                )
                for event in (*missed, *page.events):
                    await self._socket.send_text(event.decode())
                self._after = max(self._after, page.after + len(page.events))
                if len(page.events) < _PAGE:
                    break
            if ack is not None:
                await self._socket.send_json({"type": "ack", "seq": ack})
            if not page.is_open:
                return
            # Looking again now and then covers a missed signal, and keeps the session alive.
            with suppress(TimeoutError):
                async with asyncio.timeout(min(1, self._service.settings.session_ttl_s / 3)):
                    await self._has_news.wait()

    async def _retrying[Result](self, call: Callable[..., Result], *arguments: Any) -> Result:
        """Rides out a restart of Redis or a worker, since a socket has no way to answer 503.

        A sender that takes acknowledgements can send again, so it is soon told the cause and decides for itself.
        """
        deadline = time.monotonic() + (_RETRY_WITH_ACKS_S if self._acks else self._service.settings.job_timeout_s)
        while True:
            try:
                return await self._service.decodes.run(call, *arguments)
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.2)
