"""The `gaze` family's graphs, as a worker runs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.models.inputs import pack_logits
from gazeseg.models.networks import Networks
from gazeseg.models.runtime import CUDA, Runtime

# cuDNN plans each shape anew, so a GPU gets only these. On a CPU, any size up to the last: more leaves the cache.
_GPU_BATCHES = (1, 8, 32, 128)
_CPU_BATCH = 12
# For this few points, waking further threads costs more than they save.
_FEW = 3


class GazeNetworks(Networks):
    def __init__(self, bundle: Bundle, runtime: Runtime, fixed_shapes: bool | None = None) -> None:
        super().__init__(bundle, runtime)
        self._fixed_shapes = runtime.provider == CUDA if fixed_shapes is None else fixed_shapes
        self._for_few = (
            self._sessions["fixations"] if self._fixed_shapes else runtime.open_single_threaded(bundle, "fixations")
        )

    def encode(self, inputs: Arrays) -> Arrays:
        return self._sessions["trunk"].run(self._sessions["backbone"].run(inputs))

    def decode(self, kind: str, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        return self.fixations(features, inputs) if kind == "fixations" else self.clicks(features, inputs)

    def _warm_up_jobs(self) -> list[tuple[str, Arrays]]:
        click: Arrays = {"points": np.zeros((1, 2), np.float32), "positive": np.ones(1, np.int64)}
        return [("clicks", click)] + [
            ("fixations", {"points": np.zeros((count, 2), np.float32), "errors": np.zeros(count, np.float32)})
            for count in (_GPU_BATCHES if self._fixed_shapes else (_CPU_BATCH,))
        ]

    def fixations(self, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        total = len(inputs["points"])
        most = _GPU_BATCHES[-1] if self._fixed_shapes else _CPU_BATCH
        masks, scores = [], []
        for start in range(0, total, most):
            count = min(most, total - start)
            padded = next(size for size in _GPU_BATCHES if size >= count) if self._fixed_shapes else count
            rows = start + np.arange(padded) % count
            session = self._for_few if count <= _FEW else self._sessions["fixations"]
            outputs = session.run({**features, **{name: inputs[name][rows] for name in inputs}})
            masks.append(pack_logits(outputs["masks"][:count]))
            scores.append(outputs["scores"][:count])
        return {"masks": np.concatenate(masks), "scores": np.concatenate(scores)}

    def clicks(self, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        return {"masks": pack_logits(self._sessions["clicks"].run({**features, **inputs})["masks"])}
