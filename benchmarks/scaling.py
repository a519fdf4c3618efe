"""Redis's cost, batching under load, recovery, and memory over time. `python -m benchmarks.scaling [--soak MINUTES]`"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
from tests.processes import Redis, Server, Worker, wait_until

from benchmarks.common import (
    SCANPATH,
    Connection,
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


def redis_cost(redis: Redis) -> None:
    with Server() as alone, Worker(redis_url=redis.url), Server(redis_url=redis.url) as replica:
        connections = [Connection(alone), Connection(replica)]
        image_id, _ = (connection.upload(jpeg()) for connection in connections)
        table("median, ms", "in-process", "Redis", "added")
        for count in (1, 9):
            calls = [partial(connection.segment, image_id, request_for(SCANPATH[:count])) for connection in connections]
            local, shared = map(
                statistics.median, zip(*([median_ms(call, 21) for call in calls] for _ in range(9)), strict=True)
            )
            row(f"{count} on a known image", local, shared, shared - local)

        def restart() -> None:
            redis.kill()
            redis.start()

        def succeeds() -> bool:
            return replica.http.post(
                "/v1/segment", files={"image": jpeg(), "request": request_for(SCANPATH)}
            ).is_success

        table("fault", "seconds until a request succeeds again")
        for title, fault in (("flush", redis.client.flushall), ("restart", restart)):
            fault()
            row(
                title,
                milliseconds(partial(wait_until, succeeds)) / 1000,
            )


def under_load(redis: Redis) -> None:
    table("one fixation a request, Redis", "clients", "requests/s", "p50, ms", "p99, ms")
    for title, most in (("batching", 32), ("no batching", 1)):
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


def soak(redis: Redis, minutes: int) -> None:
    table("minute", "images", "server, MB", "worker, MB", "Redis, MB")
    with Worker(redis_url=redis.url) as worker, Server(redis_url=redis.url) as server:
        connection, images, count = Connection(server), [jpeg(640 + 97 * n, 480 + 61 * n) for n in range(9)], 0
        for minute in range(1, minutes + 1):
            until = time.monotonic() + 60
            while time.monotonic() < until:
                connection.segment(connection.upload(unseen(images[count % 9])), request_for(SCANPATH[: 1 + count % 7]))
                count += 1
            row(
                minute,
                count,
                *(round(psutil.Process(each.popen.pid).memory_info().rss / 1e6) for each in (server, worker, redis)),
            )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="only send changing images, and watch the memory")
    minutes = parser.parse_args().soak
    with Redis("--maxmemory", "500mb", "--maxmemory-policy", "volatile-lru") as redis:
        if minutes:
            soak(redis, minutes)
        else:
            redis_cost(redis)
            under_load(redis)


if __name__ == "__main__":
    main()
