"""Who may ask. With a key, whoever has it. Without one, programs on this machine and pages that we served."""

import base64
import hmac
import ipaddress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from gazeseg.api.errors import error_response
from gazeseg.settings import Settings

# A browser cannot set a WebSocket's headers, so it offers this and the key in unpadded base64url as a subprotocol.
KEY_PROTOCOL_PREFIX = "gazeseg.key."
_PROBES = ("/health/live", "/health/ready")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = set(settings.allowed_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and scope["path"] not in _PROBES:
            headers = Headers(scope=scope)
            if self._key:
                is_page = scope["path"] == "/" or scope["path"].startswith("/static/")
                if not is_page and not _has_key(scope, headers, self._key):
                    message = "send the server's key as `Authorization: Bearer KEY`"
                    app = error_response(scope, 401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
            elif objection := self._objection(headers):
                app = error_response(scope, 403, "forbidden", objection)
        await app(scope, receive, send)

    def _objection(self, headers: Headers) -> str | None:
        address = headers.get("host", "localhost").lower()
        host = address if address.endswith("]") else address.rsplit(":", 1)[0]
        # Another site can point its own name at 127.0.0.1, and would then count as the same origin.
        if not is_loopback(host) and host not in self._hosts:
            return "Host: not this machine's own name. Add it to GAZESEG_ALLOWED_HOSTS, or set GAZESEG_API_KEY"
        origin = headers.get("origin")
        if origin is None or origin in self._origins or origin.lower().partition("://")[2] == address:
            return None
        return "Origin: pages of other sites may not use this server. Add yours to GAZESEG_ALLOWED_ORIGINS"


def _has_key(scope: Scope, headers: Headers, key: bytes) -> bool:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), key):
        return True
    protocol = KEY_PROTOCOL_PREFIX.encode() + base64.urlsafe_b64encode(key).rstrip(b"=")
    return any(hmac.compare_digest(offered.encode(), protocol) for offered in scope.get("subprotocols", ()))
