"""Redis's cost, batching under load, recovery, and memory over time."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
from tests.processes import Redis, Server, Worker, wait_until

from benchmarks.common import (
    SCANPATH,
    Connection,
    Data,
    jpeg,
    median_ms,
    milliseconds,
    percentiles,
    request_for,
    row,
    table,
    unseen,
)

_SECONDS = 4
_SOAK_MINUTES = 4
_REDIS_FLAGS = ("--maxmemory", "500mb", "--maxmemory-policy", "volatile-lru")


def redis_cost(redis: Redis) -> None:
    with Server() as alone, Worker(redis_url=redis.url), Server(redis_url=redis.url) as replica:
        connections = [Connection(alone), Connection(replica)]
        image_id, _ = (connection.upload(jpeg()) for connection in connections)
        table("Fixations on a known image, ms", "In-process", "Redis", "Added")
        for count in (1, 9):
            calls = [partial(connection.segment, image_id, request_for(SCANPATH[:count])) for connection in connections]
            local, shared = map(
                statistics.median, zip(*([median_ms(call, 21) for call in calls] for _ in range(9)), strict=True)
            )
            row(count, local, shared, shared - local)

        def restart() -> None:
            redis.kill()
            redis.start()

        def succeeds() -> bool:
            return replica.http.post(
                "/v1/segment", files={"image": jpeg(), "request": request_for(SCANPATH)}
            ).is_success

        table("Fault", "Seconds until a request succeeds again")
        for title, fault in (("Redis is flushed", redis.client.flushall), ("Redis restarts", restart)):
            fault()
            row(
                title,
                milliseconds(partial(wait_until, succeeds)) / 1000,
            )


def under_load(redis: Redis) -> None:
    table("One fixation a request", "Clients", "Requests a second", "p50, ms", "p99, ms")
    for title, most in (("Batching", 32), ("No batching", 1)):
        with Worker(redis_url=redis.url, max_batch=most), Server(redis_url=redis.url) as server:
            image_id = Connection(server).upload(jpeg())
            for clients in (1, 8, 64):
                with ThreadPoolExecutor(clients) as pool:
                    ask = partial(keep_asking, server, image_id, time.monotonic() + _SECONDS)
                    times = [each for own in pool.map(ask, range(clients)) for each in own]
                row(title, clients, round(len(times) / _SECONDS), *percentiles(times))


def keep_asking(server: Server, image_id: str, until: float, number: int) -> list[float]:
    ask = partial(Connection(server).segment, image_id, request_for([SCANPATH[number % len(SCANPATH)]]))
    times = []
    while time.monotonic() < until:
        times.append(milliseconds(ask))
    return times


def soak(_: Data) -> None:
    table("Minute", "Images", "Server, MB", "Worker, MB", "Redis, MB")
    with Redis(*_REDIS_FLAGS) as redis, Worker(redis_url=redis.url) as worker, Server(redis_url=redis.url) as server:
        connection, images, count = Connection(server), [jpeg(640 + 97 * n, 480 + 61 * n) for n in range(9)], 0
        for minute in range(1, _SOAK_MINUTES + 1):
            until = time.monotonic() + 60
            while time.monotonic() < until:
                connection.segment(connection.upload(unseen(images[count % 9])), request_for(SCANPATH[: 1 + count % 7]))
                count += 1
            row(
                minute,
                count,
                *(round(psutil.Process(each.popen.pid).memory_info().rss / 1e6) for each in (server, worker, redis)),
            )


def main(_: Data) -> None:
    with Redis(*_REDIS_FLAGS) as redis:
        redis_cost(redis)
        under_load(redis)
