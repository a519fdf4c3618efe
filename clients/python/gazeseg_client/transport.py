"""HTTP and WebSocket connections that try again while the failure is one that passes."""

import asyncio
import json
import os
import random
import time
from collections.abc import Iterable
from typing import Any

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from gazeseg_client.results import GazesegError

_PASSING = (429, 502, 503, 504)


def to_json(fields: dict[str, Any]) -> str:
    """Leaves out what is None, and takes NumPy's arrays and numbers, and any iterable of points."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, Iterable):
            return list(value)
        raise TypeError(f"{type(value).__name__} cannot be sent as JSON")

    return json.dumps({name: value for name, value in fields.items() if value is not None}, default=plain)


class Patience:
    """Pauses that grow, until the time allowed is spent."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._pause = 0.05

    async def wait_or_raise(self, error: GazesegError, at_least: float = 0) -> None:
        pause = max(self._pause * random.uniform(0.5, 1), at_least)
        if (error.status is not None and error.status not in _PASSING) or time.monotonic() + pause > self._deadline:
            raise error
        self._pause = min(2 * self._pause, 1)
        await asyncio.sleep(pause)


class Transport:
    def __init__(self, url: str, api_key: str | None, retry_s: float) -> None:
        self.url, self.retry_s = url.rstrip("/"), retry_s
        if not self.url.startswith(("http://", "https://")):
            raise GazesegError("invalid_url", "the server's address should start with http:// or https://")
        key = api_key or os.environ.get("GAZESEG_API_KEY")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        # A proxy from the environment would see gaze that was meant for this machine alone.
        self._is_local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.AsyncClient(
            base_url=self.url,
            headers=self._headers,
            timeout=httpx.Timeout(120, connect=5),
            trust_env=not self._is_local,
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def call(self, method: str, path: str, content: bytes | str | None = None, **query: str | None) -> Any:
        patience = Patience(self.retry_s)
        given = {name: value for name, value in query.items() if value is not None}
        while True:
            try:
                response = await self._http.request(method, path, content=content, params=given)
            except httpx.TransportError as error:
                await patience.wait_or_raise(self._unreachable(error))
                continue
            if response.is_success:
                return response.json() if response.content else None
            pause = response.headers.get("retry-after", "")
            await patience.wait_or_raise(
                _refusal(response.status_code, response.content), int(pause) if pause.isdecimal() else 0
            )

    async def socket(self, path: str, patience: Patience) -> ClientConnection:
        while True:
            try:
                return await connect(
                    "ws" + self.url.removeprefix("http") + path,
                    additional_headers=self._headers,
                    compression=None,
                    max_size=None,
                    proxy=None if self._is_local else True,
                )
            except InvalidStatus as error:
                await patience.wait_or_raise(_refusal(error.response.status_code, error.response.body))
            except (OSError, asyncio.TimeoutError, WebSocketException) as error:
                await patience.wait_or_raise(self._unreachable(error))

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
