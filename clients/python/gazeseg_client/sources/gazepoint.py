"""Gazepoint's Open Gaze API: a line of XML per record, over TCP."""

import argparse
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from gazeseg_client.sources import Sample, Source, SourceError

_SWITCHES = ("ENABLE_SEND_TIME", "ENABLE_SEND_POG_BEST", "ENABLE_SEND_DATA")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker-host", default="127.0.0.1")
    parser.add_argument("--tracker-port", type=int, default=4242)


@contextmanager
def open_source(options: argparse.Namespace) -> Iterator[Source]:
    address = f"{options.tracker_host}:{options.tracker_port}"
    try:
        connection = socket.create_connection((options.tracker_host, options.tracker_port), timeout=5)
    except OSError as error:
        raise SourceError(f"no tracker at {address} ({error}): start Gazepoint Control") from None
    with connection, connection.makefile(encoding="ascii", errors="replace") as lines:
        records = (dict(re.findall(r'(\w+)="([^"]*)"', line)) for line in lines)
        connection.sendall(b'<GET ID="SCREEN_SIZE" />\r\n')
        try:
            size = next(record for record in records if record.get("ID") == "SCREEN_SIZE")
            screen = [float(size["WIDTH"]), float(size["HEIGHT"])]
        except (OSError, StopIteration, KeyError, ValueError):
            raise SourceError(f"{address} does not answer as Gazepoint Control does") from None
        connection.settimeout(None)
        connection.sendall("".join(f'<SET ID="{switch}" STATE="1" />\r\n' for switch in _SWITCHES).encode())
        samples = (_sample(record) for record in records if {"TIME", "BPOGX", "BPOGY", "BPOGV"} <= record.keys())
        yield Source(samples, {"units": "normalized", "origin": "top-left", "screen": screen})


def _sample(record: dict[str, str]) -> Sample:
    t_ms = float(record["TIME"]) * 1000
    # An invalid record repeats the last position.
    return (t_ms, float(record["BPOGX"]), float(record["BPOGY"])) if record["BPOGV"] == "1" else (t_ms, None, None)
