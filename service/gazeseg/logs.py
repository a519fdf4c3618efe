"""Logs: JSON lines for a service, plain lines at a terminal. They never hold gaze, images or their ids."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value} | getattr(record, "fields", {}))


def configure_logging(log_format: str, is_service: bool) -> None:
    handler = logging.StreamHandler()
    if log_format == "json" or (log_format == "auto" and is_service and not sys.stderr.isatty()):
        handler.setFormatter(_JsonLines())
    logging.basicConfig(format="%(message)s", handlers=[handler], level=logging.WARNING)
    logging.getLogger("gazeseg").setLevel(logging.INFO)
