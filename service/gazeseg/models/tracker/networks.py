"""The tracker, as a worker runs it. An object's memory comes and goes with each job."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.models import Arrays
from gazeseg.models.candidates import sigmoid
from gazeseg.models.inputs import pack_logits, unpack_logits
from gazeseg.models.networks import Graphs
from gazeseg.models.tracker.inputs import CELL, FIRST_SLOT, apart, joined

_CELLS_WITHIN = {"coarse": 1, "middle": 2, "fine": 4}


class TrackerGraphs(Graphs):
    def run(self, kind: str, inputs: Arrays) -> Arrays:
        """`start` learns objects from their masks, `follow` finds and learns them anew, and `find` only finds them."""
        features = super().run("encode", inputs)
        step = {"start": self._start, "follow": self._follow, "find": self._find}[kind]
        return joined([step(each | _within(features, each["window"])) for each in apart(inputs)])

    def _start(self, values: Arrays) -> Arrays:
        """A pointer sums an object up. It comes from finding the object in the picture that it was just learnt from."""
        memory = self._remember(values, values["mask"] / np.float32(255))
        itself: Arrays = {
            "memory": memory,
            "memory_places": values["places"],
            "slots": np.full(len(memory), FIRST_SLOT, np.int64),
            "pointers": np.zeros((0, 256), np.float32),
            "ages": np.zeros(0, np.float32),
        }
        return self._find(values | itself) | {"memory": memory}

    def _follow(self, values: Arrays) -> Arrays:
        found = self._find(values)
        if found["presence"][0] <= 0:
            return found
        _, rows, columns, _ = values["coarse"].shape
        logits = Image.fromarray(unpack_logits(found["logits"]))
        enlarged = np.asarray(logits.resize((columns * CELL, rows * CELL), Image.Resampling.BILINEAR))
        return found | {"memory": self._remember(values, sigmoid(enlarged))}

    def _find(self, values: Arrays) -> Arrays:
        outputs = super().run("follow", values | {"memory": values["memory"].astype(np.float32)})
        best = int(outputs["qualities"].argmax())
        return {
            "logits": pack_logits(outputs["masks"][:, :, best]),
            "quality": outputs["qualities"][best : best + 1],
            "presence": outputs["presence"],
            "pointer": outputs["new_pointers"][best],
        }

    def _remember(self, values: Arrays, mask: NDArray[np.float32]) -> NDArray[np.float16]:
        return super().run("remember", values | {"mask": mask[None, :, :, None]})["new_memory"].astype(np.float16)


def _within(features: Arrays, window: NDArray[np.int64]) -> Arrays:
    """`window` is in cells."""
    parts = {}
    for name, factor in _CELLS_WITHIN.items():
        left, top, right, bottom = window * factor
        parts[name] = np.ascontiguousarray(features[name][:, top:bottom, left:right])
    return parts
