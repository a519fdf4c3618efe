"""Request bodies, read within limits. JSON is parsed here because trackers send a bare NaN for a lost sample."""

from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from gazeseg.errors import InvalidRequest, Overloaded, TooLarge
from gazeseg.settings import Settings

_FORM_OVERHEAD = 2**16
_FULL_UPLOADS_AT_ONCE = 5


class Part(NamedTuple):
    data: bytes
    file_name: str


class Bodies:
    def __init__(self, settings: Settings) -> None:
        self._most_json = settings.max_json_bytes
        self._most_image = settings.max_upload_bytes
        self._file_refusal = f"over the limit of {settings.max_upload_mb:g} MB (GAZESEG_MAX_UPLOAD_MB)"
        self._room = _FULL_UPLOADS_AT_ONCE * (self._most_image + self._most_json + _FORM_OVERHEAD)

    async def json(self, request: Request) -> bytes:
        refusal = f"request: over the limit of {self._most_json / 1e6:g} MB of JSON"
        return b"".join([chunk async for chunk in self._chunks(request, self._most_json, refusal)])

    async def image(self, request: Request) -> bytes:
        if _is_form(request):
            return (await self.form(request, ["image"]))["image"].data
        return b"".join(
            [chunk async for chunk in self._chunks(request, self._most_image, f"image: {self._file_refusal}")]
        )

    async def form(
        self, request: Request, names: Sequence[str], optional: Sequence[str] = (), files: int = 1
    ) -> dict[str, Part]:
        """The parts named, and no others. The first are `files`; the rest are JSON, sent as text or as files."""
        file_names = names[:files]
        if not _is_form(request):
            raise InvalidRequest(f"request: should be multipart/form-data with {' and '.join(names)}")
        chunks = self._chunks(
            request,
            self._most_image + self._most_json + _FORM_OVERHEAD,
            f"{' and '.join(file_names)}: {self._file_refusal}",
        )
        parser = MultiPartParser(request.headers, chunks, max_files=8, max_fields=8, max_part_size=self._most_json)
        parser.spool_max_size = 2**62  # images stay off the disk
        try:
            form = await parser.parse()
        except (MultiPartException, ValueError) as error:
            raise InvalidRequest(f"request: the multipart body cannot be read ({error})") from None
        parts = {}
        for name, part in form.multi_items():
            if name not in (*names, *optional) or name in parts:
                raise InvalidRequest(f"{name[:60]}: {'sent twice' if name in parts else 'unknown field'}")
            if name in file_names and not isinstance(part, UploadFile):
                raise InvalidRequest(f"{name}: should be a file, not text (with curl, -F {name}=@FILE)")
            parts[name] = (
                Part(await part.read(), part.filename or "")
                if isinstance(part, UploadFile)
                else Part(part.encode(), "")
            )
            if name not in file_names and len(parts[name].data) > self._most_json:
                raise TooLarge(f"{name}: over the limit of {self._most_json / 1e6:g} MB of JSON")
        await form.close()
        for name in names:
            if name not in parts:
                raise InvalidRequest(f"{name}: Field required")
        return parts

    def release(self, request: Request) -> None:
        self._room += request.scope.pop("body_bytes", 0)

    async def _chunks(self, request: Request, most: int, refusal: str) -> AsyncGenerator[bytes]:
        if int(request.headers.get("content-length", 0)) > most:
            raise TooLarge(refusal)
        size = 0
        async for chunk in request.stream():
            request.scope["body_bytes"] = size = size + len(chunk)
            self._room -= len(chunk)
            if size > most:
                raise TooLarge(refusal)
            if self._room < 0:
                raise Overloaded("too many large uploads are under way: try again shortly")
            yield chunk


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")
