from collections.abc import Mapping
from typing import Any

import numpy as np

from gazeseg.models import Arrays
from gazeseg.models.inputs import pack_logits
from gazeseg.models.networks import Networks


class CfpsNetworks(Networks):
    def decode(self, kind: str, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        return {"logits": pack_logits(self._graphs["decode"].run({**features, **inputs})["logits"])}

    def _warm_up_jobs(self) -> list[tuple[str, Arrays]]:
        return [("map", {"density": np.zeros((1, 1, self._side, self._side), np.float32)})]
