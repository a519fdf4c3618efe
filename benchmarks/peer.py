"""The peer: stock SAM 2.1 tiny at 1024 on ONNX Runtime, with a prompt per fixation.

It gets the same fused attention as our graphs, and its times leave out all pre- and post-processing.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from gazeseg.models.runtime import CPU, usable_cores
from gazeseg.settings import load_settings

FOLDER = load_settings().cache_dir / "peer"


class Peer:
    def __init__(self, precision: str) -> None:
        import onnxruntime

        if not (FOLDER / "done").exists():
            subprocess.run(
                [sys.executable, "-m", "benchmarks.peer_export", FOLDER], check=True, cwd=Path(__file__).parents[1]
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = usable_cores(), 3
        # Its threads may spin while it runs, which is its fastest, but not on into our turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._encoder, self._decoder = (
            onnxruntime.InferenceSession(FOLDER / f"{name}-{precision}.onnx", options, [CPU])
            for name in ("encoder", "decoder")
        )
        self._pixels = np.random.default_rng(0).normal(size=(1, 3, 1024, 1024)).astype(np.float32)
        self.encode()

    def encode(self) -> None:
        self._features = dict(
            zip(("fine", "middle", "coarse"), self._encoder.run(None, {"pixels": self._pixels}), strict=True)
        )

    def decode(self, points: list[tuple[float, float]], together: bool) -> None:
        prompts = np.array(points, np.float32) * 1024
        for batch in [prompts] if together else prompts[:, None]:
            self._decoder.run(None, {**self._features, "points": batch})
