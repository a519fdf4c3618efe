"""From the sample that establishes a fixation to its mask at a subscriber.

Each stream sends 250 Hz every 20 ms over one WebSocket and listens on another. It looks at three objects
and the background, and then turns to a new image, so that every fixation runs the network.
"""

import asyncio
import gc
import json
import random
import statistics
import time
from typing import Any

import uvloop
from tests.processes import Redis, Server, Worker
from websockets.asyncio.client import connect

from benchmarks.common import Connection, Data, jpeg, milliseconds, percentiles, row, table, unseen
from gazeseg.gaze.detector import Detector

_PLACES = [(352, 144), (624, 516), (512, 48), (644, 186)]  # three objects, and background
_LOOK_MS, _STEP_MS, _PER_MESSAGE = 300, 4, 5
PIXELS_PER_DEGREE = 22


def samples_from(start_ms: float, looks: int) -> list[dict[str, float]]:
    places = [_PLACES[look % len(_PLACES)] for look in range(looks) for _ in range(_LOOK_MS // _STEP_MS)]
    return [
        {"t_ms": start_ms + number * _STEP_MS, "x": round(random.gauss(x, 0.5), 1), "y": round(random.gauss(y, 0.5), 1)}
        for number, (x, y) in enumerate(places)
    ]


def script(image_ids: list[str]) -> list[tuple[str, float | None]]:
    """Each message, and the start of the fixation that it establishes, if any."""
    detector, messages = Detector(PIXELS_PER_DEGREE), []
    for turn, image_id in enumerate(image_ids):
        samples = samples_from(turn * len(_PLACES) * _LOOK_MS, len(_PLACES))
        for at in range(0, len(samples), _PER_MESSAGE):
            batch = samples[at : at + _PER_MESSAGE]
            notices = [notice for sample in batch for notice in detector.add(*sample.values())]
            start = next((notice.fixation.start_ms for notice in notices if notice.kind == "established"), None)
            messages.append((json.dumps({"samples": batch} | ({} if at else {"image_id": image_id})), start))
        detector.flush()  # as a change of image does
    return messages


def start_session(connection: Connection, image_id: str) -> str:
    options = {"image_id": image_id, "viewing": {"pixels_per_degree": PIXELS_PER_DEGREE}}
    return "/v1/sessions/" + connection.post("/v1/sessions", json.dumps(options).encode())["id"]


async def stream(url: str, messages: list[tuple[str, float | None]], masks: int) -> list[float]:
    sent_at: dict[float | None, float] = {}
    # The tracker asks for no events, as one that only sends would.
    async with connect(f"{url}?after={2**40}", proxy=None) as tracker, connect(url, proxy=None) as subscriber:
        listening = asyncio.create_task(listen(subscriber, sent_at, masks))
        began = time.perf_counter() + random.uniform(0.5, 1.7)
        for number, (message, start) in enumerate(messages):
            await asyncio.sleep(began + number * _PER_MESSAGE * _STEP_MS / 1000 - time.perf_counter())
            sent_at[start] = time.perf_counter()
            await tracker.send(message)
        return await asyncio.wait_for(listening, 30)


async def listen(subscriber: Any, sent_at: dict[float | None, float], masks: int) -> list[float]:
    latencies: list[float] = []
    while len(latencies) < masks:
        event = json.loads(await subscriber.recv())
        if event["type"] == "object":
            arrived = time.perf_counter()
        elif event["type"] == "enter":  # follows its mask, and says which fixation that was for
            latencies.append(1000 * (arrived - sent_at[event["t_ms"]]))
    return latencies


def latency(title: str, server: Server, streams: int, images: int) -> None:
    connection, image = Connection(server), jpeg()
    image_ids = [connection.upload(unseen(image)) for _ in range(images)]
    urls = [
        f"{server.url.replace('http', 'ws')}{start_session(connection, image_ids[0])}/stream" for _ in range(streams)
    ]
    scripts = [script(image_ids) for _ in urls]

    async def run() -> list[list[float]]:
        return await asyncio.gather(
            *(stream(url, messages, 3 * images) for url, messages in zip(urls, scripts, strict=True))
        )

    gc.freeze()  # the pauses to measure are the server's, not this process's
    latencies = [each for own in uvloop.run(run()) for each in own]
    row(title, streams, len(latencies), *percentiles(latencies))


def an_hour(title: str, server: Server) -> None:
    connection = Connection(server)
    path = start_session(connection, connection.upload(jpeg())) + "/gaze"

    def send(samples: list[dict[str, float]]) -> float:
        body = json.dumps({"samples": samples}).encode()
        return milliseconds(lambda: connection.post(path, body))

    def probe(start_ms: float) -> float:
        samples = samples_from(start_ms, 40)
        return statistics.fmean(send(samples[at : at + _PER_MESSAGE]) for at in range(0, len(samples), _PER_MESSAGE))

    first = probe(0)
    for minute in range(60):
        send(samples_from(12_000 + 60_000 * minute, 200))
    row(title, f"{first:.2f}", f"{probe(3_612_000):.2f}")


def main(_: Data) -> None:
    random.seed(0)
    with Server() as alone, Redis() as redis, Worker(redis_url=redis.url), Server(redis_url=redis.url) as replica:
        servers = {"In-process": alone, "Redis": replica}
        table("Back end", "Streams", "Masks", "p50, ms", "p99, ms")
        for title, server in servers.items():
            latency(title, server, 1, 25)
            latency(title, server, 50, 8)
        table("A POST of five samples, mean ms", "At the start", "After an hour's gaze")
        for title, server in servers.items():
            an_hour(title, server)
