"""CFPS, split so that a new fixation never reruns the backbone."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gazeseg.models.backbones import Backbone
from gazeseg.models.cfps.inputs import INPUT_SIDE, network_density
from gazeseg.request import parse
from gazeseg_export.families.base import Family, blobs
from gazeseg_export.graphs import Graph
from gazeseg_export.networks.cfps.network import Cfps
from gazeseg_export.networks.cfps.vgg16 import VGG
from gazeseg_export.training.cfps_task import CfpsConfig, CfpsTask
from gazeseg_export.training.recipe import Recipe


class EncodeGraph(Graph):
    inputs = ("image",)

    def __init__(self, network: Cfps) -> None:
        super().__init__()
        self.network, self.outputs = network, tuple(f"scale{scale}" for scale in network.scales)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.encode(image))


class DecodeGraph(Graph):
    outputs = ("logits",)

    def __init__(self, network: Cfps) -> None:
        super().__init__()
        self.network, self.inputs = network, ("density", *EncodeGraph(network).outputs)

    def forward(self, density: Tensor, *features: Tensor) -> tuple[Tensor, ...]:
        return (self.network.decode(list(features), density)[-1][0, 0],)


class CfpsFamily(Family):
    configs = {"compact": {"exit": 3, "frozen_backbone": True, "as_published": False}, "paper": {}}

    @cached_property
    def _config(self) -> CfpsConfig:
        return parse(CfpsConfig, self.config)

    @property
    def backbones(self) -> dict[str, Backbone]:
        return {"vgg": VGG} if self._config.frozen_backbone else {}

    @property
    def serving(self) -> dict[str, Any]:
        return {"input_side": INPUT_SIDE}

    def task(self, part: str) -> CfpsTask:
        task = CfpsTask(self._config)
        task.network.vgg.load_pretrained(self.backbone_dir)
        return task

    def recipe(self, part: str, items: int) -> Recipe:
        if self._config.as_published:
            return Recipe(
                steps=40_000,
                passes=8,
                learning_rate=1e-7,
                optimiser="sgd",
                weight_decay=1e-4,
                schedule="tenth_off_halfway",
            )
        return Recipe(steps=max(7 * items, 100), passes=2, learning_rate=1.5e-3)

    def graphs(self, tasks: Mapping[str, Any]) -> list[dict[str, Graph]]:
        network = tasks["network"].network
        return [{"encode": EncodeGraph(network), "decode": DecodeGraph(network)}]

    def example_inputs(self, trial: int) -> dict[str, Tensor]:
        size = (INPUT_SIDE, INPUT_SIDE)
        density = network_density(np.random.default_rng(trial).uniform(0, INPUT_SIDE, (5, 2)), size, 9)
        return {"image": blobs(trial, size), "density": torch.from_numpy(density)}
