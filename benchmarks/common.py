"""Inputs, timing and a client that adds little of its own."""

import http.client
import io
import itertools
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tests.processes import Server

from gazeseg.models.runtime import usable_cores
from gazeseg_export.datasets.scene import Split

PHOTO = Path(__file__).parents[1] / "service/gazeseg/web/static/astronaut.jpg"
# Nine fixations in 0..1: three objects, and background.
SCANPATH = [
    (0.44, 0.24),
    (0.45, 0.16),
    (0.3, 0.64),
    (0.78, 0.86),
    (0.8, 0.31),
    (0.64, 0.08),
    (0.42, 0.3),
    (0.7, 0.8),
    (0.33, 0.45),
]
_serial = itertools.count()


@dataclass(frozen=True)
class Data:
    """The public data sets. `data / "osie"` is one's folder."""

    folder: Path | None
    split: Split

    def __truediv__(self, name: str) -> Path:
        if self.folder is None or not (self.folder / name).is_dir():
            sys.exit(f"This section needs --data, a folder with {name} in it. docs/training.md says where it is from.")
        return self.folder / name


def hardware(_: Data) -> None:
    facts = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    processor = next((line.partition(": ")[2] for line in facts if line.startswith("model name")), platform.machine())
    with Server() as server:
        served = server.http.get("/v1/models").json()
    print(
        f"Measured on {usable_cores()} cores ({processor}), with Python {platform.python_version()} and "
        f"ONNX Runtime {version('onnxruntime')}: {served['provider']}, in {served['precision']}."
    )


def run_gazeseg(*arguments: str | Path) -> tuple[float, int]:
    """The command's seconds, and its peak memory in MB."""
    started, command = time.perf_counter(), [sys.executable, "-m", "gazeseg", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {shlex.join(command)}")
    return time.perf_counter() - started, usage.ru_maxrss // 1024


def jpeg(width: int = 800, height: int = 600) -> bytes:
    file = io.BytesIO()
    Image.open(PHOTO).resize((width, height)).save(file, "JPEG", quality=90)
    return file.getvalue()


def unseen(image: bytes) -> bytes:
    """The same picture with another id, which no cache has."""
    return image + str(next(_serial)).encode()


def request_for(points: Iterable[Sequence[float]], **more: Any) -> bytes:
    return json.dumps(
        {"fixations": [{"x": x, "y": y} for x, y in points], "frame": {"units": "normalized"}, **more}
    ).encode()


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def median_ms(call: Callable[[], object], repeats: int) -> float:
    return statistics.median(milliseconds(call) for _ in range(repeats))


def percentiles(times: Sequence[float]) -> list[float]:
    return np.percentile(times, [50, 99]).tolist()


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


class Connection:
    """Keeps its socket open. A time taken around `post` includes reading and parsing the answer."""

    def __init__(self, server: Server) -> None:
        self._http = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=300)

    def post(self, path: str, body: bytes) -> Any:
        self._http.request("POST", path, body)
        response = self._http.getresponse()
        answer = json.loads(response.read())
        if response.status != 200:
            raise RuntimeError(answer["error"]["code"])
        return answer

    def upload(self, image: bytes) -> str:
        return self.post("/v1/images", image)["id"]

    def segment(self, image_id: str, request: bytes) -> Any:
        return self.post(f"/v1/images/{image_id}/segment", request)
