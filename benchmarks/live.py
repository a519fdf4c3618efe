"""From the sample that establishes a fixation to its mask at a subscriber. `python -m benchmarks.live`

Each stream sends 250 Hz every 20 ms over one WebSocket and listens on another. Its first look at each of
three objects gives a mask, and then it starts a new session, so nearly every fixation runs the network.
"""

import asyncio
import json
import random
import statistics
import time
from typing import Any

import uvloop
from tests.processes import Redis, Server, Worker
from websockets.asyncio.client import connect

from benchmarks.common import Connection, jpeg, milliseconds, percentiles, row, table
from gazeseg.gaze.detector import Detector

_PLACES = [(352, 144), (624, 516), (512, 48), (644, 186)]  # three objects, and background
_LOOK_MS, _STEP_MS, _PER_MESSAGE = 300, 4, 5
_PIXELS_PER_DEGREE = 22


def samples_from(start_ms: float, looks: int) -> list[dict[str, float]]:
    places = [_PLACES[look % len(_PLACES)] for look in range(looks) for _ in range(_LOOK_MS // _STEP_MS)]
    return [
        {"t_ms": start_ms + number * _STEP_MS, "x": round(random.gauss(x, 0.5), 1), "y": round(random.gauss(y, 0.5), 1)}
        for number, (x, y) in enumerate(places)
    ]


def script() -> list[tuple[str, float | None]]:
    """Each message, and the start of the fixation that it establishes, if any."""
    samples, detector, messages = samples_from(0, len(_PLACES)), Detector(_PIXELS_PER_DEGREE), []
    for at in range(0, len(samples), _PER_MESSAGE):
        batch = samples[at : at + _PER_MESSAGE]
        notices = [notice for sample in batch for notice in detector.add(*sample.values())]
        start = next((notice.fixation.start_ms for notice in notices if notice.kind == "established"), None)
        messages.append((json.dumps({"samples": batch}), start))
    return messages


def start_session(connection: Connection, image_id: str) -> str:
    options = {"image_id": image_id, "viewing": {"pixels_per_degree": _PIXELS_PER_DEGREE}}
    return "/v1/sessions/" + connection.post("/v1/sessions", json.dumps(options).encode())["id"]


async def stream(server: Server, paths: list[str], latencies: list[float]) -> None:
    messages = script()
    await asyncio.sleep(random.uniform(0, 1.2))
    for path in paths:
        url = f"{server.url.replace('http', 'ws')}{path}/stream"
        # The tracker asks for no events, as one that only sends would.
        async with connect(f"{url}?after={2**40}", proxy=None) as tracker, connect(url, proxy=None) as subscriber:
            sent_at: dict[float | None, float] = {}
            listening = asyncio.create_task(listen(subscriber, sent_at, latencies))
            began = time.perf_counter()
            for number, (message, start) in enumerate(messages):
                due = began + number * _PER_MESSAGE * _STEP_MS / 1000
                await asyncio.sleep(due - time.perf_counter())
                sent_at[start] = time.perf_counter()
                await tracker.send(message)
            await asyncio.wait_for(listening, 30)


async def listen(subscriber: Any, sent_at: dict[float | None, float], latencies: list[float]) -> None:
    masks, arrived = 0, 0.0
    async for text in subscriber:
        event = json.loads(text)
        if event["type"] == "object":
            arrived = time.perf_counter()
        elif event["type"] == "enter":  # follows its mask, and says which fixation that was for
            latencies.append(1000 * (arrived - sent_at[event["t_ms"]]))
            if (masks := masks + 1) == 3:
                return


def latency(title: str, server: Server, streams: int, rounds: int) -> None:
    connection = Connection(server)
    image_id = connection.upload(jpeg())
    paths = [[start_session(connection, image_id) for _ in range(rounds)] for _ in range(streams)]
    latencies: list[float] = []

    async def run() -> None:
        await asyncio.gather(*(stream(server, own, latencies) for own in paths))

    uvloop.run(run())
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


def main() -> None:
    random.seed(0)
    with Server() as alone, Redis() as redis, Worker(redis_url=redis.url), Server(redis_url=redis.url) as replica:
        servers = {"in-process": alone, "Redis": replica}
        table("back end", "streams", "masks", "p50, ms", "p99, ms")
        for title, server in servers.items():
            latency(title, server, 1, 25)
            latency(title, server, 50, 8)
        table("mean ms for a POST of five samples", "at the start", "after an hour's gaze")
        for title, server in servers.items():
            an_hour(title, server)


if __name__ == "__main__":
    main()
