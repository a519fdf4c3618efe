"""The client, for asyncio. `blocking` wraps it for everyone else."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from gazeseg_client.connection import Origin
from gazeseg_client.images import Examples, Images, ImageSource
from gazeseg_client.results import GazesegError, Image, Segmentation
from gazeseg_client.session import AsyncSession
from gazeseg_client.tracking import Tracking, job_result, with_run_lengths
from gazeseg_client.transport import Transport, load_aois, to_json

DEFAULT_URL = "http://127.0.0.1:8000"
_INTERRUPTED_WAIT_S = 3


class AsyncClient:
    """`api_key` defaults to GAZESEG_API_KEY. Lost connections and overload are retried for `retry_s` seconds."""

    def __init__(self, url: str = DEFAULT_URL, api_key: str | None = None, retry_s: float = 30) -> None:
        self._transport = Transport(url, api_key, retry_s)
        self._images = Images(self._transport)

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
        return await self._images.upload(image, model)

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
        detail: str | None = None,
        correct_drift: bool | None = None,
        class_map: bool | None = None,
        categories: Sequence[str] | None = None,
        examples: Examples | None = None,
        parts: Sequence[str] | None = None,
    ) -> Segmentation:
        """Points are `(x, y)` pairs, rows of an array, or dicts. An image that has expired is uploaded again."""
        image = image if isinstance(image, Image) else await self.upload(image, model)
        options: dict[str, Any] = {
            "viewing": viewing,
            "frame": frame,
            "model": model,
            "detail": detail,
            "class_map": class_map,
        }
        options |= {"categories": categories, "examples": await self._images.upload_examples(examples), "parts": parts}
        body = to_json({"fixations": fixations, "clicks": clicks, "correct_drift": correct_drift, **options})
        return Segmentation(await self._about(image, f"/v1/images/{image.id}/segment", body))

    async def track(
        self,
        video: str | os.PathLike[str] | bytes,
        objects: Iterable[Mapping[str, Any]],
        *,
        model: str | None = None,
        detail: str | None = None,
        progress: Callable[[dict[str, Any]], None] | None = None,
    ) -> Tracking:
        """Follows objects through a video. Each has a `frame`, and `clicks` or a boolean array as `mask`.

        `progress` is given the job's status now and then. If this call is cancelled, so is the job.
        """
        request = to_json({"objects": list(map(with_run_lengths, objects)), "model": model, "detail": detail})
        file = (
            ("video", video)
            if isinstance(video, bytes)
            else (Path(video).name, await asyncio.to_thread(Path(video).read_bytes))
        )
        form = {"video": file, "request": ("request.json", request.encode())}
        return Tracking(await job_result(self._transport, "/v1/jobs/track", form, progress))

    @asynccontextmanager
    async def session(
        self,
        image: ImageSource | None = None,
        *,
        camera: Mapping[str, Any] | None = None,
        viewing: Mapping[str, Any] | None = None,
        frame: Mapping[str, Any] | None = None,
        model: str | None = None,
        detail: str | None = None,
        dwell_ms: float | None = None,
        detector: str | None = None,
        aois: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        stimulus: str | None = None,
        only_aois: bool | None = None,
        categories: Sequence[str] | None = None,
        examples: Examples | None = None,
        parts: Sequence[str] | None = None,
    ) -> AsyncIterator[AsyncSession]:
        """A new session, which ends with the block. Its `result` is then the final segmentation.

        `aois` are named targets, as a COCO file or its content. `stimulus` is the image's name in it.
        For a head-worn tracker, pass `camera` and no image.
        """
        options: dict[str, Any] = {"camera": camera, "viewing": viewing, "frame": frame, "model": model}
        options |= {"dwell_ms": dwell_ms, "detector": detector, "aois": load_aois(aois), "only_aois": only_aois}
        options |= {"categories": categories, "examples": await self._images.upload_examples(examples), "parts": parts}
        options |= {"detail": detail}
        if image is None:
            # Its frames are not kept, so it cannot be started again.
            created, origin = await self._transport.call("POST", "/v1/sessions", to_json(options)), None
        else:
            if not isinstance(image, Image | bytes):
                stimulus = stimulus or Path(image).name
            image = image if isinstance(image, Image) else await self.upload(image, model)
            body = to_json(options | {"image_id": image.id, "stimulus": stimulus or self._images.name_of(image.id)})
            created, origin = await self._about(image, "/v1/sessions", body), Origin(json.loads(body), image, examples)
        session = AsyncSession(self._transport, self._images, created["id"], origin)
        try:
            yield session
        except BaseException as error:
            # A failure to end must not hide the block's own exception, nor keep Ctrl+C waiting for a server.
            with suppress(GazesegError, asyncio.TimeoutError):
                await asyncio.wait_for(session.end(), None if isinstance(error, Exception) else _INTERRUPTED_WAIT_S)
            raise
        else:
            await session.end()
        finally:
            await session.disconnect()

    @asynccontextmanager
    async def join(self, session_id: str) -> AsyncIterator[AsyncSession]:
        """Someone else's session, which goes on after the block."""
        session = AsyncSession(self._transport, self._images, session_id)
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
