"""The peer: stock SAM 2.1 tiny at 1024 on ONNX Runtime, with a prompt per fixation.

It gets the same fused operators as our graphs, and its times leave out all pre- and post-processing.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import milliseconds
from gazeseg.models.runtime import CPU, usable_cores


@contextmanager
def exported_peer() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.peer_export", folder]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
        yield Path(folder)


class Peer:
    def __init__(self, folder: Path, precision: str) -> None:
        self._encoder, self._decoder, self._one_core_decoder = (
            _session(folder / f"{name}-{precision}.onnx", threads)
            for name, threads in (("encoder", usable_cores()), ("decoder", usable_cores()), ("decoder", 1))
        )
        self._pixels = np.random.default_rng(0).normal(size=(1, 3, 1024, 1024)).astype(np.float32)
        self.encode()

    def encode(self) -> None:
        self._features = dict(
            zip(("fine", "middle", "coarse"), self._encoder.run(None, {"pixels": self._pixels}), strict=True)
        )

    def decode(self, points: list[list[float]], together: bool, on_one_core: bool = False) -> None:
        prompts = np.array(points, np.float32) * 1024
        for batch in [prompts] if together else prompts[:, None]:
            (self._one_core_decoder if on_one_core else self._decoder).run(None, {**self._features, "points": batch})

    def saturated_ms(self, points: list[list[float]]) -> float:
        """For these points, while every core decodes a copy of them."""
        cores, on_one_core = usable_cores(), partial(self.decode, together=False, on_one_core=True)
        with ThreadPoolExecutor(cores) as pool:
            return milliseconds(lambda: list(pool.map(on_one_core, [points] * cores))) / cores


def _session(graph: Path, threads: int) -> Any:
    import onnxruntime  # after gazeseg, which turns its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Its threads may spin while it runs, which is its fastest, but not on into our turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, [CPU])
