"""The client, for asyncio. `blocking` wraps it for everyone else."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from gazeseg_client.results import GazesegError, Image, Segmentation
from gazeseg_client.session import AsyncSession
from gazeseg_client.transport import Transport, to_json

DEFAULT_URL = "http://127.0.0.1:8000"
ImageSource = str | os.PathLike[str] | bytes | Image


class AsyncClient:
    """`api_key` defaults to GAZESEG_API_KEY. Lost connections and overload are retried for `retry_s` seconds."""

    def __init__(self, url: str = DEFAULT_URL, api_key: str | None = None, retry_s: float = 30) -> None:
        self._transport = Transport(url, api_key, retry_s)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    async def models(self) -> dict[str, Any]:
        return await self._transport.call("GET", "/v1/models")

    async def upload(self, image: ImageSource, model: str | None = None) -> Image:
        """Takes a path or a file's bytes."""
        if isinstance(image, Image):
            image = image.data
        data = image if isinstance(image, bytes) else await asyncio.to_thread(Path(image).read_bytes)
        answer = await self._transport.call("POST", "/v1/images", data, model=model)
        return Image(answer["id"], answer["width"], answer["height"], data)

    async def delete(self, image: Image) -> None:
        await self._transport.call("DELETE", f"/v1/images/{image.id}")

    async def segment(
        self,
        image: ImageSource,
        fixations: Iterable[Any] | None = None,
        clicks: Iterable[Any] | None = None,
        *,
        viewing: Mapping[str, Any] | None = None,
        frame: Mapping[str, Any] | None = None,
        model: str | None = None,
        class_map: bool | None = None,
    ) -> Segmentation:
        """Points are `(x, y)` pairs, rows of an array, or dicts. An image that has expired is uploaded again."""
        image = image if isinstance(image, Image) else await self.upload(image, model)
        options = {"viewing": viewing, "frame": frame, "model": model, "class_map": class_map}
        body = to_json({"fixations": fixations, "clicks": clicks, **options})
        return Segmentation(await self._about(image, f"/v1/images/{image.id}/segment", body))

    @asynccontextmanager
    async def session(
        self,
        image: ImageSource,
        *,
        viewing: Mapping[str, Any] | None = None,
        frame: Mapping[str, Any] | None = None,
        model: str | None = None,
        dwell_ms: float | None = None,
        detector: str | None = None,
    ) -> AsyncIterator[AsyncSession]:
        """A new session, which ends with the block. Its `result` is then the final segmentation."""
        image = image if isinstance(image, Image) else await self.upload(image, model)
        options = {"viewing": viewing, "frame": frame, "model": model, "dwell_ms": dwell_ms, "detector": detector}
        created = await self._about(image, "/v1/sessions", to_json({"image_id": image.id, **options}))
        async with self.join(created["id"]) as session:
            try:
                yield session
            finally:
                await session.end()

    @asynccontextmanager
    async def join(self, session_id: str) -> AsyncIterator[AsyncSession]:
        """Someone else's session, which goes on after the block."""
        session = AsyncSession(self._transport, session_id)
        try:
            yield session
            await session.drain()
        finally:
            await session.disconnect()

    async def _about(self, image: Image, path: str, body: str) -> Any:
        try:
            return await self._transport.call("POST", path, body)
        except GazesegError as error:
            if error.code != "image_not_found":
                raise
        await self.upload(image)
        return await self._transport.call("POST", path, body)
