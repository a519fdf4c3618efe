"""The `gaze` family's graphs, as a worker runs them."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.models.gaze.inputs import fixation_inputs
from gazeseg.models.inputs import pack_logits
from gazeseg.models.networks import Networks
from gazeseg.models.runtime import CUDA, Runtime

# cuDNN plans each shape anew, so a GPU gets only these. On a CPU, any size up to the last: more leaves the cache.
_GPU_BATCHES = (1, 8, 32, 128)
_CPU_BATCH = 12
# For this few points, waking further threads costs more than they save.
_FEW = 2


class GazeNetworks(Networks):
    batched_kinds = ("fixations",)

    def __init__(self, bundle: Bundle, runtime: Runtime, fixed_shapes: bool | None = None) -> None:
        super().__init__(bundle, runtime, single_threaded=["fixations"])
        self._fixed_shapes = runtime.provider == CUDA if fixed_shapes is None else fixed_shapes
        self._pool = ThreadPoolExecutor(1 if self._fixed_shapes else runtime.threads, "gazeseg-decode")

    def encode(self, inputs: Arrays) -> Arrays:
        return self._graphs["trunk"].run(self._graphs["backbone"].run(inputs))

    def decode(self, kind: str, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        if kind == "likeness":
            return {kind: features[kind].numpy().astype(np.float16)}
        if kind == "salience":
            return self._graphs[kind].run(features)
        return self.fixations(features, inputs) if kind == "fixations" else self.clicks(features, inputs)

    def _warm_up_jobs(self) -> list[tuple[str, Arrays]]:
        click: Arrays = {"points": np.zeros((1, 2), np.float32), "positive": np.ones(1, np.int64)}
        return [("clicks", click)] + [
            ("fixations", fixation_inputs(np.zeros((count, 2)), 0))
            for count in (_GPU_BATCHES if self._fixed_shapes else (_CPU_BATCH,))
        ]

    def fixations(self, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        total = len(inputs["points"])
        if self._fixed_shapes:
            size = _GPU_BATCHES[-1]
        else:
            # Its operators are too small to share among threads, so each thread takes some of the points.
            rounds = math.ceil(total / (_CPU_BATCH * self._runtime.threads))
            size = max(math.ceil(total / (rounds * self._runtime.threads)), _FEW)

        def run(start: int) -> Arrays:
            count = min(size, total - start)
            padded = next(each for each in _GPU_BATCHES if each >= count) if self._fixed_shapes else count
            rows = start + np.arange(padded) % count
            outputs = self._graphs["fixations"].run({**features, **{name: inputs[name][rows] for name in inputs}})
            return {"masks": pack_logits(outputs["masks"][:count]), "scores": outputs["scores"][:count]}

        starts = range(0, total, size)
        try:
            results = self._pool.map(run, starts) if len(starts) > 1 else map(run, starts)
        except RuntimeError:  # Python closes pools once the main thread has ended, though a caller's may go on
            results = map(run, starts)
        parts = list(results)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def clicks(self, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        return {"masks": pack_logits(self._graphs["clicks"].run({**features, **inputs})["masks"])}
