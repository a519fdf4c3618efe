"""The client for code without asyncio. It runs the asynchronous one on a thread of its own."""

import atexit
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from gazeseg_client.asynchronous import DEFAULT_URL, AsyncClient
from gazeseg_client.images import ImageSource
from gazeseg_client.results import Event, Image, Segmentation
from gazeseg_client.session import AsyncSession
from gazeseg_client.tracking import Tracking


class Session:
    """See `AsyncSession`."""

    def __init__(self, portal: BlockingPortal, session: AsyncSession) -> None:
        self._portal, self._session = portal, session
        self.id, self.link = session.id, session.link
        self.add_sample, self.add_samples = session.add_sample, session.add_samples
        self.send, self.poll = session.send, session.poll
        self.add_frame = session.add_frame

    @property
    def result(self) -> Segmentation | None:
        return self._session.result

    def events(self, after: int = 0) -> Iterator[Event]:
        events = self._session.events(after)

        async def next_event() -> Event | None:
            return await anext(events, None)

        try:
            while event := self._portal.call(next_event):
                yield event
        finally:
            with suppress(RuntimeError):  # the client is closed already, or still waits for an event
                self._portal.call(events.aclose)

    def drain(self) -> None:
        self._portal.call(self._session.drain)

    def post(self, **message: Any) -> list[Event]:
        return self._portal.call(partial(self._session.post, **message))

    def summary(self) -> Segmentation:
        return self._portal.call(self._session.summary)

    def end(self) -> Segmentation:
        return self._portal.call(self._session.end)


class Client:
    """See `AsyncClient`. Threads may share one."""

    def __init__(self, url: str = DEFAULT_URL, api_key: str | None = None, retry_s: float = 30) -> None:
        self._client = AsyncClient(url, api_key, retry_s)
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._stack.callback(self._portal.call, self._portal.stop, True)
        self._stack.callback(self._portal.call, self._client.close)
        atexit.register(self.close)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._stack.close()

    def models(self) -> dict[str, Any]:
        return self._portal.call(self._client.models)

    def upload(self, image: ImageSource, model: str | None = None) -> Image:
        return self._portal.call(self._client.upload, image, model)

    def delete(self, image: Image) -> None:
        self._portal.call(self._client.delete, image)

    def segment(
        self,
        image: ImageSource,
        fixations: Iterable[Any] | None = None,
        clicks: Iterable[Any] | None = None,
        **options: Any,
    ) -> Segmentation:
        return self._portal.call(partial(self._client.segment, image, fixations, clicks, **options))

    def track(self, video: str | os.PathLike[str] | bytes, objects: Iterable[Any], **options: Any) -> Tracking:
        call = self._portal.start_task_soon(partial(self._client.track, video, objects, **options))
        try:
            return call.result()
        finally:
            call.cancel()  # after Ctrl+C

    def session(self, image: ImageSource | None = None, **options: Any) -> AbstractContextManager[Session]:
        return self._blocking(self._client.session(image, **options))

    def join(self, session_id: str) -> AbstractContextManager[Session]:
        return self._blocking(self._client.join(session_id))

    @contextmanager
    def _blocking(self, opening: AbstractAsyncContextManager[AsyncSession]) -> Iterator[Session]:
        with self._portal.wrap_async_context_manager(opening) as session:
            yield Session(self._portal, session)
