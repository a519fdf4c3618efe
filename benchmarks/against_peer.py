"""Our whole HTTP request against the peer's bare model, taking turns in one run. `python -m benchmarks.against_peer`"""

import statistics
from collections import defaultdict
from functools import partial

import psutil
from tests.processes import Server

from benchmarks.common import SCANPATH, Connection, jpeg, median_ms, milliseconds, request_for, row, table, unseen
from benchmarks.peer import Peer

_ROUNDS = 9


def main() -> None:
    peers = {precision: Peer(precision) for precision in ("fp32", "int8")}
    image, nine = jpeg(), request_for(SCANPATH)
    times = defaultdict(list)
    with Server() as server:
        ours = Connection(server)
        known = ours.upload(image)
        for _ in range(_ROUNDS):
            times["ours", "new"].append(median_ms(lambda: ours.segment(ours.upload(unseen(image)), nine), 3))
            times["ours", "known"].append(median_ms(lambda: ours.segment(known, nine), 21))
            for name, peer in peers.items():
                decode = min(milliseconds(partial(peer.decode, SCANPATH, together)) for together in (False, True))
                times[name, "new"].append(milliseconds(peer.encode) + decode)
                times[name, "known"].append(decode)
        resting = psutil.Process(server.popen.pid).memory_info().rss
        for _ in range(120):
            ours.upload(unseen(image))
        full = psutil.Process(server.popen.pid).memory_info().rss

    median = {key: statistics.median(values) for key, values in times.items()}
    table("800×600, nine fixations", "gazeseg, ms", "peer, ms", "ratio", "peer in int8, ms", "ratio")
    for case, title in (("new", "new image to masks"), ("known", "known image")):
        own = median["ours", case]
        row(title, own, *(cell for name in peers for cell in (median[name, case], f"{median[name, case] / own:.1f}×")))
    print(f"\nThe server held {resting / 1e6:.0f} MB after these rounds, and {full / 1e6:.0f} MB with its cache full.")


if __name__ == "__main__":
    main()
