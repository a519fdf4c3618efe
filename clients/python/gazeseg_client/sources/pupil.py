"""Pupil Core's network API: MessagePack over ZeroMQ."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gazeseg_client.sources import LEAST_CONFIDENCE, Sample, Source, SourceError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker-host", default="127.0.0.1")
    parser.add_argument("--tracker-port", type=int, default=50020, help="Pupil Remote's")
    view = parser.add_mutually_exclusive_group(required=True)
    view.add_argument("--surface", help="the Surface Tracker's surface that outlines the image, or the --screen")
    view.add_argument(
        "--fixed-view", action="store_true", help="the image is a frame of a scene camera that does not move"
    )
    parser.add_argument("--min-confidence", type=float, default=LEAST_CONFIDENCE)


@contextmanager
def open_source(options: argparse.Namespace) -> Iterator[Source]:
    import msgpack
    import zmq

    with zmq.Context() as context, context.socket(zmq.REQ) as remote, context.socket(zmq.SUB) as feed:
        remote.linger = feed.linger = 0
        remote.connect(f"tcp://{options.tracker_host}:{options.tracker_port}")
        remote.send_string("SUB_PORT")
        if not remote.poll(5000):
            raise SourceError(f"no tracker at {options.tracker_host}:{options.tracker_port}: start Pupil Capture")
        feed.connect(f"tcp://{options.tracker_host}:{remote.recv_string()}")
        feed.subscribe("gaze." if options.fixed_view else f"surfaces.{options.surface}")

        def samples() -> Iterator[Sample]:
            while True:
                if not feed.poll(250):  # a plain wait would not hear Ctrl+C on Windows
                    continue
                datum: Any = msgpack.unpackb(feed.recv_multipart()[1], strict_map_key=False)
                # A subscription matches by prefix, so "screen" would get "screen2" too.
                if not options.fixed_view and datum["name"] != options.surface:
                    continue
                gazes = [datum] if options.fixed_view else datum["gaze_on_surfaces"]
                for gaze in sorted(gazes, key=lambda gaze: gaze["timestamp"]):
                    x, y = gaze["norm_pos"] if gaze["confidence"] >= options.min_confidence else (None, None)
                    yield gaze["timestamp"] * 1000, x, y

        yield Source(samples(), {"units": "normalized", "origin": "bottom-left"})
