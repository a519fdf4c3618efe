"""Uploads, and what is needed to upload an image again once the server has dropped it."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from gazeseg_client.results import GazesegError, Image
from gazeseg_client.transport import Transport

ImageSource = str | os.PathLike[str] | bytes | Image


class Images:
    """It knows the images that the user still holds, and the paths."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._held: WeakValueDictionary[str, Image] = WeakValueDictionary()
        self._latest: Image | None = None  # held, for `send(image_id=upload(…).id)`
        self._paths: dict[str, Path] = {}
        self._names: defaultdict[str, set[str]] = defaultdict(set)

    async def upload(self, source: ImageSource, model: str | None = None) -> Image:
        data = await _read(source)
        answer = await self._transport.call("POST", "/v1/images", data, model=model)
        if not isinstance(source, bytes | Image):
            self._paths[answer["id"]] = Path(source).absolute()  # noqa: ASYNC240
            self._names[answer["id"]].add(Path(source).name)
        self._latest = self._held.setdefault(answer["id"], Image(answer["id"], answer["width"], answer["height"], data))
        return self._latest

    def source_of(self, image_id: str) -> Image | Path | None:
        return self._held.get(image_id) or self._paths.get(image_id)

    def name_of(self, image_id: str) -> str | None:
        """None if the picture came under no name, or under several."""
        names = self._names.get(image_id, ())
        return next(iter(names)) if len(names) == 1 else None

    async def ensure_kept(self, image_id: str, source: Image | Path | None, model: str | None) -> None:
        """One attempt. With no source it does nothing, and the server will say if it lacks the image."""
        if source is None:
            return
        try:
            await self._transport.attempt("HEAD", f"/v1/images/{image_id}")
        except GazesegError as error:
            if error.status != 404:
                raise
            with suppress(FileNotFoundError):
                await self._transport.attempt("POST", "/v1/images", await _read(source), model=model)


async def _read(source: ImageSource) -> bytes:
    if isinstance(source, Image):
        return source.data
    return source if isinstance(source, bytes) else await asyncio.to_thread(Path(source).read_bytes)
