"""A session as an experiment uses it: in the library, and through the Python client."""

import time
from functools import partial
from typing import Any

from tests.processes import Server, free_port

from benchmarks.common import Data, jpeg, milliseconds, percentiles, row, table
from benchmarks.live import PIXELS_PER_DEGREE, samples_from
from gazeseg import Segmenter
from gazeseg_client import Client

_VIEWING = {"pixels_per_degree": PIXELS_PER_DEGREE}
_TRIALS = 100


def main(_: Data) -> None:
    with Segmenter() as segmenter, Server(port=free_port()) as server, Client(server.url, retry_s=120) as client:
        table("Session", "Objects", "To `enter`: p50, ms", "p99, ms", "`add_sample`, µs", "An hour's gaze, s")
        entry: Any
        for title, entry, add in (
            ("Library", segmenter, segmenter.add_image),
            ("Python client", client, client.upload),
        ):
            for objects, size, options in (
                ("Found, 800×600", (800, 600), {}),
                ("Found, 12 MP", (4000, 3000), {"frame": {"screen": (800, 600)}}),
                ("20 targets", (800, 600), _targets(5, 4)),
                ("200 targets", (800, 600), _targets(20, 10)),
            ):
                start = partial(entry.session, add(jpeg(*size)), viewing=_VIEWING, **options)
                row(title, objects, *percentiles([_until_enter(start) for _ in range(_TRIALS)]), *_an_hour(start))

        table("A restart after", "Seconds from the server's return until the client has caught up")
        for minutes in (6, 60):
            with client.session(jpeg(), viewing=_VIEWING) as session:
                session.add_samples(_gaze(minutes))
                session.drain()
                server.kill()
                server.start()
                server.logged("listening")
                row(f"{minutes} minutes of gaze", milliseconds(session.drain) / 1000)


def _targets(columns: int, rows: int) -> dict[str, Any]:
    width, height = 800 / columns, 600 / rows
    boxes = [[x * width, y * height, width, height] for x in range(columns) for y in range(rows)]
    images = [{"id": 1, "file_name": "keys", "width": 800, "height": 600}]
    return {
        "aois": {"images": images, "annotations": [{"image_id": 1, "bbox": box} for box in boxes]},
        "only_aois": True,
    }


def _gaze(minutes: float) -> list[tuple[float, float, float]]:
    return [(sample["t_ms"], sample["x"], sample["y"]) for sample in samples_from(0, round(200 * minutes))]


def _until_enter(start: Any) -> float:
    with start() as session:
        session.drain()
        events = session.events(after=len(session.poll()))
        began = time.perf_counter()
        session.add_samples((4 * step, 352, 144) for step in range(25))
        next(event for event in events if event.type == "enter")
        return 1000 * (time.perf_counter() - began)


def _an_hour(start: Any) -> tuple[float, float]:
    samples = _gaze(60)
    with start() as session:
        adding_ms = milliseconds(lambda: session.add_samples(samples))
        return 1000 * adding_ms / len(samples), (adding_ms + milliseconds(session.drain)) / 1000
