"""HTTP and WebSocket connections that try again while the failure is one that passes."""

import asyncio
import json
import os
import random
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from gazeseg_client.results import GazesegError

_TIMEOUT_S, _CONNECT_TIMEOUT_S = 120, 5
# A dict is a form, with a file's name and content for each part.
Content = bytes | str | dict[str, tuple[str, bytes]] | None


def to_json(fields: dict[str, Any]) -> str:
    """Leaves out what is None, and takes NumPy's arrays and numbers, and any iterable of points."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, Iterable):
            return list(value)
        raise TypeError(f"{type(value).__name__} cannot be sent as JSON")

    return json.dumps({name: value for name, value in fields.items() if value is not None}, default=plain)


def load_aois(aois: Any) -> Any:
    """Reads a path, and leaves a COCO file's content as it is."""
    if not isinstance(aois, str | os.PathLike):
        return aois
    try:
        return json.loads(Path(aois).read_bytes())
    except ValueError as error:
        raise GazesegError("invalid_request", f"aois: {aois} is not JSON ({error})", 422) from None


class Retries:
    """Pauses that grow, until the time allowed since the last success is spent."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.reset()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._since

    def reset(self) -> None:
        self._since, self._pause_s = time.monotonic(), 0.05
        self.last_error: GazesegError | None = None

    async def wait(self, error: GazesegError) -> None:
        """Raises the error if there is no time left."""
        pause_s = max(self._pause_s * random.uniform(0.5, 1), error.retry_after_s)
        if self.elapsed_s + pause_s > self._seconds:
            raise error
        self.last_error, self._pause_s = error, min(2 * self._pause_s, 1)
        await asyncio.sleep(pause_s)


class Transport:
    def __init__(self, url: str, api_key: str | None, retry_s: float) -> None:
        self.url, self.retry_s = url.rstrip("/"), retry_s
        if not self.url.startswith(("http://", "https://")):
            raise GazesegError("invalid_url", "the server's address should start with http:// or https://")
        key = api_key or os.environ.get("GAZESEG_API_KEY")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        # A proxy from the environment would see gaze that was meant for this machine alone.
        self._is_local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.AsyncClient(base_url=self.url, headers=self._headers, trust_env=not self._is_local)

    async def close(self) -> None:
        await self._http.aclose()

    async def call(self, method: str, path: str, content: Content = None, **query: str | None) -> Any:
        retries = Retries(self.retry_s)
        while True:
            try:
                return await self.attempt(method, path, content, timeout_s=_TIMEOUT_S, **query)
            except GazesegError as error:
                if not error.is_passing:
                    raise
                await retries.wait(error)

    async def attempt(
        self,
        method: str,
        path: str,
        content: Content = None,
        timeout_s: float = _TIMEOUT_S,
        **query: str | None,
    ) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        timeout = httpx.Timeout(timeout_s, connect=_CONNECT_TIMEOUT_S)
        try:
            body: dict[str, Any] = {"files": content} if isinstance(content, dict) else {"content": content}
            response = await self._http.request(method, path, params=given, timeout=timeout, **body)
        except httpx.TransportError as error:
            raise self._unreachable(error) from None
        if response.is_success:
            return response.json() if response.content else None
        refusal, pause = _refusal(response.status_code, response.content), response.headers.get("retry-after", "")
        refusal.retry_after_s = int(pause) if pause.isdecimal() else 0
        raise refusal

    async def socket(self, path: str) -> ClientConnection:
        """One attempt."""
        try:
            return await connect(
                "ws" + self.url.removeprefix("http") + path,
                additional_headers=self._headers,
                compression=None,
                max_size=None,
                open_timeout=_CONNECT_TIMEOUT_S,
                proxy=None if self._is_local else True,
            )
        except InvalidStatus as error:
            raise _refusal(error.response.status_code, error.response.body) from None
        except (OSError, asyncio.TimeoutError, WebSocketException) as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> GazesegError:
        return GazesegError(
            "unreachable", f"no answer from {self.url} ({type(error).__name__}): is `gazeseg serve` running?"
        )


def _refusal(status: int, body: bytes | bytearray) -> GazesegError:
    try:
        error = json.loads(body)["error"]
        return GazesegError(error["code"], error["message"], status)
    except (ValueError, KeyError, TypeError):  # a proxy's own page
        return GazesegError("http_error", f"the server answered {status}", status)
