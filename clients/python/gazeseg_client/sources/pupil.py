"""Pupil Core's network API: MessagePack over ZeroMQ."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gazeseg_client.sources import LEAST_CONFIDENCE, Sample, SceneFrame, Source, SourceError

_WIDTH_DEG = 92  # with the wide lens


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker-host", default="127.0.0.1")
    parser.add_argument("--tracker-port", type=int, default=50020, help="Pupil Remote's")
    view = parser.add_mutually_exclusive_group(required=True)
    view.add_argument("--surface", help="the Surface Tracker's surface that outlines the image, or the --screen")
    view.add_argument(
        "--fixed-view", action="store_true", help="the image is a frame of a scene camera that does not move"
    )
    view.add_argument(
        "--scene-camera", action="store_true", help="send the scene camera's frames, in place of an --image"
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
        camera = _start_frames(remote, feed) if options.scene_camera else None
        feed.subscribe(f"surfaces.{options.surface}" if options.surface else "gaze.")

        def samples() -> Iterator[Sample | SceneFrame]:
            while True:
                if not feed.poll(250):  # a plain wait would not hear Ctrl+C on Windows
                    continue
                topic, packed, *files = feed.recv_multipart()
                datum: Any = msgpack.unpackb(packed, strict_map_key=False)
                if topic.startswith(b"frame."):
                    yield SceneFrame(datum["timestamp"] * 1000, files[0])
                    continue
                # A subscription matches by prefix, so "screen" would get "screen2" too.
                if options.surface and datum["name"] != options.surface:
                    continue
                gazes = datum["gaze_on_surfaces"] if options.surface else [datum]
                for gaze in sorted(gazes, key=lambda gaze: gaze["timestamp"]):
                    x, y = gaze["norm_pos"] if gaze["confidence"] >= options.min_confidence else (None, None)
                    yield gaze["timestamp"] * 1000, x, y

        yield Source(samples(), {"units": "normalized", "origin": "bottom-left"}, camera)


def _start_frames(remote: Any, feed: Any) -> dict[str, Any]:
    """Gives the camera, whose size only a frame tells."""
    import msgpack

    subject = "frame_publishing.set_format"
    remote.send_multipart([f"notify.{subject}".encode(), msgpack.packb({"subject": subject, "format": "jpeg"})])
    if remote.poll(5000):
        remote.recv()
    feed.subscribe("frame.world")
    # The first few may still have the earlier format.
    for _ in range(100):
        if not feed.poll(5000):
            break
        frame = msgpack.unpackb(feed.recv_multipart()[1])
        if frame["format"] == "jpeg":
            return {"size": [frame["width"], frame["height"]], "width_deg": _WIDTH_DEG}
    raise SourceError("Pupil Capture sends no JPEG frames: check its world camera, and its Network API plugin")
