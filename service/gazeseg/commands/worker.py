"""`gazeseg worker`: runs the jobs that servers put in Redis."""

import argparse
import json
import logging
import signal
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from gazeseg.commands.shell import add_model_flags
from gazeseg.errors import InvalidRequest
from gazeseg.jobs.connect import connect, start_worker
from gazeseg.models.bundle import Catalogue
from gazeseg.settings import load_settings

logger = logging.getLogger(__name__)


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="answer /health/live and /health/ready on this port")
    parser.add_argument("--host", help="the address for that port (default: 127.0.0.1)")
    add_model_flags(parser)
    parser.set_defaults(is_service=True)


def run(options: argparse.Namespace) -> None:
    settings = load_settings(host=options.host, worker_port=options.port, model=options.model, device=options.device)
    if not settings.redis_url:
        raise InvalidRequest("a worker needs GAZESEG_REDIS_URL. Without Redis, `gazeseg serve` runs the model itself")
    # Each probe gives what is wrong, or None.
    probes: dict[str, Callable[[], str | None]] = {
        "/health/live": lambda: None,
        "/health/ready": lambda: "the model is loading",
    }
    if settings.worker_port is not None:
        _answer_probes(settings.host, settings.worker_port, probes)

    worker = start_worker(*connect(settings), Catalogue(settings), settings)
    probes["/health/live"] = lambda: "a job has not returned" if worker.stuck else None
    probes["/health/ready"] = lambda: worker.problem
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    logger.info("worker %s is running", worker.id)
    while not stopping.wait(1):
        pass
    worker.stop()
    logger.info("worker %s has stopped", worker.id)


def _answer_probes(host: str, port: int, probes: dict[str, Callable[[], str | None]]) -> None:
    class Probe(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            if self.path not in probes:
                return self.send_error(404)
            problem = probes[self.path]()
            answer = (
                {"error": {"code": "unavailable", "message": problem}}
                if problem
                else {"status": self.path.rpartition("/")[2]}
            )
            self.send_response(503 if problem else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())
            return None

        def log_message(self, *_: Any) -> None:
            """Probes come every few seconds, and would drown the log."""

    server = ThreadingHTTPServer((host, port), Probe)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    logger.info("probes are listening on http://%s:%d", host, server.server_port)
