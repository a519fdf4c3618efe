"""`gazeseg serve`."""

import argparse
import gc
import logging
import socket

from gazeseg.commands.shell import add_model_flags
from gazeseg.errors import InvalidRequest
from gazeseg.segmenter import Segmenter
from gazeseg.settings import load_settings

logger = logging.getLogger(__name__)


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="default: 127.0.0.1; any other machine's view needs GAZESEG_API_KEY")
    parser.add_argument("--port", type=int, help="default: 8000; 0 takes a free one")
    add_model_flags(parser)
    parser.set_defaults(is_service=True)


def run(options: argparse.Namespace) -> None:
    # Imported here, so that the other commands start without them.
    import uvicorn

    from gazeseg.api.app import create_app
    from gazeseg.api.guard import is_loopback

    settings = load_settings(host=options.host, port=options.port, model=options.model, device=options.device)
    if not is_loopback(settings.host) and not settings.api_key:
        raise InvalidRequest(f"listening on {settings.host} opens the server to other machines: set GAZESEG_API_KEY")
    is_ipv6 = ":" in settings.host
    # Bound first, so that a taken port is reported before any download. uvicorn opens it once the model is warm.
    with socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
        try:
            listener.bind((settings.host, settings.port))
        except OSError as error:
            raise InvalidRequest(
                f"cannot listen on {settings.host}:{settings.port} ({error.strerror}): try another --port"
            ) from None
        with Segmenter(settings, warm_up=True) as segmenter:
            config = uvicorn.Config(
                create_app(segmenter),
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=settings.drain_s,
                # Above the stated limit, so that a message a little over it gets an error and not a closed socket.
                ws_max_size=2 * settings.max_json_bytes,
                ws_per_message_deflate=False,
            )
            # A full collection of all that was imported would stall live gaze for tens of milliseconds.
            gc.freeze()
            listener.listen(config.backlog)
            host = f"[{settings.host}]" if is_ipv6 else settings.host
            logger.info("gazeseg is listening on http://%s:%d", host, listener.getsockname()[1])
            uvicorn.Server(config).run([listener])
