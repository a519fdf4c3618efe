"""Our whole HTTP request against the peer's bare model, taking turns in one run."""

import asyncio
import itertools
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import psutil
import uvloop
from tests.processes import Server

from benchmarks.common import Connection, Data, median_ms, milliseconds, request_for, row, table, unseen
from benchmarks.peer import Peer, exported_peer
from gazeseg_export.datasets.osie import Osie

_ROUNDS = 11
_CONNECTIONS = 16
_SATURATED_S = 1.5
_SIZE = (800, 600)
Scanpath = list[list[float]]


def main(data: Data) -> None:
    times = defaultdict(list)
    with exported_peer() as folder, Server() as server:
        peers, ours = {precision: Peer(folder, precision) for precision in ("fp32", "int8")}, Connection(server)
        for image, scanpaths in itertools.islice(_real_scanpaths(Osie(data / "osie"), data), _ROUNDS):
            for case, milliseconds_taken in _our_turn(server, ours, image, scanpaths).items():
                times["ours", case].append(milliseconds_taken)
            for name, peer in peers.items():
                decode = min(milliseconds(partial(peer.decode, scanpaths[0], together)) for together in (False, True))
                times[name, "new"].append(milliseconds(peer.encode) + decode)
                times[name, "known"].append(decode)
                times[name, "saturated"].append(min(decode, peer.saturated_ms(scanpaths[0])) / 9)
        resting = psutil.Process(server.popen.pid).memory_info().rss
        for _ in range(120):
            ours.upload(unseen(image))
        full = psutil.Process(server.popen.pid).memory_info().rss

    median = {key: statistics.median(values) for key, values in times.items()}
    table("", "gazeseg", "Peer", "Ratio", "Peer in int8", "Ratio")
    for title, case, peers_case in (
        ("A new image to its masks, ms", "new", "new"),
        ("Nine fixations on a known image, ms", "known", "known"),
        ("Fixations a second, nine a request", "saturated", "saturated"),
        ("Fixations a second, 36 a request", "pooled", "saturated"),
        ("Fixations a second, one a request", "singly", "saturated"),
    ):
        own, theirs = median["ours", case], [median[name, peers_case] for name in peers]
        shown = [f"{1000 / ms:,.0f}" if peers_case == "saturated" else ms for ms in (own, *theirs)]
        row(title, shown[0], shown[1], f"{theirs[0] / own:.1f}×", shown[2], f"{theirs[1] / own:.1f}×")
    print(f"\nThe server held {resting / 1e6:,.0f} MB after the rounds, and {full / 1e6:,.0f} MB with its cache full.")


def _real_scanpaths(osie: Osie, data: Data) -> Iterator[tuple[bytes, list[Scanpath]]]:
    """Each image, with the first nine fixations of the viewers who made that many."""
    for image, pairs in itertools.groupby(osie.pairs(data.split), lambda pair: pair[0]):
        paths = [osie.fixations(*pair)[:9] / _SIZE for pair in pairs]
        yield osie.image(image).read_bytes(), [np.clip(path, 0, 0.999).tolist() for path in paths if len(path) == 9]


def _our_turn(server: Server, ours: Connection, image: bytes, scanpaths: list[Scanpath]) -> dict[str, float]:
    """Milliseconds a request, and at saturation a fixation."""
    nines, known = [request_for(path) for path in scanpaths], ours.upload(image)
    ones, each = [request_for([point]) for path in scanpaths for point in path], itertools.cycle(nines)
    viewers = itertools.cycle(scanpaths)
    pools = [request_for(point for _ in range(4) for point in next(viewers)) for _ in scanpaths]
    return {
        "new": median_ms(lambda: ours.segment(ours.upload(unseen(image)), next(each)), 3),
        "known": median_ms(lambda: ours.segment(known, next(each)), 31),
        "saturated": uvloop.run(_saturated_ms(server, known, nines)) / 9,
        "pooled": uvloop.run(_saturated_ms(server, known, pools)) / 36,
        "singly": uvloop.run(_saturated_ms(server, known, ones)),
    }


async def _saturated_ms(server: Server, image_id: str, requests: Sequence[bytes]) -> float:
    """Milliseconds between answers. The callers share the server's cores, so they do as little as they can."""
    host, port = server.url.removeprefix("http://").split(":")
    head, each = f"POST /v1/images/{image_id}/segment HTTP/1.1\r\nHost: {host}\r\n".encode(), itertools.cycle(requests)
    started = time.perf_counter()

    async def keep_asking() -> int:
        reader, writer = await asyncio.open_connection(host, port)
        answers = 0
        while time.perf_counter() < started + _SATURATED_S:
            body = next(each)
            writer.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
            reply = await reader.readuntil(b"\r\n\r\n")
            if not (length := re.match(rb"HTTP/1.1 200 .*content-length: (\d+)", reply, re.DOTALL)):
                raise RuntimeError(reply)
            await reader.readexactly(int(length[1]))
            answers += 1
        writer.close()
        return answers

    answers = sum(await asyncio.gather(*(keep_asking() for _ in range(_CONNECTIONS))))
    return 1000 * (time.perf_counter() - started) / answers
