"""Each interface, on small and large inputs. `python -m benchmarks.interfaces`"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tests.processes import Server

from benchmarks.common import SCANPATH, Connection, jpeg, median_ms, request_for, row, table, unseen
from gazeseg import Segmenter
from gazeseg_client import Client

_FRAME = {"units": "normalized"}


def by_image_size(size: tuple[int, int], segmenter: Segmenter, http: Connection, client: Client) -> None:
    image, nine = jpeg(*size), request_for(SCANPATH)
    added, uploaded = segmenter.add_image(image), client.upload(image)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "image.jpg").write_bytes(image)
        Path(folder, "request.json").write_bytes(nine)
        command = [
            sys.executable,
            "-m",
            "gazeseg",
            "segment",
            "image.jpg",
            "--request",
            "request.json",
            "--out",
            ".",
            "--overwrite",
        ]
        row(
            "{}×{}".format(*size),
            median_ms(lambda: segmenter.segment(unseen(image), SCANPATH, frame=_FRAME), 5),
            median_ms(lambda: http.segment(http.upload(unseen(image)), nine), 5),
            median_ms(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), 3),
            median_ms(lambda: segmenter.segment(added, SCANPATH, frame=_FRAME).mask, 15),
            median_ms(lambda: http.segment(uploaded.id, nine), 15),
            median_ms(lambda: http.segment(uploaded.id, request_for(SCANPATH, mask_format="polygons")), 3),
            median_ms(lambda: http.segment(uploaded.id, request_for(SCANPATH, mask_format="png")), 3),
            median_ms(lambda: client.segment(uploaded, SCANPATH, frame=_FRAME).mask, 5),
        )


def by_request(title: str, request: bytes, http: Connection, image_id: str) -> None:
    row(title, median_ms(lambda: http.segment(image_id, request), 3 if len(request) > 9000 else 15))


def by_model(model: str, http: Connection) -> None:
    image, nine = jpeg(), request_for(SCANPATH, model=model)

    def new_image() -> str:
        http.segment(image_id := http.post(f"/v1/images?model={model}", unseen(image))["id"], nine)
        return image_id

    known = new_image()
    row(model, median_ms(new_image, 5), median_ms(lambda: http.segment(known, nine), 15))


def main() -> None:
    with Server() as server, Segmenter() as segmenter, Client(server.url) as client:
        http = Connection(server)
        new, known = (
            ("new: library", "HTTP", "CLI"),
            ("known: library", "HTTP, rle", "polygons", "png", "Python client"),
        )
        table("nine fixations, ms", *new, *known)
        for size in ((320, 240), (800, 600), (4000, 3000), (8660, 5774)):
            by_image_size(size, segmenter, http, client)

        table("HTTP, known 800×600", "ms")
        image_id, random = http.upload(jpeg()), np.random.default_rng(0)
        by_request(
            "4 clicks", json.dumps({"clicks": SCANPATH[:3] + SCANPATH[-1:], "frame": _FRAME}).encode(), http, image_id
        )
        for count in (1, 100, 1000, 10_000):
            by_request(
                f"{count:,} fixations, clustered",
                request_for(random.normal(random.choice(SCANPATH, count), 0.03)),
                http,
                image_id,
            )
        by_request("10,000 fixations, spread evenly", request_for(random.random((10_000, 2))), http, image_id)

        table("HTTP, 800×600, nine fixations", "new image, ms", "known image, ms")
        for model in ("cfps", "irisnet"):
            by_model(model, http)


if __name__ == "__main__":
    main()
