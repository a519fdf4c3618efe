"""Gives each request an id, a log line and its metrics, and turns an unforeseen error into a JSON 500."""

import logging
import re
import time
import uuid
from http import HTTPMethod

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gazeseg.api.errors import error_response
from gazeseg.logs import request_id
from gazeseg.metrics import Metrics

logger = logging.getLogger(__name__)

_QUIET_ROUTES = ("/health/live", "/health/ready", "/metrics", "/v1/sessions/{session_id}/gaze")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        identity = offered if re.fullmatch(r"[\w.-]{1,64}", offered, re.ASCII) else uuid.uuid4().hex[:16]
        request_id.set(identity)
        started, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode()), *_HEADERS]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except Exception:
            logger.exception("unforeseen error")
            if not status:
                message = f"unforeseen error: see request {identity} in the server's log"
                await error_response(scope, 500, "internal_error", message)(scope, receive, send_marked)
        return self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, not the path: an id is enough to fetch an image or a session.
        route = getattr(scope.get("route"), "path", None) or "other"
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.request_seconds.labels(method, route, status).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        if code := scope.get("error_code"):
            self._metrics.errors.labels(code).inc()
            fields["error"] = code
        if code or route not in _QUIET_ROUTES:
            logger.info("%s %s %s %s ms", method, route, status, fields["ms"], extra={"fields": fields})
