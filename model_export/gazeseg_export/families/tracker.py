"""The tracker. It is SAM 2.1 tiny's own, so there is nothing to train."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gazeseg.models.backbones import Backbone
from gazeseg.models.tracker.inputs import CELL, FIRST_SLOT, LATEST_SLOT, LONGEST_SIDE, places_of
from gazeseg_export.families.base import Exportable, blobs
from gazeseg_export.graphs import Graph
from gazeseg_export.networks.gaze.backbone import SAM
from gazeseg_export.networks.tracker import EncodeGraph, FollowGraph, RememberGraph, load_video_sam


class TrackerFamily(Exportable):
    @property
    def backbones(self) -> dict[str, Backbone]:
        return {"sam": SAM}

    @property
    def serving(self) -> dict[str, Any]:
        return {"input_side": LONGEST_SIDE}

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        sam = load_video_sam(self.backbone_dir)
        return {"encode": EncodeGraph(sam), "remember": RememberGraph(sam), "follow": FollowGraph(sam)}

    def example_inputs(self, trial: int) -> dict[str, Tensor]:
        """With a real memory, since outputs are all but zero where the object is not found."""
        columns, rows, pointers = ((18, 10, 3), (12, 14, 5))[trial]
        image = blobs(trial, (columns * CELL, rows * CELL))
        mask = torch.zeros(*image.shape[:3], 1)
        mask[:, 40:120, 60:150] = 1
        image[:, 40:120, 60:150] = 255
        (memory,) = self.graphs["remember"](self.graphs["encode"](image)[0], mask)
        places = torch.from_numpy(places_of(columns, rows, np.array([6.5, 5])))
        return {
            "image": image,
            "mask": mask,
            "places": places,
            "memory": memory.repeat(2, 1),
            "memory_places": places.repeat(2, 1),
            "slots": torch.tensor([FIRST_SLOT, LATEST_SLOT]).repeat_interleave(len(memory)),
            "pointers": 0.1 * torch.randn(pointers, 256, generator=torch.Generator().manual_seed(trial)),
            "ages": torch.arange(pointers).float(),
        }
